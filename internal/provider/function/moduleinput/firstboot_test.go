package moduleinput_test

import "testing"

func TestWhatWouldFailAFirstBootIsRefusedUnderTheInputsName(t *testing.T) {
	t.Parallel()
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	expectRefused(t, []slip{
		{`control_plane = { count = 1, kubeadm_config = "kind: ClusterConfiguration\napiServer: {extraArgs: {v: '2'}}" }`, "control_plane.kubeadm_config", "must be a list"},
		{pool(`labels = later, kubeadm_config = "kind: JoinConfiguration\nskipPhase: []"`), "worker_pools.a.kubeadm_config", "Did you mean skipPhases?"},
		{k3s + pool(`k3s_config = "node-label: node-role.kubernetes.io/worker=true"`), "worker_pools.a.k3s_config", "may not give itself"},
		{k3s + `worker_pools = { a = { count = 2, address_block = 1, k3s_config = "kubelet-arg: [hostname-override=w]" } }`, "worker_pools.a.k3s_config", "the same hostname-override"},
		{talos + pool(`labels = { "node-role.kubernetes.io/worker" = "" }`), `worker_pools.a.labels["node-role.kubernetes.io/worker"]`, "lets a worker give itself"},
		{"ssh_keys = [\"" + key + "\"]\n" + `user_data = "#cloud-config\nusers: [{name: ops}]"`, "ssh_keys", "- default"},
		{`api_endpoint = "192.0.2.99:6443"`, "api_endpoint", "would announce 192.0.2.10"},
	})
}
