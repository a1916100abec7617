package provider

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestTheModuleGivesTalosNodesTheirExternalNetwork(t *testing.T) {
	t.Parallel()
	ws := reattach.Provider(t, testenv.Start(t).Workspace(t)).AddModule().Write(`
module "cluster" {
  source         = "./modules/cluster"
  name           = "prod"
  distribution   = "talos"
  template       = "ubuntu-shared"
  storage        = "ceph-vm"
  install_addons = false
  network = {
    bridge   = "vmbr0", addressing = "static", cidr = "10.20.0.0/24", gateway = "10.20.0.1", dns = ["10.20.0.1"]
    external = { bridge = "vmbr0", vlan = 40, cidr = "10.40.0.0/24", gateway = "10.40.0.1", api_vip = "10.40.0.10" }
  }
  control_plane    = { count = 1 }
  talos            = { control_plane_config = "machine: {type: controlplane}", worker_config = "machine: {type: worker}" }
  talos_kubeconfig = terraform_data.kubeconfig.output
}
resource "terraform_data" "kubeconfig" { input = "later" }`)
	ws.Run("get")
	expect.Contains(t, "the plan", ws.Plan().JSON(), "address: 169.254.35.255/32", `name: 10.40.0.10\nlink: eth1`, "gateway='10.40.0.1' vip='10.40.0.10'", "endpoint: https://10.40.0.10:6443")

	ws.Write(strings.Replace(ws.ReadFile("main.tf"), "count = 1", `count = 1, kubeadm_config = "kind: KubeletConfiguration"`, 1))
	ws.Try("plan").ExpectError("Talos has no use for", "kubeadm_config")
}
