package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/util/keyutil"

	"terraform-provider-pve/internal/base/textfile"
)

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
		return nil, fmt.Errorf("it holds no %s in PEM (a file is read with file(PATH))", strings.ToLower(kind))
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
