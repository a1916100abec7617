package node_test

import (
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func withOptions(options map[string]string) testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) { w.Options = options })
}

func tagged(tags ...string) edit { return func(n *spec.Node) { n.Tags = append([]string{}, tags...) } }

func TestIDsAndMACsFollowTheDatacenter(t *testing.T) {
	sim, s := start(t, withOptions(map[string]string{"next-id": "lower=20000,upper=20003", "mac_prefix": "02:AB:CD:E"}))
	two := secondNIC(spec.Network{Bridge: "vmbr0"})
	s.Apply(named("a", two), named("b", two), named("bare", from("ubuntu-bare"), noWait))
	for _, name := range []string{"a", "b", "bare"} {
		vm := sim.API.VMNamed(name)
		if vm.ID < 20000 || vm.ID > 20002 {
			t.Errorf("%s has the id %d", name, vm.ID)
		}
		for key, value := range vm.Config {
			if strings.HasPrefix(key, "net") {
				expect.Contains(t, name+"'s "+key, value, "virtio=02:AB:CD:E")
			}
		}
	}
}

func TestTagsSettleUnderEachTagStyle(t *testing.T) {
	t.Parallel()
	for style, want := range map[string]string{"shape=full": "api;k8s;prod", "case-sensitive=1": "Prod;api;k8s", "ordering=config": "k8s;prod;api"} {
		t.Run(style, func(t *testing.T) {
			sim, s := start(t, withOptions(map[string]string{"tag-style": style}))
			s.Apply(single(vm120, tagged("k8s", "Prod")))
			sim.API.Configure(120, "tags=k8s;Prod")
			s.ExpectEmptyPlan(single(vm120, tagged("k8s", "Prod")))
			n := single(vm120, tagged("k8s", "Prod", "api"))
			s.Apply(n)
			expect.Equal(t, "the tags", sim.API.VM(120).Config["tags"], want)
			s.ExpectEmptyPlan(n)
		})
	}
}

func TestThePlanRefusesTagsThatTheDatacenterGuards(t *testing.T) {
	sim, s := start(t, withOptions(map[string]string{"registered-tags": "backup", "user-tag-access": "user-allow=list,user-allow-list=k8s;Prod", "tag-style": "case-sensitive=1"}),
		testenv.WithToken("user", testenv.Grant{Path: "/", Role: "PVEAuditor"}, testenv.Grant{Path: "/vms", Role: "PVEVMAdmin"},
			testenv.Grant{Path: "/storage", Role: "PVEDatastoreAdmin"}, testenv.Grant{Path: "/sdn", Role: "PVESDNUser"}))
	s.Plan(single(tagged("backup", "other"))).ExpectSuccess()
	s.Token = sim.TokenOf("user")
	s.Plan(single(tagged("backup"))).ExpectError("may not set the tag backup", "Sys.Modify")
	s.Plan(single(tagged("other"))).ExpectError("may not set the tag other", "Prod, k8s")

	sim.API.Configure(9001, "tags=backup")
	s.Plan(single(tagged("Prod"))).ExpectError("may not remove the tag backup", "Add it to tags")
	s.Apply(single(vm120, tagged("Prod", "backup")))
	expect.Equal(t, "the tags", sim.API.VM(120).Config["tags"], "Prod;backup")
	s.Plan(single(vm120, tagged("Prod", "backup", "other"))).ExpectError("may not set the tag other")
	s.Plan(single(vm120)).ExpectError("may not remove the tag backup")
}
