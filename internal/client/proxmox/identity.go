package proxmox

import (
	"context"
	"net/http"
	"strings"
)

// identityDigits is enough of a fingerprint to tell clusters apart, and few enough to type.
const identityDigits = 16

// Identity tells this cluster from any other: the start of its root CA's fingerprint. All its hosts
// share that CA, whatever certificate they serve, and any user may read it. It is empty if a proxy
// keeps the call from Proxmox, or the host lists no CA.
func (c *Client) Identity(ctx context.Context) (string, error) {
	var certificates []struct{ Filename, Fingerprint Text }
	// Whichever host answers is up, which no named one need be.
	err := c.Get(ctx, "/nodes/localhost/certificates/info", nil, &certificates)
	if IsForbidden(err) || hasStatus(err, http.StatusNotImplemented) {
		return "", nil
	}
	for _, certificate := range certificates {
		if digits := strings.ReplaceAll(string(certificate.Fingerprint), ":", ""); certificate.Filename == "pve-root-ca.pem" && len(digits) >= identityDigits {
			return strings.ToLower(digits[:identityDigits]), nil
		}
	}
	return "", err
}
