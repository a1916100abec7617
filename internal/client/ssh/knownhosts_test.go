package ssh_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cryptossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/test/testenv/openssh"
)

func TestKnownHostsAreTakenInEveryForm(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server, home := openssh.Start(t), t.TempDir()
	line, key := server.KnownHosts, server.HostKey.Public
	t.Setenv("HOME", home)
	must(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	must(t, os.WriteFile(filepath.Join(home, ".ssh", "known_hosts"), []byte(line), 0o600))
	for name, form := range map[string]string{
		"default":      "",
		"path":         tempFile(t, line),
		"one line":     strings.TrimSpace(line),
		"hashed":       knownhosts.HashHostname(knownhosts.Normalize(server.Address)) + " " + key,
		"BOM and CRLF": "\ufeff  " + strings.TrimSpace(line) + " a comment of many words\r\n",
		"damaged lines": "# scanned\nhalf a line\n|1|short " + key + "[unclosed " + key + "@odd x " + key +
			"::1 " + key + line,
	} {
		t.Run(name, func(t *testing.T) {
			cfg := configFor(server)
			cfg.KnownHosts = form
			must(t, check(t, cfg))
		})
	}
}

func TestHostCertificateIsVerifiedByItsAuthority(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	authority, key := openssh.NewKey(t), openssh.NewKey(t)
	certificate := &cryptossh.Certificate{
		Key: key.Signer.PublicKey(), CertType: cryptossh.HostCert, ValidPrincipals: []string{"127.0.0.1"}, ValidBefore: cryptossh.CertTimeInfinity,
	}
	must(t, certificate.SignCert(rand.Reader, authority.Signer))
	server := openssh.Start(t, "HostKey "+tempFile(t, key.Private), "HostCertificate "+tempFile(t, string(cryptossh.MarshalAuthorizedKey(certificate))))
	cfg := configFor(server)
	cfg.KnownHosts = "@cert-authority " + knownhosts.Normalize(server.Address) + " " + authority.Public
	must(t, check(t, cfg))
}

func TestUnknownHostKeyPrintsTheLineToAdd(t *testing.T) {
	if !openssh.Installed(t) {
		return
	}
	t.Setenv("HOME", t.TempDir())
	server := openssh.Start(t)
	cfg := configFor(server)
	cfg.KnownHosts = ""
	wantProblem(t, check(t, cfg), "host key of pve1 is not known", "~/.ssh/known_hosts (ssh.known_hosts)", "root at "+server.Address,
		cryptossh.FingerprintSHA256(server.HostKey.Signer.PublicKey()), strings.TrimSpace(server.KnownHosts))
}

func TestChangedOrRevokedHostKeyStopsTheLogin(t *testing.T) {
	if !openssh.Installed(t) {
		return
	}
	server := openssh.Start(t)
	cfg := configFor(server)
	cfg.KnownHosts = knownhosts.Line([]string{server.Address}, openssh.NewKey(t).Signer.PublicKey())
	wantProblem(t, check(t, cfg), "host key of pve1 has changed", "ssh-keygen -R '"+knownhosts.Normalize(server.Address)+"'")

	cfg.KnownHosts = server.KnownHosts + "@revoked * " + server.HostKey.Public
	wantProblem(t, check(t, cfg), "is revoked")
	if strings.Contains(server.Log(), "Accepted") {
		t.Error("the client logged in")
	}

	wantProblem(t, check(t, configFor(openssh.Start(t, "HostKeyAlgorithms ecdsa-sha2-nistp256"))), "has changed", "no key of a type on record")
}

func TestUnusableKnownHostsFailBeforeAnyDial(t *testing.T) {
	for phrase, value := range map[string]string{
		"no such file":        filepath.Join(t.TempDir(), "missing"),
		"no line of the form": openssh.NewKey(t).Public,
	} {
		_, err := ssh.New(ssh.Config{KnownHosts: value}, nil)
		wantProblem(t, err, "ssh.known_hosts", phrase)
	}
}
