package token

import (
	"context"
	"crypto/x509"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/certificate"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/token"
)

// checkCA leaves a file to the plan, since validation also precedes a destroy, which needs no CA.
func checkCA(value string) error {
	if certificate.IsPath(value) {
		return nil
	}
	_, err := readCA(value)
	return err
}

// readCA returns PEM text as it was given, since another spelling would restart the add-on.
func readCA(value string) (string, error) {
	text, err := certificate.ReadCA(value)
	if err == nil && x509.NewCertPool().AppendCertsFromPEM([]byte(textfile.TrimLines(value))) {
		text = value
	}
	switch {
	case strings.Contains(value, "PRIVATE KEY"):
		return "", errors.New("it holds a private key; give only the certificate, such as /etc/pve/pve-root-ca.pem")
	case len(text) > token.LargestCA:
		return "", errors.New("it is larger than 64 KiB; give only the CA that signed Proxmox's certificate")
	}
	return text, err
}

// planGivenCA reads a file at each plan, so that a renewed CA reaches the add-on. One that has gone bad since
// the last apply changes nothing.
func (m *model) planGivenCA(ctx context.Context, prior *model) error {
	if m.CAPEM = types.StringUnknown(); m.CA.IsUnknown() {
		return nil
	}
	text, err := readCA(m.CA.ValueString())
	switch {
	case err == nil:
		m.CAPEM = types.StringValue(text)
	case prior != nil && m.CA.Equal(prior.CA) && kit.IsSet(prior.CAPEM):
		m.CAPEM = prior.CAPEM
		problem.Warn(ctx, problem.At("ca_certificate", "The CA of "+m.title()+" cannot be read", "The add-on keeps the one that it has, since %w.", err))
	default:
		return problem.At("ca_certificate", "Invalid ca_certificate", "Cannot use the CA: %w.", err)
	}
	return nil
}
