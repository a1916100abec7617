package provider

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/provider"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
)

// newest is a Terraform that knows of identities, as neither CLI does at 1.11.
const newest testenv.CLI = "newest/terraform"

const someUUID = "0b9c6a52-3d1e-4f7a-8c24-5e6f70819a2b"

// withIdentity has each one's arguments, and the identity that they give it.
var withIdentity = map[string]struct{ arguments, identity string }{
	"pve_ccm_token":    {`cluster = "prod"`, `{"user_id":"k8s-ccm-prod@pve"}`},
	"pve_ceph_client":  {"name = \"k8s\"\npool = { name = \"k8s\" }", `{"name":"k8s"}`},
	"pve_csi_token":    {"cluster = \"prod\"\nstorages = { ceph-vm = {} }", `{"user_id":"k8s-csi-prod@pve"}`},
	"pve_ha_group":     {"name = \"cp\"\nvm_ids = [302]", `{"name":"cp"}`},
	"pve_k8s_snapshot": {"name = \"before\"\nvm_ids = [301, 300]", `{"name":"before","vm_id":300}`},
	"pve_k8s_template": {"name = \"base\"\nstorage = \"ceph-vm\"\nimage = { path = \"base.img\" }", `{"name":"base"}`},
	"pve_pool":         {`name = "prod"`, `{"name":"prod"}`},
	"pve_sdn_network":  {"name = \"prod\"\ncidr = \"10.50.0.0/24\"", `{"name":"prod"}`},
	"pve_k8s_node_vm": {
		"cluster = \"prod\"\nname = \"n-1\"\nvm_id = 200\ntemplate = \"ubuntu-shared\"\nwait_for = \"running\"",
		`{"vm_id":200}`,
	},
	"pve_kubernetes_node_cleanup": {
		"node_name = \"w-1\"\nvm_id = 301\nvm_uuid = \"" + someUUID + "\"\nkubernetes = { kubeconfig = file(\"kubeconfig\") }",
		`{"node_name":"w-1","vm_id":301,"vm_uuid":"` + someUUID + `"}`,
	},
}

var withoutIdentity = map[string]string{
	"pve_k8s_cluster":  "creating it takes a running cluster over",
	"pve_k8s_secrets":  "it is imported from a file, whose path identifies nothing",
	"pve_k8s_teardown": "it exists only in the state",
	"pve_talos_gate":   "it stands for no object",
}

func TestEveryResourceHasAnIdentityWithAnExampleOrAReason(t *testing.T) {
	t.Parallel()
	for _, construct := range provider.New("test")().Resources(t.Context()) {
		var metadata resource.MetadataResponse
		construct().Metadata(t.Context(), resource.MetadataRequest{ProviderTypeName: "pve"}, &metadata)
		name := metadata.TypeName
		r, has := construct().(resource.ResourceWithIdentity)
		if _, tested := withIdentity[name]; has != tested || has == (withoutIdentity[name] != "") {
			t.Errorf("%s needs either an identity and a test of it, or a reason", name)
		}
		if !has {
			continue
		}
		example, err := os.ReadFile("../../../examples/resources/" + name + "/import-by-identity.tf")
		if err != nil {
			t.Fatal(err)
		}
		var schema resource.IdentitySchemaResponse
		r.IdentitySchema(t.Context(), resource.IdentitySchemaRequest{}, &schema)
		for key := range schema.IdentitySchema.Attributes {
			if !strings.Contains(string(example), " "+key+" ") {
				t.Errorf("the example of %s lacks %s", name, key)
			}
		}
	}
}

func TestAnOldStateGainsIdentitiesByWhichEverythingIsImported(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithSSH())
	for _, id := range []int{300, 301, 302} {
		sim.API.Clone(9001, id, fmt.Sprint("vm", id), "full=1")
		sim.API.Power(id, "start")
	}
	var config, imports string
	want := map[string]string{}
	for name, r := range withIdentity {
		config += fmt.Sprintf("resource %q \"one\" {\n%s\n}\n", name, r.arguments)
		imports += fmt.Sprintf("import {\nto = %s.one\nidentity = %s\n}\n", name, r.identity)
		want[name] = r.identity
	}

	old := identityWorkspace(t, sim).Write(config)
	old.Apply()
	expectIdentities(t, old, nil)
	old.Using(newest).Apply("-refresh-only")
	expectIdentities(t, old, want)

	vms := sim.API.VMNames()
	ws := identityWorkspace(t, sim).Using(newest).Write(config + imports)
	ws.Apply()
	expectIdentities(t, ws, want)
	for address, attribute := range map[string]string{"pve_k8s_node_vm.one": "uuid", "pve_k8s_snapshot.one": "id", "pve_ceph_client.one": "key"} {
		if got := ws.Resource(address).Get(attribute); got.IsNull() || got.String() != old.Resource(address).Get(attribute).String() {
			t.Errorf("%s was imported with another %s", address, attribute)
		}
	}
	if now := sim.API.VMNames(); !slices.Equal(now, vms) {
		t.Errorf("the VMs were %v, and are %v", vms, now)
	}

	ws.Write(strings.Replace(config, "[301, 300]", "[301]", 1)).Apply()
	want["pve_k8s_snapshot"] = `{"name":"before","vm_id":301}`
	expectIdentities(t, ws, want)
	ws.Using(testenv.Tofu).ExpectEmptyPlan()
}

func TestAnIdentityFollowsARemovalAnUnrefreshedUpdateAndAReplacement(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	const pool = "resource \"pve_pool\" \"one\" {\nname = %q\ncomment = %q\n}\n"
	ws := reattach.Provider(t, sim.Workspace(t)).Writef(pool, "prod", "first")
	ws.Apply()
	sim.API.Do(http.MethodDelete, "/pools", "poolid=prod")
	ws.Apply()

	ws.Using(newest).Writef(pool, "prod", "second").Apply("-refresh=false")
	expectIdentities(t, ws, map[string]string{"pve_pool": `{"name":"prod"}`})
	ws.Writef(pool, "test", "second").Apply()
	expectIdentities(t, ws, map[string]string{"pve_pool": `{"name":"test"}`})

	reattach.Provider(t, sim.Workspace(t)).Using(newest).Writef(pool+"import {\nto = pve_pool.one\nidentity = { name = \"no pool\" }\n}", "test", "second").
		Try("plan").ExpectError("Invalid import id", "no pool")
}

func identityWorkspace(t *testing.T, sim *testenv.Sim) *testenv.Workspace {
	ws := reattach.Provider(t, sim.Workspace(t))
	ws.WriteFile("base.img", string(testenv.QCOW2(3)))
	// A cleanup that knows its VM dials Kubernetes only to be destroyed.
	ws.WriteFile("kubeconfig", fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
"clusters": [{"name": "c", "cluster": {"server": %q}}], "users": [{"name": "c", "user": {"token": "unused"}}]}`, sim.URL()))
	return ws
}

// expectIdentities compares those in the state, by the resource's type.
func expectIdentities(t *testing.T, ws *testenv.Workspace, want map[string]string) {
	t.Helper()
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct{ Identity json.RawMessage }
		}
	}
	if err := json.Unmarshal([]byte(ws.ReadFile("terraform.tfstate")), &state); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, r := range state.Resources {
		if identity := r.Instances[0].Identity; identity != nil {
			got[r.Type] = strings.Join(strings.Fields(string(identity)), "")
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("the state has the identities\n%v, want\n%v", got, want)
	}
}
