package connection

import (
	"crypto/x509"
	"errors"
	"testing"

	"terraform-provider-pve/internal/test/testenv/saved"
)

func TestTheCAReadsAlikeHoweverItWasSaved(t *testing.T) {
	one, _ := saved.CA(t, "one")
	two, _ := saved.CA(t, "two")
	both := x509.NewCertPool()
	both.AppendCertsFromPEM([]byte(one + two))
	read := func(value string) (string, error) {
		trust, err := trustSettings{ca: setting{name: "ca_certificate", value: value}}.parse(t.Context(), true)
		if err == nil && !both.Equal(trust.CAs) {
			err = errors.New("other CAs are trusted")
		}
		return "both", err
	}
	saved.Alike(t, one+two, read)
	saved.Alike(t, one+two, saved.ByPath(t, read))
	saved.Joined(t, one, "", two, read)
	saved.RefusesOddPaths(t, 1, read)
}
