package resource

import "testing"

// One run serves all, since the CLI validates every block before it gives up.
func TestMalformedArgumentsSayWhatToChange(t *testing.T) {
	_, ws := start(t)
	const three = "name = \"cp\"\nvm_ids = [101, 102, 103]"
	config := block("pve_pool", "spaced", `name = "my pool"`) +
		block("pve_ha_group", "spaced", `name = "my group"`, "vm_ids = [7, null]") +
		block("pve_ha_group", "both", three, "anti_affinity = true", "priorities = { pve1 = 2 }") +
		block("pve_ha_group", "outside", three, `hosts = ["pve2"]`, "priorities = { pve1 = 2 }") +
		block("pve_ha_group", "fraction", three, "priorities = { pve1 = 1.5 }") +
		sdnNetwork("k8s-prod", "10.1.0.0/24") + sdnNetwork("ninechars", "10.1.0.5/24") + sdnNetwork("v6", "fd00::/64") + sdnNetwork("vmbr9", "10.8.0.0/24") +
		cephClient("admin", "admin", `name = "p", min_size = 1`) + cephClient("daemon", "bootstrap-osd", `name = "p, allow *"`) +
		cephClient("prefixed", "client.k8s", `name = "--help"`) + cephClient("shell", "a;$(id)", `name = "p"`) +
		block("pve_ccm_token", "b", `cluster = "a'; b: $(c)"`) +
		token("ccm", `pool = "../vms"`, `user_id = "a@pve,root@pam"`, `role_id = "pveCCM"`, `url = "http://pve1"`, `expires_at = "soon"`,
			`rotation_grace = "1d"`, `ca_certificate = "no\nPEM"`, `extra_privileges = ["VM.Audit,Sys.Modify"]`) +
		token("csi", `storages = { "a\nb: c" = {}, a_b = {}, a-b = { fstype = "zfs" } }`)

	result := ws.Write(config).Try("plan")
	for kind, errors := range map[string][][]string{
		"pve_pool": {{"name", "letters, digits"}},
		"pve_ha_group": {
			{"name", "a letter"}, {"vm_ids", "between 100"}, {"vm_ids", "null"}, {"priorities", "Remove one of the two"},
			{"pve1 has a priority but is not allowed"}, {"Invalid priority", "whole number"},
		},
		"pve_sdn_network": {{"vmbr9", "own bridges"}, {"k8s-prod", "no hyphen"}, {"ninechars", "2 to 8"}, {`Write "10.1.0.0/24"`}, {"IPv4"}},
		"pve_ceph_client": {
			{`"admin"`, "administrator"}, {"pool.min_size = 1"}, {`"bootstrap-osd"`, "daemons"}, {`pool.name cannot be "p, allow *"`},
			{"leave out the prefix"}, {`cannot be "--help"`}, {`cannot be "a;$(id)"`},
		},
		"pve_ccm_token": {
			{"cluster must be"}, {"pool must be"}, {"user_id must be"}, {"begin with PVE"}, {"https://"}, {"a time such as"},
			{"a duration such as"}, {"PEM text"}, {"one privilege"},
		},
		"pve_csi_token": {{"a storage's name"}, {"fstype"}, {"Two StorageClasses"}},
	} {
		for _, phrases := range errors {
			result.ExpectError(append(phrases, kind+".")...)
		}
	}
}
