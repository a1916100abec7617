package token

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/token"
)

func (r *tokenResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	m := r.load(ctx, req.Config, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	errs := []error{
		check("url", m.URL, func(text string) error { _, err := proxmox.ParseEndpoint(text); return err }),
		check("role_id", m.RoleID, checkRole),
		check("ca_certificate", m.CA, checkCA),
		check("expires_at", m.ExpiresAt, checkTime),
		check("rotation_grace", m.RotationGrace, checkGrace),
	}
	if m.UserID.IsNull() && len(token.DefaultUser(r.addon, m.Cluster.ValueString())) > longestName {
		errs = append(errs, problem.At("cluster", "The cluster's name is too long for a user's",
			"Proxmox allows a user's id %d characters. Set user_id to a shorter one.", longestName))
	}
	if m.Insecure.ValueBool() && m.CA.ValueString() != "" {
		errs = append(errs, problem.At("insecure", "Invalid insecure", "It turns off the check that ca_certificate asks for. Remove one of the two."))
	}
	if disks := token.Disks(m.DisksOn.ValueString()); m.Replication.ValueBool() && disks != "" && disks != token.OnAll {
		errs = append(errs, problem.At("disks_on", "Invalid disks_on", "With replication the token may change every VM. Remove one of the two."))
	}
	if kit.FullyKnown(ctx, m.Storages) {
		errs = append(errs, m.checkClasses())
	}
	resp.Diagnostics.Append(kit.Diagnose("Invalid token", errors.Join(errs...))...)
}

func check(attribute string, value types.String, rule func(string) error) error {
	if !kit.IsSet(value) {
		return nil
	}
	if err := rule(value.ValueString()); err != nil {
		return problem.At(attribute, "Invalid "+attribute, "%w.", err)
	}
	return nil
}

func checkRole(id string) error {
	if strings.HasPrefix(strings.ToUpper(id), "PVE") || id == "Administrator" || id == "NoAccess" {
		return errors.New("Proxmox keeps Administrator, NoAccess and names that begin with PVE for its own roles; choose another")
	}
	return nil
}

func checkCA(text string) error {
	text, err := textfile.Decode(text)
	switch {
	case err != nil:
		return err
	case len(text) > token.LargestCA:
		return errors.New("it is larger than 64 KiB; give only the CA that signed Proxmox's certificate")
	case strings.Contains(text, "PRIVATE KEY"):
		return errors.New("it holds a private key; give only the certificate, such as /etc/pve/pve-root-ca.pem")
	case !x509.NewCertPool().AppendCertsFromPEM([]byte(textfile.TrimLines(text))):
		return errors.New(`it is not a certificate's PEM text; read one with file("pve-root-ca.pem")`)
	}
	return nil
}

func checkTime(text string) error {
	if _, err := time.Parse(time.RFC3339, text); err != nil {
		return errors.New("it must be a time such as 2031-01-31T00:00:00Z")
	}
	return nil
}

func checkGrace(text string) error {
	if grace, err := time.ParseDuration(text); err != nil || grace < 0 {
		return errors.New("it must be a duration such as 0s, 30m or 24h")
	}
	return nil
}

func (m *model) checkClasses() error {
	byName, byDefault := map[string]string{}, ""
	for _, class := range m.classes() {
		at := fmt.Sprintf("storages[%q]", class.Storage)
		if other, taken := byName[class.Name]; taken {
			return problem.At(at, "Two StorageClasses have the name "+class.Name, "%s has it too. Set name on one of them.", other)
		}
		byName[class.Name] = class.Storage
		if class.Default && byDefault != "" {
			return problem.At(at, "Two StorageClasses are the default", "%s is too. Keep default on one of them.", byDefault)
		} else if class.Default {
			byDefault = class.Storage
		}
	}
	return nil
}
