package moduleinput_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"

	"terraform-provider-pve/internal/provider"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const staticCluster = `
	name = "prod"
	distribution = "kubeadm"
	kubernetes_version = "1.34.3"
	template = "ubuntu"
	storage = "ceph-vm"
	network = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", api_vip = "192.0.2.10" }
	control_plane = { count = 1 }`

// Each of these edits can be followed by another.
const (
	k3s    = "distribution = \"k3s\"\n"
	talos  = "distribution = \"talos\"\nkubernetes_version = null\n"
	custom = "distribution = \"custom\"\nkubernetes_version = null\n"
	joined = `name_prefix = "prod-west"
		join = { name = "prod", name_prefix = "prod", distribution = "kubeadm", kubernetes_version = "1.34.3", pod_cidr = "10.42.0.0/16", service_cidr = "10.43.0.0/16", ccm = true, region = "east" }
		`
)

func network(attributes string) string {
	return `network = { bridge = "vmbr0", addressing = "static", cidr = "192.0.2.0/24", gateway = "192.0.2.1", ` + attributes + ` }`
}

func sdn(attributes string) string {
	return `network = { sdn = { name = "prod", cidr = "10.20.0.0/24", hosts = ["pve1"] }, dns = ["192.0.2.53"], ` + attributes + ` }`
}

func external(attributes string) string {
	return `external = { bridge = "vmbr1", cidr = "198.51.100.0/24", gateway = "198.51.100.1", ` + attributes + ` }`
}

func pool(attributes string) string {
	return "worker_pools = { a = { count = 1, address_block = 1, " + attributes + " } }"
}

// arguments reads HCL, in which `later` is unknown. A later text replaces an earlier one's arguments.
func arguments(t testing.TB, texts ...string) cty.Value {
	t.Helper()
	values := map[string]cty.Value{}
	for _, text := range texts {
		file, diags := hclsyntax.ParseConfig([]byte(text+"\n"), "call.tf", hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		for name, argument := range maps.All(file.Body.(*hclsyntax.Body).Attributes) {
			if values[name], diags = argument.Expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"later": cty.DynamicVal}}); diags.HasErrors() {
				t.Fatal(diags)
			}
		}
	}
	return cty.ObjectVal(values)
}

var server = providerserver.NewProtocol6(provider.New("test")())()

// call runs a function over the plugin protocol.
func call(t testing.TB, name string, inputs cty.Value) cty.Value {
	t.Helper()
	functions, err := server.GetFunctions(t.Context(), &tfprotov6.GetFunctionsRequest{})
	expect.NoError(t, err)
	typeJSON, err := json.Marshal(functions.Functions[name].Return.Type)
	expect.NoError(t, err)
	resultType, err := ctyjson.UnmarshalType(typeJSON)
	expect.NoError(t, err)
	packed, err := msgpack.Marshal(inputs, cty.DynamicPseudoType)
	expect.NoError(t, err)
	resp, err := server.CallFunction(t.Context(), &tfprotov6.CallFunctionRequest{Name: name, Arguments: []*tfprotov6.DynamicValue{{MsgPack: packed}}})
	if expect.NoError(t, err); resp.Error != nil {
		t.Fatal(resp.Error.Text)
	}
	result, err := msgpack.Unmarshal(resp.Result.MsgPack, resultType)
	expect.NoError(t, err)
	return result
}

func layOut(t testing.TB, edits ...string) cty.Value {
	t.Helper()
	return call(t, "cluster_layout", arguments(t, append([]string{staticCluster}, edits...)...))
}

// addonsOf calls cluster_addons with a layout's summary.
func addonsOf(t testing.TB, summary cty.Value, inputs string) cty.Value {
	t.Helper()
	values := arguments(t, `install_addons = true`, inputs).AsValueMap()
	values["cluster"] = summary
	return call(t, "cluster_addons", cty.ObjectVal(values))
}

// results are values as at gives them, by path.
type results map[string]string

func (want results) expectIn(t *testing.T, result cty.Value) {
	t.Helper()
	for path, value := range want {
		expect.Equal(t, path, at(t, result, path), value)
	}
}

// at returns a value within another as JSON, or "later" if any of it is unknown.
// The path has slashes between its keys, so pools//rollout is that of the control planes.
func at(t *testing.T, value cty.Value, path string) string {
	t.Helper()
	for key := range strings.SplitSeq(path, "/") {
		var diags hcl.Diagnostics
		if value, diags = hcl.Index(value, cty.StringVal(key), nil); diags.HasErrors() {
			t.Fatalf("%s: %s", path, diags)
		}
	}
	if !value.IsWhollyKnown() {
		return "later"
	}
	text, err := ctyjson.Marshal(value, value.Type())
	expect.NoError(t, err)
	return string(text)
}
