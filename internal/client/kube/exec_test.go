package kube_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	credentialv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/test/testenv/await"
)

// withPlugin names the script by a path relative to the kubeconfig, and gives it that folder as $DIR.
func withPlugin(t *testing.T, s server, script string) *kube.Client {
	t.Helper()
	dir := t.TempDir()
	writeFile(t, dir, "login.sh", "#!/bin/sh\n"+script)
	user := fmt.Sprintf("{exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login.sh, args: [arg], "+
		"env: [{name: DIR, value: %q}], provideClusterInfo: true, interactiveMode: IfAvailable}}", dir)
	return connect(t, kube.Access{ConfigPath: writeFile(t, dir, "config", s.kubeconfig(user))})
}

func TestAPluginRunsOnceWithNoInputAndKnowsIt(t *testing.T) {
	s := startServer(t)
	client := withPlugin(t, s, `read answer && exit 1
case $KUBERNETES_EXEC_INFO in *'`+s.URL+`'*'"interactive":false'*) ;; *) exit 2;; esac
mkdir "$DIR/ran" || exit 3
echo '{"status":{"token":"'$1'"}}'`)
	wantUser(t, client, "arg")
	wantUser(t, client, "arg")
}

func TestAPluginRunsAgainWhenItsTokenEnds(t *testing.T) {
	s := startServer(t)
	for _, first := range []string{`"token":"old","expirationTimestamp":"2020-01-01T00:00:00Z"`, `"token":"revoked"`} {
		client := withPlugin(t, s, `if mkdir "$DIR/ran"; then echo '{"status":{`+first+`}}'; else echo '{"status":{"token":"fresh"}}'; fi`)
		_, _ = whoAmI(t.Context(), client)
		wantUser(t, client, "fresh")
	}
}

func TestAPluginMayGiveACertificate(t *testing.T) {
	s := startServer(t)
	pair, err := s.authority.Issue("alice")
	must(t, err)
	reply, err := json.Marshal(credentialv1.ExecCredential{Status: &credentialv1.ExecCredentialStatus{
		ClientCertificateData: string(pair.Certificate), ClientKeyData: string(pair.Key),
	}})
	must(t, err)
	wantUser(t, withPlugin(t, s, "cat <<'END'\n"+string(reply)+"\nEND"), "alice")
}

func TestAFailingPluginIsNamedAndItsOutputIsNot(t *testing.T) {
	s := startServer(t)
	for script, want := range map[string]string{
		"echo " + secret + " >&2; exit 7": "login.sh failed: exit status 7",
		"echo " + secret:                  "printed no ExecCredential",
	} {
		_, err := whoAmI(t.Context(), withPlugin(t, s, script))
		wantError(t, err, want)
	}
}

func TestAPluginThatWaitsForALoginCannotHangUs(t *testing.T) {
	began := filepath.Join(t.TempDir(), "began")
	client := withPlugin(t, startServer(t), fmt.Sprintf(": >%q\nexec sleep 3600", began))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { _, err := whoAmI(ctx, client); done <- err }()
	await.For(t, "the plugin to run", func() bool { _, err := os.Stat(began); return err == nil })
	cancel()
	wantError(t, <-done, "may be waiting for a login")
}
