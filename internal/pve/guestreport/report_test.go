package guestreport_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/guestreport"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

func TestOnlyOurVariantsAreReports(t *testing.T) {
	expect.Equal(t, "the state of another variant", guestreport.Parse("server", "Server Edition").State, guestreport.Nothing)

	report := guestreport.Parse("pve-k8s-failed", "No %22luck%22.%0A%1B[2Jfirst%0Alast")
	expect.Equal(t, "the cause", report.Cause, `No "luck".`)
	expect.Same(t, "the log", report.Log, " [2Jfirst", "last")

	if long := guestreport.Parse("pve-k8s-failed", strings.Repeat("100% ", 1<<20)); len(long.Cause) > 1<<15 {
		t.Errorf("a guest put %d bytes into an error", len(long.Cause))
	}
}

func TestSecretsStayInTheGuestAndCausesDoNot(t *testing.T) {
	key := strings.Repeat("MIIEow+/", 8)
	cases := [][2]string{
		{"kubeadm join --token abcdef.0123456789abcdef --v=5", "kubeadm join --token [hidden] --v=5"},
		{"bad K10ab12::server:swordfish here", "bad [hidden] here"},
		{"GET https://me:p@ss@mirror.invalid/k3s?Signature=abc failed", "GET https://[hidden]@mirror.invalid/k3s?[hidden] failed"},
		{"K3S_TOKEN=swordfish k3s --etcd-s3-secret-key swordfish", "K3S_TOKEN=[hidden] k3s --etcd-s3-secret-key [hidden]"},
		{`{"password":"sword fish","user":"me"}`, `{"password":[hidden],"user":"me"}`},
		{"    client-key-data: c3dvcmRmaXNo", "    client-key-data: [hidden]"},
		{"Authorization: Bearer swordfish", "Authorization: Bearer [hidden]"},
		{"-----BEGIN RSA PRIVATE KEY-----\n" + key + "\nshort==\n-----END RSA PRIVATE KEY-----", "[hidden]"},
		{key, "[hidden]"},
		{"S3 refuses a-users-own-value", "S3 refuses [hidden]"},
	}
	for _, harmless := range []string{
		"E: Failed to fetch http://deb.invalid/debian/pool/main/q/qemu/qemu-guest-agent_10.0.2%2bds-2_amd64.deb  404",
		`could not find a JWS signature in the cluster-info ConfigMap for token ID "abcdef"`,
		"error execution phase bootstrap-token: error updating or creating token: context deadline exceeded",
		"The following signatures couldn't be verified because the public key is not available: NO_PUBKEY 234654DA9A296436",
	} {
		cases = append(cases, [2]string{harmless, harmless})
	}

	root := t.TempDir()
	expect.NoError(t, os.MkdirAll(filepath.Join(root, "etc/pve-k8s"), 0o700))
	expect.NoError(t, os.WriteFile(filepath.Join(root, "etc/pve-k8s/own.yaml"), []byte("etcd-s3-access-key: \"a-users-own-value\"\n"), 0o600))
	arguments := []string{"-B", "-c", "import redact, sys; [print(redact.clean(text, sys.argv[1])) for text in sys.argv[2:]]", root}
	for _, c := range cases {
		arguments = append(arguments, c[0])
	}
	python := exec.CommandContext(t.Context(), need.SystemOrSkip(t, "/usr/bin/python3"), arguments...)
	python.Dir = "guest"
	output, err := python.CombinedOutput()
	lines := strings.Split(string(output), "\n")
	if err != nil || len(lines) != len(cases)+1 {
		t.Fatalf("%v:\n%s", err, output)
	}
	for i, c := range cases {
		expect.Equal(t, "what is left of "+c[0], lines[i], c[1])
	}
}
