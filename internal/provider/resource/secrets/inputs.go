package secrets

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/certificate"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/provider/kit"
)

func (*secretsResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	// Files are left to the plan, which knows whether they are still needed.
	var files problem.Unknown
	for attribute, input := range m.pemInputs() {
		if namesFile(input) {
			files = append(files, attribute)
		}
	}
	_, err := m.given()
	err = files.DropProblems(err)
	resp.Diagnostics.Append(kit.Diagnose("Invalid secrets", errors.Join(err, m.checkDistribution()))...)
}

// checkDistribution refuses the attributes that the distribution has no use for.
func (m *model) checkDistribution() error {
	installer := all.FindInstaller(m.Distribution.ValueString())
	if installer == nil {
		return nil
	}
	title, secrets := installer.Facts().Title, installer.Secrets()
	var errs []error
	refuseUnused := func(attribute string, value attr.Value) {
		if kit.IsSet(value) && !secrets.Has(attribute) {
			errs = append(errs, problem.At(attribute, title+" has no "+attribute, "Only %s uses it. Remove %s.", titles(uses(attribute), "or"), attribute))
		}
	}
	for attribute, ca := range m.givenCAs() {
		refuseUnused(attribute, ca)
	}
	refuseUnused("agent_token", m.AgentToken)
	if kit.IsSet(m.TokenRotation) && !rotatesToken(secrets) {
		errs = append(errs, problem.At("token_rotation", title+"'s tokens cannot be rotated from here", "%s", secrets.WhyNoRotation))
	}
	return errors.Join(errs...)
}

// given is the part of the bundle that the configuration states, as far as it is known.
func (m *model) given() (pki.Bundle, error) {
	b := pki.Bundle{Cluster: m.Cluster.ValueString(), Distribution: m.Distribution.ValueString()}
	var errs []error
	read := func(value types.String, parse func(string) (string, error)) string {
		if !kit.IsSet(value) {
			return ""
		}
		text, err := parse(value.ValueString())
		errs = append(errs, err)
		return text
	}
	b.Endpoint = read(m.Endpoint, endpointReader("endpoint"))
	read(m.EndpointMovedFrom, endpointReader("endpoint_moved_from"))
	b.ServiceAccountKey = read(m.ServiceAccountKey, func(string) (string, error) {
		text, err := load("service_account_key", m.ServiceAccountKey, certificate.Load)
		if err != nil {
			return "", err
		}
		return pki.ReadServiceAccountKey(text)
	})
	installer := all.FindInstaller(b.Distribution)
	if installer != nil {
		b.Token = read(m.Token, func(text string) (string, error) { return distro.ReadToken(installer, "token", text) })
	}
	if installer != nil && installer.Secrets().Has("agent_token") {
		b.AgentToken = read(m.AgentToken, func(text string) (string, error) { return distro.ReadToken(installer, "agent_token", text) })
	}
	for _, a := range b.AllAuthorities() {
		if installer != nil && !installer.Secrets().Has(a.Attribute) {
			continue
		}
		ca := m.givenCAs()[a.Attribute]
		if kit.IsSet(field(ca, "certificate")) && kit.IsSet(field(ca, "key")) {
			pair, err := readCA(a.Attribute, ca)
			*a.Pair, errs = pair, append(errs, err)
		}
	}
	return b, errors.Join(errs...)
}

func readCA(attribute string, ca types.Object) (pki.KeyPair, error) {
	chain, chainErr := load(attribute+".certificate", field(ca, "certificate"), certificate.ReadCA)
	key, keyErr := load(attribute+".key", field(ca, "key"), certificate.Load)
	if err := errors.Join(chainErr, keyErr); err != nil {
		return pki.KeyPair{}, err
	}
	return pki.ReadCA(attribute, pki.KeyPair{Certificate: chain, Key: key})
}

func endpointReader(attribute string) func(string) (string, error) {
	return func(text string) (string, error) {
		endpoint, err := pki.ParseEndpoint(text)
		if err != nil {
			return "", problem.At(attribute, attribute+" is not valid", `Give an address, a name, host:port or an https URL, such as "10.0.0.10": %w.`, err)
		}
		return endpoint, nil
	}
}

// wanted is the bundle in the state, which is empty for new secrets, with what the configuration gives put in.
func (m *model) wanted(ctx context.Context, held pki.Bundle, prior *model) (pki.Bundle, error) {
	b, err := m.given()
	errs := []error{m.tolerateLostFiles(ctx, prior, err)}
	b.Cluster, b.Endpoint = cmp.Or(b.Cluster, held.Cluster), cmp.Or(b.Endpoint, held.Endpoint)
	b.ServiceAccountKey = cmp.Or(b.ServiceAccountKey, held.ServiceAccountKey)
	b.Token, b.AgentToken = cmp.Or(b.Token, held.Token), cmp.Or(b.AgentToken, held.AgentToken)
	for _, a := range b.AllAuthorities() {
		old := held.Authority(a.Attribute)
		if *a.Pair = cmp.Or(*a.Pair, old); *a.Pair != old {
			errs = append(errs, pki.CheckDates(a.Attribute, *a.Pair, time.Now()))
		}
	}
	if prior != nil && kit.IsSet(m.TokenRotation) && !m.TokenRotation.Equal(prior.TokenRotation) && rotatesToken(secretsOf(held)) {
		b.Token = secretsOf(held).RotateToken(held, m.TokenRotation.ValueString())
	}
	return b, errors.Join(errs...)
}
