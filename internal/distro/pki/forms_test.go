package pki

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv/saved"
)

func TestAGivenCAReadsAlikeHoweverItWasSaved(t *testing.T) {
	certificate, key := saved.CA(t, "kubernetes")
	issuer, _ := saved.CA(t, "root")
	read := func(given KeyPair) (string, error) {
		pair, err := ReadCA("ca", given)
		return pair.Certificate + pair.Key, err
	}
	chain := func(text string) (string, error) { return read(KeyPair{Certificate: text, Key: key}) }
	private := func(text string) (string, error) { return read(KeyPair{Certificate: certificate, Key: text}) }
	saved.Alike(t, certificate+issuer, chain)
	saved.Alike(t, certificate+issuer, saved.InBase64(chain))
	saved.Joined(t, certificate, "", issuer, chain)
	for _, read := range []saved.Reader{private, saved.InBase64(private), ReadServiceAccountKey} {
		saved.Alike(t, key, read)
	}
}
