package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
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

const longestPEM = 64 << 10

// pemBlocks returns the PEM blocks whose type ends in kind. The text may be indented, or be base64 as
// in a kubeconfig.
func pemBlocks(text, kind string) ([]*pem.Block, error) {
	if len(text) > longestPEM {
		return nil, errors.New("it is longer than 64 KiB")
	}
	text, err := textfile.Unwrap(text)
	if err != nil {
		return nil, err
	}
	// An empty line after a key's headers, or between all lines, means nothing.
	tidy := []byte(strings.Join(strings.FieldsFunc(textfile.TrimLines(text), func(r rune) bool { return r == '\n' }), "\n"))
	var found []*pem.Block
	for block, rest := pem.Decode(tidy); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			found = append(found, block)
		}
	}
	// pem.Decode skips a damaged block, which would silently shorten a chain.
	if 2*len(found) != strings.Count(text, kind+"-----") {
		return nil, errors.New("its PEM is damaged, cut short or without line breaks")
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("it holds no %s in PEM", strings.ToLower(kind))
	}
	return found, nil
}

func parseCertificates(text string) ([]*x509.Certificate, error) {
	found, err := pemBlocks(text, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	chain := make([]*x509.Certificate, len(found))
	for i, block := range found {
		if chain[i], err = x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("certificate %d cannot be read: %w", i+1, err)
		}
	}
	return chain, nil
}

// parseKeys returns the first key, and all of them as PKCS #1 or SEC 1, which every distribution reads.
func parseKeys(text string) (first crypto.Signer, canonical string, err error) {
	found, err := pemBlocks(text, "PRIVATE KEY")
	if err != nil {
		return nil, "", err
	}
	var all []byte
	for _, block := range found {
		key, err := parseKey(block)
		if err != nil {
			return nil, "", err
		}
		encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
		if err != nil {
			return nil, "", fmt.Errorf("encoding it: %w", err)
		}
		if all = append(all, encoded...); first == nil {
			first = key
		}
	}
	return first, string(all), nil
}

func parseKey(block *pem.Block) (crypto.Signer, error) {
	if strings.Contains(block.Type+block.Headers["Proc-Type"], "ENCRYPTED") {
		return nil, errors.New("it is encrypted (`openssl pkey -in FILE` prints it without the passphrase)")
	}
	parsed, _ := keyutil.ParsePrivateKeyPEM(pem.EncodeToMemory(block))
	switch key := parsed.(type) {
	case *rsa.PrivateKey:
		if key.N.BitLen() >= 2048 {
			return key, nil
		}
	case *ecdsa.PrivateKey:
		if key.Params().BitSize >= 256 {
			return key, nil
		}
	}
	return nil, errors.New("it is neither RSA of 2048 bits or more, nor ECDSA on P-256, P-384 or P-521")
}
