package cloudinit_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/test/cloudinitenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

const (
	secret      = "s3cr3t-marker"
	publicKey   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	cloudConfig = "#cloud-config\npackages: [jq]\nwrite_files:\n  - path: /etc/motd\n    content: |\n      Grüße\n\n        " + secret + "\n"
	script      = "#!/bin/sh\nif true; then\n\techo 'Grüße, 世界'\nfi\n"
	jinja       = "## template: jinja\n#cloud-config\n{% if true %}\npackages: [{{ v1.region }}]\n{% endif %}\n"
	talos       = "version: v1alpha1\nmachine:\n  type: worker\n---\napiVersion: v1alpha1\nkind: HostnameConfig\n"
	ignition    = "{\n\t\"ignition\": {\"version\": \"3.4.0\"}\n}\n"
)

// multipartOf mixes its line ends as the cloudinit_config data source does.
func multipartOf(config, script string) string {
	return "Content-Type: multipart/mixed; boundary=\"MIMEBOUNDARY\"\nMIME-Version: 1.0\r\n\r\n" +
		"--MIMEBOUNDARY\r\nContent-Type: text/cloud-config\r\n\r\n" + config +
		"\r\n--MIMEBOUNDARY\r\nContent-Type: text/x-shellscript\r\n\r\n" + script + "\r\n--MIMEBOUNDARY--\r\n"
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func gzipped(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return encoded(out.String())
}

func boot(t *testing.T, files cloudinit.Files) cloudinitenv.Guest {
	t.Helper()
	root := t.TempDir()
	seed := filepath.Join(root, "seed", "nocloud")
	must(t, os.MkdirAll(seed, 0o700))
	for name, data := range byName(files) {
		must(t, os.WriteFile(filepath.Join(seed, name), data, 0o600))
	}
	return cloudinitenv.Consume(t, root)
}

func installed(t *testing.T, programs ...string) bool {
	t.Helper()
	for _, program := range programs {
		if _, ok := need.System(t, program); !ok {
			return false
		}
	}
	return true
}

func byName(f cloudinit.Files) map[string][]byte {
	return map[string][]byte{"meta-data": f.MetaData, "user-data": f.UserData, "vendor-data": f.VendorData, "network-config": f.NetworkConfig}
}

func render(t *testing.T, seed cloudinit.Seed) cloudinit.Files {
	t.Helper()
	if seed.InstanceID == "" {
		seed.InstanceID, seed.Hostname, seed.Region = "id-1", "prod-w-1", "dc1"
	}
	files, err := seed.Render()
	must(t, err)
	return files
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), name, args...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, output, &stderr)
	}
	return string(output)
}

func wantProblem(t *testing.T, err error, attribute, phrase string) {
	t.Helper()
	p, ok := errors.AsType[*problem.Problem](err)
	if !ok || p.Attribute != attribute || !strings.Contains(p.Error(), phrase) || strings.Contains(p.Error(), secret) {
		t.Errorf("got %v, want a problem at %q that says %q and quotes nothing", err, attribute, phrase)
	}
}

func wantAll(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

var must = expect.NoError
