package acceptance

import (
	"fmt"
	"net/http"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

var tokenScenario = scenario{name: "token", covers: []string{"pve_ccm_token", "pve_csi_token"}, steps: func(c *target) []resource.TestStep {
	const ccm, csi = "pve_ccm_token.test", "pve_csi_token.test"
	config := func(rotation, inUse string) string {
		return c.config(`
resource "pve_pool" "test" { name = local.name }

resource "pve_ccm_token" "test" {
  cluster        = local.name
  pool           = pve_pool.test.name
  rotation       = %[1]q
  rotation_grace = "0s"
  token_in_use   = "k8s-ccm-${local.name}@pve!%[2]s"
}

resource "pve_csi_token" "test" {
  cluster  = local.name
  pool     = pve_pool.test.name
  storages = { (local.storage) = {} }
  rotation = %[1]q
}`, rotation, inUse)
	}
	login := func(s state, address string) *testenv.API {
		return c.api.As(s.text(address, "token_id") + "=" + s.text(address, "token_secret"))
	}
	may := func(api *testenv.API, privilege, path string) bool {
		var granted map[string]record
		api.Get(&granted, "/access/permissions", "path="+path)
		return granted[path][privilege] != ""
	}
	areConfined := func(s state) {
		pool, storage := "/pool/"+c.name, "/storage/"+c.env[storageVariable]
		expect.Equal(c.t, "the CCM's view of its pool", may(login(s, ccm), "VM.Audit", pool), true)
		expect.Equal(c.t, "the CCM's view of other VMs", may(login(s, ccm), "VM.Audit", "/vms"), false)
		expect.Equal(c.t, "the CSI driver's use of its storage", may(login(s, csi), "Datastore.AllocateSpace", storage), true)
		expect.Equal(c.t, "the CSI driver's use of its pool's disks", may(login(s, csi), "VM.Config.Disk", pool), true)
		expect.Equal(c.t, "the CSI driver's use of other VMs' disks", may(login(s, csi), "VM.Config.Disk", "/vms"), false)
	}
	// Proxmox shows a secret only once, so all of these come with the apply after an import.
	secret := []string{
		"token_id", "token_secret", "privilege_separation", "rotation", "token_in_use", "drift", "ca_certificate", "ca_pem",
		"url", "insecure", "region", "cluster_config", "config_yaml", "helm_values", "secret_manifest",
	}
	var first state
	return []resource.TestStep{
		c.apply(config("1", "k8s-1"), func(s state) { first = s; areConfined(s) }),
		c.update(ccm, config("2", "k8s-2"), func(s state) {
			areConfined(s)
			expect.Contains(c.t, "the answer to a token with no grace", fmt.Sprint(login(first, ccm).Try(nil, http.MethodGet, "/version")), "401")
			expect.Equal(c.t, "the CSI token's id is as before", s.text(csi, "token_id") == first.text(csi, "token_id"), false)
			must(c.t, login(first, csi).Try(nil, http.MethodGet, "/version"))
		}),
		imported(ccm, secret...),
		imported(csi, append(secret, "replication", "storages", "storage_classes", "namespace_manifest")...),
	}
}}
