package acceptance

import (
	"fmt"
	"strings"

	"terraform-provider-pve/internal/test/testenv"
)

// literal is text as an HCL string.
func literal(text string) string {
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(fmt.Sprintf("%q", text))
}

// config is a whole configuration. Its body has the target's settings as locals.
func (c *target) config(body string, args ...any) string {
	source := "path"
	if strings.Contains(c.env[imageVariable], "://") {
		source = "url"
	}
	return testenv.RequiredProviders + fmt.Sprintf(`
locals {
  name    = %q
  image   = { %s = %s }
  storage = %s
  bridge  = %s
  vm_ids  = { from = %d, to = %d }
}
`, c.name, source, literal(c.env[imageVariable]), literal(c.env[storageVariable]), literal(c.env[bridgeVariable]), c.ids.first, c.ids.last) +
		fmt.Sprintf(body, args...)
}

// ownTemplate stands in for any template of the user's, whose VMs might join a cluster that is in use.
const ownTemplate = `
resource "pve_k8s_template" "test" {
  name        = local.name
  image       = local.image
  storage     = local.storage
  bridge      = local.bridge
  vm_id_range = local.vm_ids
}
`

// vms is that many small VMs that run no Kubernetes, with lines as further arguments.
func vms(count int, lines ...string) string {
	return ownTemplate + fmt.Sprintf(`
resource "pve_k8s_node_vm" "test" {
  count       = %d
  cluster     = local.name
  name        = "${local.name}-${count.index}"
  template    = pve_k8s_template.test.ref
  vm_id_range = local.vm_ids
  cores       = 1
  memory_mib  = 1024
  wait_for    = "running"
  %s
}
`, count, strings.Join(lines, "\n  "))
}
