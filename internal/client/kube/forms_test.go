package kube_test

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/test/testenv/saved"
)

func kubeconfigWith(cluster, user string) string {
	return "apiVersion: v1\nkind: Config\nclusters:\n- name: c\n  cluster: {server: 'https://127.0.0.1:1', " + cluster + "}\n" +
		"users:\n- name: u\n  user: {" + user + "}\ncontexts:\n- name: x\n  context: {cluster: c, user: u}\n"
}

func TestAKubeconfigReadsAlikeHoweverItWasSaved(t *testing.T) {
	given := func(text string) (string, error) { return kube.Access{Kubeconfig: text}.Text() }
	named := func(path string) (string, error) { return kube.Access{ConfigPath: path}.Text() }
	clean := kubeconfigWith("", "token: abc")
	for _, read := range []saved.Reader{given, saved.InBase64(given), saved.ByPath(t, named)} {
		saved.Alike(t, clean, read)
	}
	saved.RefusesOddPaths(t, 16, named)
	_, err := given(clean + saved.Aliases(17))
	wantError(t, err, "16 MiB with its YAML aliases")
}

func TestTheFilesThatAKubeconfigNamesAreDecodedAndBounded(t *testing.T) {
	trusted := func(path string) (string, error) {
		text, err := kube.Access{Kubeconfig: kubeconfigWith(fmt.Sprintf("certificate-authority: %q", path), "")}.Text()
		_, data, _ := strings.Cut(text, "certificate-authority-data: ")
		data, _, _ = strings.Cut(data, "\n")
		embedded, _ := base64.StdEncoding.DecodeString(data)
		return fmt.Sprint(x509.NewCertPool().AppendCertsFromPEM(embedded), strings.Fields(string(embedded))), err
	}
	ca, _ := saved.CA(t, "kubernetes")
	saved.Alike(t, ca, saved.ByPath(t, trusted))
	saved.RefusesOddPaths(t, 1, trusted)
	for _, field := range []string{"client-certificate", "client-key", "tokenFile"} {
		saved.RefusesOddPaths(t, 1, func(path string) (string, error) {
			return kube.Access{Kubeconfig: kubeconfigWith("", fmt.Sprintf("%s: %q", field, path))}.Text()
		})
	}
}
