package etcd

import (
	"crypto/x509"
	"fmt"
	"testing"

	"terraform-provider-pve/internal/test/testenv/saved"
)

func TestCredentialsReadAlikeHoweverTheyWereSaved(t *testing.T) {
	certificate, key := saved.CA(t, "etcd")
	other, _ := saved.CA(t, "older")
	both := x509.NewCertPool()
	both.AppendCertsFromPEM([]byte(certificate + other))
	trust := func(value string) (string, error) {
		config, err := Access{CACertificate: value}.tlsConfig()
		return fmt.Sprint(err == nil && both.Equal(config.RootCAs)), err
	}
	pair := func(a Access) (string, error) {
		config, err := a.tlsConfig()
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%x", config.Certificates[0].Certificate), nil
	}
	for clean, read := range map[string]saved.Reader{
		certificate + other: trust,
		certificate:         func(value string) (string, error) { return pair(Access{ClientCertificate: value, ClientKey: key}) },
		key: func(value string) (string, error) {
			return pair(Access{ClientCertificate: certificate, ClientKey: value})
		},
	} {
		saved.Alike(t, clean, read)
		saved.Alike(t, clean, saved.InBase64(read))
		saved.Alike(t, clean, saved.ByPath(t, read))
		saved.RefusesOddPaths(t, 1, read)
	}
	saved.Joined(t, certificate, "", other, trust)
}
