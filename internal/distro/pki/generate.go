package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const (
	caYears = 20
	// backdate lets a guest whose clock is behind, or in the wrong time zone, accept a new certificate.
	backdate = 24 * time.Hour
)

// NewCA makes the CA with that attribute name.
func NewCA(attribute string, now time.Time) (KeyPair, error) {
	// Names differ because clients pick an issuer by its name.
	ca, err := certify(&x509.Certificate{
		Subject:   pkix.Name{CommonName: "kubernetes-" + strings.ReplaceAll(attribute, "_", "-")},
		NotBefore: now.Add(-backdate), NotAfter: now.AddDate(caYears, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}, nil)
	if err != nil {
		return KeyPair{}, fmt.Errorf("making %s: %w", attribute, err)
	}
	return ca, nil
}

// NewServiceAccountKey is RSA, because not every outside party that verifies service account tokens takes ES256.
func NewServiceAccountKey() (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", fmt.Errorf("making the service account key: %w", err)
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return "", fmt.Errorf("encoding the service account key: %w", err)
	}
	return string(text), nil
}

// RandomText returns at least 26 lower-case letters and digits.
func RandomText() string { return strings.ToLower(rand.Text()) }

// signer is a CA that is ready to sign.
type signer struct {
	certificate *x509.Certificate
	key         any
}

// certify makes a P-256 key and its certificate. Without an issuer, the key signs it itself.
func certify(template *x509.Certificate, issuer *signer) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, fmt.Errorf("generating a key: %w", err)
	}
	if issuer == nil {
		issuer = &signer{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	if err != nil {
		return KeyPair{}, fmt.Errorf("signing a certificate: %w", err)
	}
	keyText, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return KeyPair{}, fmt.Errorf("encoding a key: %w", err)
	}
	return KeyPair{Certificate: encodeCertificate(der), Key: string(keyText)}, nil
}

func encodeCertificate(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}
