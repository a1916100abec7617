package secrets

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/provider/kit"
)

func (*secretsResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	_, err := m.given()
	resp.Diagnostics.Append(kit.Diagnose("Invalid secrets", errors.Join(err, m.checkDistribution()))...)
}

func (m *model) checkDistribution() error {
	var errs []error
	for name, value := range map[string]attr.Value{"client_ca": m.ClientCA, "etcd_peer_ca": m.EtcdPeerCA, "agent_token": m.AgentToken} {
		if kit.IsSet(value) && m.Distribution.ValueString() == pki.Kubeadm {
			errs = append(errs, problem.At(name, "kubeadm has no "+name, "Only k3s uses it. Remove %s.", name))
		}
	}
	if kit.IsSet(m.TokenRotation) && m.Distribution.ValueString() == pki.K3s {
		errs = append(errs, problem.At("token_rotation", "k3s's tokens cannot be rotated from here",
			"The server token encrypts the cluster's keys in its datastore, and each server reads the agent token from its own configuration, "+
				"so a node with a new token could not join. Remove token_rotation. Rotate on the nodes, as the guide \"Secrets\" describes, "+
				"and then give the new value as token or agent_token."))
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
	b.Endpoint = read(m.Endpoint, endpointAt("endpoint"))
	read(m.EndpointMovedFrom, endpointAt("endpoint_moved_from"))
	b.ServiceAccountKey = read(m.ServiceAccountKey, pki.ReadServiceAccountKey)
	if kit.IsSet(m.Distribution) {
		b.Token = read(m.Token, func(text string) (string, error) { return pki.ReadToken("token", b.Distribution, text) })
		b.AgentToken = read(m.AgentToken, func(text string) (string, error) { return pki.ReadToken("agent_token", pki.K3s, text) })
	}
	for _, a := range b.Authorities() {
		ca := m.givenCAs()[a.Attribute]
		if certificate, key := field(ca, "certificate"), field(ca, "key"); kit.IsSet(certificate) && kit.IsSet(key) {
			pair, err := pki.ReadCA(a.Attribute, pki.KeyPair{Certificate: certificate.ValueString(), Key: key.ValueString()})
			*a.Pair, errs = pair, append(errs, err)
		}
	}
	return b, errors.Join(errs...)
}

func endpointAt(attribute string) func(string) (string, error) {
	return func(text string) (string, error) {
		endpoint, err := pki.ParseEndpoint(text)
		if err != nil {
			return "", problem.At(attribute, attribute+" is not valid", `Give an address, a name, host:port or an https URL, such as "10.0.0.10": %w.`, err)
		}
		return endpoint, nil
	}
}

// wanted lays what the configuration gives over what is held, which is empty for new secrets.
func (m *model) wanted(held pki.Bundle, prior *model) (pki.Bundle, error) {
	b, err := m.given()
	errs := []error{err}
	b.Cluster, b.Endpoint = cmp.Or(b.Cluster, held.Cluster), cmp.Or(b.Endpoint, held.Endpoint)
	b.ServiceAccountKey = cmp.Or(b.ServiceAccountKey, held.ServiceAccountKey)
	b.Token, b.AgentToken = cmp.Or(b.Token, held.Token), cmp.Or(b.AgentToken, held.AgentToken)
	for _, a := range b.Authorities() {
		old := held.Authority(a.Attribute)
		if *a.Pair = cmp.Or(*a.Pair, old); *a.Pair != old {
			errs = append(errs, pki.CheckDates(a.Attribute, *a.Pair, time.Now()))
		}
	}
	if prior != nil && kit.IsSet(m.TokenRotation) && !m.TokenRotation.Equal(prior.TokenRotation) {
		b.Token = held.RotatedToken(m.TokenRotation.ValueString())
	}
	return b, errors.Join(errs...)
}
