package connection

import (
	"context"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/client/proxmox"
)

// A bundle of every public CA takes about a quarter of this.
const maxCAMiB = 1

// trustSettings come from one place, so that a stray variable cannot weaken what the block asks for.
type trustSettings struct {
	ca, fingerprint, insecure setting
}

func chooseTrust(m Model, env Environment) trustSettings {
	given := trustSettings{argument("ca_certificate", m.CACertificate), argument("tls_fingerprint", m.TLSFingerprint), boolArgument("insecure", m.Insecure)}
	if given.ca.isSet() || given.fingerprint.isSet() || m.Insecure.ValueBool() || m.Insecure.IsUnknown() {
		return given
	}
	own := trustSettings{env.variable("PVE_CA_CERTIFICATE"), env.variable("PVE_TLS_FINGERPRINT"), given.insecure.or(env.variable("PVE_INSECURE"))}
	if !own.ca.isSet() && !own.fingerprint.isSet() {
		own.insecure = first(own.insecure, env.variable("PROXMOX_VE_INSECURE"), env.variable("PM_TLS_INSECURE"))
	}
	return own
}

func (t trustSettings) parse(ctx context.Context, readFiles bool) (trust proxmox.Trust, err error) {
	if trust.Insecure, err = t.insecure.bool(); err != nil {
		return trust, err
	}
	if check := first(t.fingerprint, t.ca); trust.Insecure && check.isKnown() {
		if check.isArgument {
			return trust, t.insecure.invalid(fmt.Errorf("it turns off the check that %s asks for; remove one of the two", check.name))
		}
		problem.Warn(ctx, problem.New("Proxmox's certificate is not checked", "%s overrides %s. Unset it to have the check.", t.insecure.name, check.name))
		return trust, nil
	}
	if t.fingerprint.isKnown() {
		if trust.Fingerprints, err = proxmox.ParseFingerprints(t.fingerprint.value); err != nil {
			return trust, t.fingerprint.invalid(err)
		}
	}
	pem, err := textfile.Decode(t.ca.trimmed())
	if len(pem) > maxCAMiB<<20 {
		err = fmt.Errorf("it is larger than %d MiB; give only the CA that signed Proxmox's certificate", maxCAMiB)
	}
	if err != nil {
		return trust, t.ca.invalidSecret(err)
	}
	isText := strings.Contains(pem, "-----BEGIN")
	if !t.ca.isKnown() || !isText && !readFiles {
		return trust, nil
	}
	if !isText {
		if pem, err = readCAFile(pem); err != nil {
			return trust, t.ca.invalid(err)
		}
	}
	trust, err = trust.WithCAs(pem)
	return trust, t.ca.invalidSecret(err)
}

func readCAFile(path string) (string, error) {
	text, err := textfile.Read(path, maxCAMiB)
	if err != nil {
		return "", fmt.Errorf("it is neither PEM text nor a readable file (%.200q: %w); name the file that holds the CA's certificate", path, err)
	}
	return text, nil
}
