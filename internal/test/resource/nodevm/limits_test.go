package nodevm_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/saved"
)

func TestInputPastALimitIsRefusedAtPlanWithTheLimitAndAWayOut(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	ws := sim.Workspace(t)
	ws.WriteFile("keys", strings.Repeat("# a comment\n", 11_000))
	ws.WriteFile("large", "#!/bin/sh\n"+strings.Repeat("#", 1<<20))
	ws.WriteFile("aliases", saved.Aliases(17))
	const cluster, sources = `cluster_cidrs = ["192.0.2.0/24"]`, `[for i in range(%d) : cidrhost("2001:db8::/64", i)]`
	expectRefusals(t, sim, ws, []badInput{
		{`networks = [for i in range(33) : {}]`, []string{"networks has 33", "at most 32", "VLANs"}},
		{`data_disks = { for i in range(15) : "d${i}" => { size_gib = 1 } }`, []string{"data_disks has 15", "at most 14", "persistent volumes"}},
		{fmt.Sprintf(`firewall = { cluster_cidrs = `+sources+` }`, 257), []string{"firewall.cluster_cidrs has 257", "at most 256", "wider CIDRs"}},
		{`firewall = { ` + cluster + `, rules = { for i in range(257) : "r${i}" => { port = i + 1 } } }`, []string{"firewall.rules has 257", "at most 256", "ranges"}},
		{fmt.Sprintf(`firewall = { `+cluster+`, presets = { http = `+sources+`, https = `+sources+` } }`, 130, 130), []string{"firewall", "may have 256", "wider CIDRs"}},
		{`cloud_init = { ssh_keys = [file("keys"), file("keys")] }`, []string{"cloud_init.ssh_keys", "256 KiB", "Give fewer"}},
		{`cloud_init = { user_data = base64gzip(file("large")) }`, []string{"cloud_init.user_data", "1 MiB", "in the template"}},
		{`cloud_init = { vendor_data = "#cloud-config\n${file("aliases")}" }`, []string{"cloud_init.vendor_data", "16 MiB", "fewer aliases"}},
		{`cloud_init = { network_data = "version: 2\n${file("aliases")}" }`, []string{"cloud_init.network_data", "16 MiB", "fewer aliases"}},
	})
}
