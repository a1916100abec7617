package moduleinput_test

import (
	"regexp"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
)

func problemsOf(t *testing.T, edits ...string) string {
	t.Helper()
	return layOut(t, edits...).GetAttr("problems").AsString()
}

func TestAnAnchorCollisionNamesBothNodesAndAWayOutThatWorks(t *testing.T) {
	t.Parallel()
	// These two names hash to one address of the default /20.
	cluster := `worker_pools = { p5390 = { count = 1, address_block = 1 } }` + "\n" + network(external(`api_vip = "198.51.100.10"`))
	refusal := problemsOf(t, cluster)
	expect.Contains(t, "the refusal", refusal, "prod-cp-1 and prod-p5390-1")
	wayOut := regexp.MustCompile(`node_overrides = .*? } }`).FindString(refusal)
	expect.Equal(t, "the problems after "+wayOut, problemsOf(t, cluster, strings.Replace(wayOut, "NODE", "prod-p5390-1", 1)), "")
}

func TestAllThatWouldFailAFirstBootIsRefusedAtOnceAndPassesWhenMended(t *testing.T) {
	t.Parallel()
	kubeadm := func(version, userData, taint, arguments string) string {
		return problemsOf(t, `kubernetes_version = "`+version+`"`, `user_data = "#cloud-config\n`+userData+`"`, pool(`taints = ["`+taint+`"]`),
			`control_plane = { count = 1, kubeadm_config = "kind: ClusterConfiguration\napiServer: {extraArgs: `+arguments+`}" }`)
	}
	expect.Contains(t, "kubeadm's problems", kubeadm("1.29.3", "packages: [jq", "gpu", "{v: '2'}"), "kubernetes_version: ", "1.31 or later",
		"user_data: ", "YAML is not valid", "worker_pools.a.taints[0]: ", "control_plane.kubeadm_config: ", "extraArgs must be a list")
	expect.Equal(t, "those that are left", kubeadm("1.34.3", "packages: [jq]", "gpu:NoSchedule", "[{name: v, value: '2'}]"), "")

	k3s := func(label string) string {
		return problemsOf(t, `distribution = "k3s"`, pool(`k3s_config = "node-label: [`+label+`]"`))
	}
	expect.Contains(t, "k3s's problems", k3s("node-role.kubernetes.io/worker=true"), "worker_pools.a.k3s_config: ", "may not give itself")
	expect.Equal(t, "those that are left", k3s("node.kubernetes.io/worker=true"), "")
}
