package compatibility

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

const workspaceState = "terraform.tfstate"

// cluster is a Proxmox and a Kubernetes to which a release's configuration has been applied.
type cluster struct {
	*testenv.Workspace
	t   *testing.T
	sim *testenv.Sim
}

func applyToNewCluster(t *testing.T, config string) *cluster {
	t.Helper()
	kube, sim := kubeenv.Start(t), testenv.Start(t, testenv.WithSSH(), testenv.WithTimeScale(0.01))
	kube.Boot("metal-1")
	c := &cluster{Workspace: sim.Workspace(t), t: t, sim: sim}
	kubeconfig, err := os.ReadFile(kube.KubeconfigFile())
	must(t, err)
	c.WriteFile("kubeconfig", string(kubeconfig))
	c.WriteFile("image.qcow2", string(testenv.QCOW2(3)))
	c.Write(config).Apply()
	return c
}

// drawn lists the attributes whose values Proxmox, Ceph or Kubernetes make up anew in each cluster,
// and those that hold one in base64.
var drawn = map[string][]string{
	"pve_k8s_node_vm": {"uuid"},
	"pve_ccm_token":   {"token_secret", "secret_manifest"},
	"pve_csi_token":   {"token_secret", "secret_manifest"},
	"pve_ceph_client": {"key"},
	"pve_k8s_cluster": {"kubeconfig"},
}

// drawnPID is the process id of a node's VM, in its private state.
var drawnPID = regexp.MustCompile(`"pid":\d+`)

// transplant returns a released state with this cluster's drawn values, wherever they occur.
func (c *cluster) transplant(state string) string {
	c.t.Helper()
	quoted := func(value testenv.Value) string {
		text, err := json.Marshal(value.String())
		must(c.t, err)
		return strings.Trim(string(text), `"`)
	}
	var pairs []string
	released, today := parseState(c.t, state), parseState(c.t, c.ReadFile(workspaceState))
	for address, stored := range released {
		var attributes testenv.Value
		must(c.t, json.Unmarshal(stored.Attributes, &attributes))
		for _, name := range drawn[stored.Type] {
			pairs = append(pairs, quoted(attributes.Get(name)), quoted(c.Resource(address).Get(name)))
		}
		if pid := drawnPID.Find(privateState(c.t, stored)["record"]); pid != nil {
			pairs = append(pairs, string(pid), string(drawnPID.Find(privateState(c.t, today[address])["record"])))
		}
	}
	replacer := strings.NewReplacer(pairs...)
	var encoded []string
	for _, stored := range released {
		private := privateState(c.t, stored)
		for key, value := range private {
			private[key] = []byte(replacer.Replace(string(value)))
		}
		if text, err := json.Marshal(private); len(private) > 0 {
			must(c.t, err)
			encoded = append(encoded, base64.StdEncoding.EncodeToString(stored.Private), base64.StdEncoding.EncodeToString(text))
		}
	}
	return strings.NewReplacer(append(pairs, encoded...)...).Replace(state)
}

func privateState(t *testing.T, stored instance) (keys map[string][]byte) {
	t.Helper()
	if len(stored.Private) > 0 {
		must(t, json.Unmarshal(stored.Private, &keys))
	}
	return keys
}

// The first apply only makes the VMs, users and rules. The release's own marks and state then take the
// place of today's, so the provider must know its things by those alone, as after an upgrade.
func TestAReleasesStateAndMarksKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, r release) {
		var released marks
		r.decode(t, marksFile, &released)
		c := applyToNewCluster(t, r.read(t, configFile))
		state := c.transplant(r.read(t, stateFile))
		c.restore(released)
		c.WriteFile(workspaceState, state)

		c.ExpectEmptyPlan()
		c.Apply("-refresh-only")
		refreshed := parseState(t, c.ReadFile(workspaceState))
		for address, stored := range parseState(t, state) {
			now := refreshed[address]
			wantKept(t, address, decodeJSON(t, stored.Attributes), decodeJSON(t, now.Attributes))
			for key, value := range privateState(t, stored) {
				wantKept(t, address+" private "+key, decodeJSON(t, value), decodeJSON(t, privateState(t, now)[key]))
			}
		}

		c.Destroy()
		if left := c.marks(); len(left) > 0 {
			t.Errorf("the destroy did not take these for its own: %v", slices.Sorted(maps.Keys(left)))
		}
	})
}
