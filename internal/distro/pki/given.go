package pki

import (
	"crypto"
	"crypto/x509"
	"regexp"
	"time"

	"terraform-provider-pve/internal/base/problem"
)

// ReadCA checks a CA that the user gave as attribute, and returns it in one spelling. Its dates are
// CheckDates's to judge, since a CA that expires in use must not block a destroy.
func ReadCA(attribute string, given KeyPair) (KeyPair, error) {
	refuse := func(part, format string, args ...any) (KeyPair, error) {
		return KeyPair{}, problem.At(attribute+"."+part, attribute+"."+part+" cannot be used", format, args...)
	}
	chain, err := parseCertificates(given.Certificate)
	if err != nil {
		return refuse("certificate", "Give the CA's certificate as PEM text: %w.", err)
	}
	key, keyText, err := parseKeys(given.Key)
	if err != nil {
		return refuse("key", "Give the CA's private key as PEM text: %w.", err)
	}
	ca := chain[0]
	if !ca.IsCA || ca.KeyUsage != 0 && ca.KeyUsage&x509.KeyUsageCertSign == 0 {
		return refuse("certificate", "%q is not a CA that may sign certificates. Give the CA's own certificate, first if there is a chain.", ca.Subject)
	}
	if public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool }); !ok || !public.Equal(ca.PublicKey) {
		return refuse("key", "It is not the key of %q. Give the key that belongs to the first certificate in %s.certificate.", ca.Subject, attribute)
	}
	pair := KeyPair{Key: keyText}
	for _, certificate := range chain {
		pair.Certificate += encodeCertificate(certificate.Raw)
	}
	return pair, nil
}

// CheckDates refuses a CA that is not valid now.
func CheckDates(attribute string, ca KeyPair, now time.Time) error {
	from, until := ca.validity()
	if now.Before(from) || now.After(until) {
		return problem.At(attribute+".certificate", attribute+" has expired or is not yet valid",
			"It is valid from %s until %s. Give a certificate that is valid now, or leave %s out.",
			from.Format(time.RFC3339), until.Format(time.RFC3339), attribute)
	}
	return nil
}

// ReadServiceAccountKey checks a given key. Older keys may follow it.
func ReadServiceAccountKey(text string) (string, error) {
	_, canonical, err := parseKeys(text)
	if err != nil {
		return "", problem.At("service_account_key", "service_account_key cannot be used", "Give a private key as PEM text: %w.", err)
	}
	return canonical, nil
}

var bootstrapToken = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)

// IsBootstrapToken reports whether a text has the form of Kubernetes' bootstrap tokens.
func IsBootstrapToken(text string) bool { return bootstrapToken.MatchString(text) }

// Renews reports whether what old signed is valid under p too: the key and the name are the same.
func (p KeyPair) Renews(old KeyPair) bool {
	now, err := parseCertificates(p.Certificate)
	before, oldErr := parseCertificates(old.Certificate)
	return err == nil && oldErr == nil && p.Key == old.Key && now[0].Subject.String() == before[0].Subject.String()
}
