package cephsim_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim/proxmox/ceph/cephsim"
)

// step is a command, in which "+" stands for a space inside a word, and parts of what it prints.
type step struct {
	line           string
	exit           int
	stdout, stderr string
}

func run(t *testing.T, down bool, steps []step) {
	t.Helper()
	c := cephsim.New("id", []cephsim.Monitor{{Name: "a", IP: "2001:db8::1"}}, []string{"k8s"}, cephsim.Hosts{
		Down: func(string) bool { return down }, Disks: func(string) []string { return nil },
	})
	for _, s := range steps {
		words := strings.Fields(s.line)
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], "+", " ")
		}
		got := c.Run(words[0], words[1:]...)
		if got.Exit != s.exit || !strings.Contains(got.Stdout, s.stdout) || !strings.Contains(got.Stderr, s.stderr) {
			t.Errorf("%s: %+v", s.line, got)
		}
	}
}

func TestClientsKeepTheirCapsUntilTheyAreReplaced(t *testing.T) {
	run(t, false, []step{
		{"ceph auth get client.a", 2, "", "ENOENT"},
		{"ceph auth get-or-create client.a mon profile+rbd osd profile+rbd+pool=k8s", 0, "key = AQ", ""},
		{"ceph auth get-or-create client.a mon profile+rbd -f json", 0, `"osd":"profile rbd pool=k8s"`, ""},
		{"ceph auth get-or-create client.a mon allow+r", 22, "", "cap mon does not match"},
		{"ceph auth add client.a mon profile+rbd", 22, "", "caps do not match"},
		{"ceph auth caps client.a osd profile+rbd+pool=a;b", 22, "", "stopped at ';b'"},
		{"ceph auth caps client.a mon allow+r", 0, "", "updated caps"},
		{"ceph --connect-timeout 3 auth ls --format=json", 0, `"caps":{"mon":"allow r"}`, ""},
		{"ceph auth rm client.a", 0, "", "updated"},
		{"ceph auth rm client.a", 0, "", "does not exist"},
	})
}

func TestKeysAndApplicationsHoldText(t *testing.T) {
	run(t, false, []step{
		{"ceph config-key set k v", 0, "", "set k"},
		{"ceph config-key get k", 0, "v", ""},
		{"ceph config-key rm k", 0, "", "key deleted"},
		{"ceph config-key exists k", 2, "", "doesn't exist"},
		{"ceph osd pool application enable k8s rgw", 1, "", "Are you SURE?"},
		{"ceph osd pool application set k8s rbd a b", 0, "", ""},
		{"ceph osd pool ls detail -f json", 0, `{"rbd":{"a":"b"}}`, ""},
	})
}

func TestAListingHidesOtherNamespacesAndTheTrash(t *testing.T) {
	run(t, false, []step{
		{"rbd namespace create k8s/n", 0, "", ""},
		{"rbd create k8s/n/a --size 1", 0, "", ""},
		{"rbd create k8s/b --size 1", 0, "", ""},
		{"rbd trash mv k8s/b", 0, "", ""},
		{"rbd ls -p k8s --format json", 0, "[]", ""},
		{"rbd ls --pool k8s --namespace n --format json", 0, `["a"]`, ""},
		{"rbd trash ls --all k8s --format json", 0, `"name":"b"`, ""},
		{"rbd namespace ls k8s --format json", 0, `[{"name":"n"}]`, ""},
		{"rbd ls none", 2, "", "error opening pool 'none'"},
		{"rbd ls k8s --connect-timeout 3", 1, "", "unrecognised option"},
	})
}

func TestOnlyAQuorumAnswers(t *testing.T) {
	run(t, false, []step{{"ceph mon dump -f json", 0, `"[2001:db8::1]:6789/0"`, "dumped monmap"}})
	run(t, true, []step{{"ceph fsid", 1, "", "timed out"}})
}
