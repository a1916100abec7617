package pki

import (
	"cmp"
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

// Fill makes whichever secrets the bundle lacks, and keeps the others.
func (b Bundle) Fill(now time.Time) (Bundle, error) {
	for _, a := range b.Authorities() {
		if *a.Pair != (KeyPair{}) {
			continue
		}
		// Names differ because clients pick an issuer by its name.
		ca, err := certify(&x509.Certificate{
			Subject:   pkix.Name{CommonName: "kubernetes-" + strings.ReplaceAll(a.Attribute, "_", "-")},
			NotBefore: now.Add(-backdate), NotAfter: now.AddDate(caYears, 0, 0),
			KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
		}, nil)
		if err != nil {
			return Bundle{}, fmt.Errorf("making %s: %w", a.Attribute, err)
		}
		*a.Pair = ca
	}
	if b.ServiceAccountKey == "" {
		// RSA, because not every outside party that verifies service account tokens takes ES256.
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			return Bundle{}, fmt.Errorf("making the service account key: %w", err)
		}
		text, err := keyutil.MarshalPrivateKeyToPEM(key)
		if err != nil {
			return Bundle{}, fmt.Errorf("encoding the service account key: %w", err)
		}
		b.ServiceAccountKey = string(text)
	}
	if b.Distribution == K3s {
		b.Token, b.AgentToken = cmp.Or(b.Token, randomText()+randomText()), cmp.Or(b.AgentToken, randomText()+randomText())
	} else {
		b.Token = cmp.Or(b.Token, randomText()[:6]+"."+randomText()[:16])
	}
	return b, nil
}

// randomText returns at least 26 lower-case letters and digits.
func randomText() string { return strings.ToLower(rand.Text()) }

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
