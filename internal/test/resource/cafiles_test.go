package resource

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/saved"
)

// saveAsNotepad writes a file with a byte order mark and CRLF.
func saveAsNotepad(t *testing.T, path, text string) {
	t.Helper()
	expect.NoError(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
}

func TestCAsThatAreGivenByPathFollowTheirFilesAndOutlastThem(t *testing.T) {
	_, ws := start(t)
	dir := t.TempDir()
	certificateFile, keyFile := filepath.Join(dir, "ca.crt"), filepath.Join(dir, "ca.key")
	const secrets = "pve_k8s_secrets.s"
	ws.Write(token("ccm", fmt.Sprintf("ca_certificate = %q", certificateFile)) + block("pve_k8s_secrets", "s",
		`cluster = "prod"`, `distribution = "kubeadm"`, `endpoint = "192.0.2.10"`,
		fmt.Sprintf("ca = { certificate = %q, key = %q }\nservice_account_key = %[2]q", certificateFile, keyFile)))
	ws.Try("plan").ExpectError("Invalid ca_certificate", "no such file").ExpectError("ca.key cannot be used", "no such file")

	for _, name := range []string{"first", "second"} {
		certificate, key := saved.CA(t, name)
		saveAsNotepad(t, certificateFile, certificate)
		saveAsNotepad(t, keyFile, key)
		if applied := ws.Apply(); name == "second" {
			applied.ExpectWarning("REPLACES the ca of cluster prod")
		}
		encoded := base64.StdEncoding.EncodeToString([]byte(certificate))
		expect.Equal(t, "the token's CA", ws.Resource(ccm).Get("ca_pem").String(), certificate)
		expect.Contains(t, "the add-on's Secret", ws.Resource(ccm).Get("secret_manifest").String(), encoded)
		expect.Contains(t, "the kubeconfig", ws.Resource(secrets).Get("kubeconfig").String(), encoded)
	}

	saveAsNotepad(t, certificateFile, "damaged")
	expect.NoError(t, os.Remove(keyFile))
	ws.ExpectEmptyPlan().ExpectWarning("The add-on keeps").ExpectWarning("The cluster keeps")
	ws.Destroy()
}
