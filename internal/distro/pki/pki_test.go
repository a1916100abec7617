package pki

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAnEndpointHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		" 10.0.0.10\n": "10.0.0.10:6443", "HTTPS://Api.Example.com./": "api.example.com:6443", "api:0443": "api:443",
		"2001:DB8:0::1": "[2001:db8::1]:6443", "https://[2001:db8::1]": "[2001:db8::1]:6443", "[::ffff:10.0.0.1]:1": "10.0.0.1:1",
		"": "", "10.0.0.10/24": "", "http://api": "", "10.0.0.256": "", "api:": "", "api:65536": "", "0.0.0.0": "", "a b": "", "u@api": "",
	} {
		if got, err := ParseEndpoint(text); got != want || (err == nil) == (want == "") {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	random, parts := rand.New(rand.NewPCG(1, 2)), []string{"https://", "[", "]", ":", "::", ".", "1", "10.0.0.1", "Api", "-", "/", "443"}
	for range 20000 {
		var text strings.Builder
		for range 1 + random.IntN(5) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		if once, err := ParseEndpoint(text.String()); err == nil {
			if twice, err := ParseEndpoint(once); twice != once {
				t.Fatalf("%q gave %q and then %q, %v", text.String(), once, twice, err)
			}
		}
	}
}

func TestACAIsTheSameHoweverItWasSaved(t *testing.T) {
	ca, err := NewCA("ca", time.Now())
	expect.NoError(t, err)
	issuer, err := NewCA("issuer", time.Now())
	expect.NoError(t, err)
	want := KeyPair{Certificate: ca.Certificate + issuer.Certificate, Key: ca.Key}
	for name, save := range map[string]func(string) string{
		"on Windows":  func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"indented":    func(s string) string { return "Bag Attributes\n  " + strings.ReplaceAll(s, "\n", " \n  ") },
		"as base64":   func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) + "\n" },
		"in one file": func(string) string { return want.Key + want.Certificate },
	} {
		if got, err := ReadCA("ca", KeyPair{save(want.Certificate), save(want.Key)}); got != want {
			t.Errorf("%s: %v", name, err)
		}
	}
	_, edwards, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKCS8PrivateKey(edwards)
	for phrase, given := range map[string]KeyPair{
		"cut short":             {want.Certificate[:len(want.Certificate)-100], want.Key},
		"no certificate in PEM": {"/etc/kubernetes/pki/ca.crt", want.Key},
		"64 KiB":                {strings.Repeat(want.Certificate, 100), want.Key},
		"encrypted":             {want.Certificate, string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der}))},
		"neither RSA":           {want.Certificate, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))},
	} {
		if _, err := ReadCA("ca", given); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("want %q, got %v", phrase, err)
		}
	}
}
