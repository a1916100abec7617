//go:build e2e

package e2e_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/test/testenv"
)

const (
	cp1, cp2, cp3    = "e2e-cp-1", "e2e-cp-2", "e2e-cp-3"
	worker1, worker2 = "e2e-general-1", "e2e-general-2"

	virtualIP          = "10.20.0.10"
	kubernetesPackages = "http://mirror.test"
	// The mirror has these two versions. Its folder "broken" has the newer one with a kubelet that does not start.
	olderVersion, newerVersion = "1.33.4", "1.34.3"
)

// cluster is one call of the module, on a rig of its own.
type cluster struct {
	*rig
	variables
	t         *testing.T
	workspace *testenv.Workspace
	running   *testenv.Running // the latest apply
	kube      *kubernetes.Clientset
	vmsBefore []string
}

// variables are those of testdata/main.tf.
type variables struct {
	Image struct {
		URL      string   `json:"url"`
		Checksum string   `json:"checksum"`
		Prepare  *prepare `json:"prepare,omitempty"`
	} `json:"image"`
	Network           network                   `json:"network"`
	APIEndpoint       string                    `json:"api_endpoint,omitempty"`
	ControlPlanes     int                       `json:"control_planes"`
	Workers           int                       `json:"workers"`
	Generation        int                       `json:"generation"`
	PackageRepository string                    `json:"package_repository"`
	Version           string                    `json:"kubernetes_version"`
	WorkerVersion     string                    `json:"worker_version,omitempty"`
	Rebuild           bool                      `json:"rebuild"`
	SSHKeys           []string                  `json:"ssh_keys,omitempty"`
	Labels            map[string]string         `json:"labels,omitempty"`
	Proxy             map[string]any            `json:"proxy,omitempty"`
	Registries        map[string]map[string]any `json:"registries,omitempty"`
	OIDC              map[string]string         `json:"oidc,omitempty"`
}

type prepare struct {
	UserData string   `json:"user_data"`
	Address  string   `json:"address"`
	Gateway  string   `json:"gateway"`
	DNS      []string `json:"dns"`
}

type network struct {
	APIVIP     string    `json:"api_vip,omitempty"`
	Addressing string    `json:"addressing,omitempty"`
	CIDR       string    `json:"cidr,omitempty"`
	Gateway    string    `json:"gateway,omitempty"`
	DNS        []string  `json:"dns,omitempty"`
	NTP        []string  `json:"ntp,omitempty"`
	IPv6       *struct{} `json:"ipv6,omitempty"`
}

func newCluster(t *testing.T, controlPlanes, workers int) *cluster {
	c := &cluster{rig: startRig(t), t: t}
	c.variables = variables{ControlPlanes: controlPlanes, Workers: workers, Generation: 1, PackageRepository: kubernetesPackages, Version: newerVersion, Rebuild: true}
	c.Image.URL, c.Image.Checksum = c.mirror.imageURL, c.mirror.imageChecksum
	c.vmsBefore = c.API.VMNames()
	c.workspace = c.Workspace(t).AddModule().CopyFiles("internal/test/e2e/testdata", ".")
	c.workspace.Run("get")
	return c
}

// shareAPIAddress gives the control planes one address: kube-vip's where there is one, and otherwise haproxy's.
func (c *cluster) shareAPIAddress() {
	if kubeVIP != "" {
		c.Network.APIVIP = virtualIP
		return
	}
	c.APIEndpoint = gateway
	c.lan.startLoadBalancer()
}

// stage runs one step and logs its time. The test ends at the first that fails, with its guests' logs.
func (c *cluster) stage(name string, run func()) {
	c.t.Helper()
	started := time.Now()
	run()
	c.t.Logf("%s: %s", name, time.Since(started).Round(time.Second))
	if c.t.Failed() {
		c.t.FailNow()
	}
}

func (c *cluster) apply() { c.applyWhile(func() {}) }

// applyWhile runs trouble beside an apply that must succeed all the same.
func (c *cluster) applyWhile(trouble func()) {
	c.running = c.start("apply")
	trouble()
	c.finish(c.running).ExpectSuccess()
	c.connect()
}

func (c *cluster) destroy() {
	c.finish(c.start("destroy")).ExpectSuccess()
	c.expect("the VMs", strings.Join(c.API.VMNames(), " "), strings.Join(c.vmsBefore, " "))
	c.expect("the running guests", strings.Join(c.guests.names(), " "), "")
}

func (c *cluster) start(command string) *testenv.Running {
	c.workspace.WriteFile("terraform.tfvars.json", asJSON(c.t, c.variables))
	return c.workspace.Start(command)
}

var completed = regexp.MustCompile(`"@message":"module\.cluster\.(pve_k8s_(?:node_vm|cluster|template)\S+ \w+ complete after \w+)`)

// finish waits for as long as the module's timeouts allow, and logs what each node took.
func (c *cluster) finish(running *testenv.Running) *testenv.Result {
	<-running.Done()
	for _, match := range completed.FindAllStringSubmatch(running.Output(), -1) {
		c.t.Log("    ", strings.ReplaceAll(match[1], `\`, ""))
	}
	result := running.Wait()
	var warnings []string
	for _, warning := range result.Warnings {
		warnings = append(warnings, warning.Summary)
	}
	if slices.Sort(warnings); len(warnings) > 0 {
		c.t.Log("     warnings:", strings.Join(slices.Compact(warnings), "; "))
	}
	return result
}

func (c *cluster) connect() {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(c.workspace.Output("kubeconfig").String()))
	must(c.t, err)
	config.Timeout, config.QPS = time.Minute, -1
	c.kube, err = kubernetes.NewForConfig(config)
	must(c.t, err)
}

func (c *cluster) shell(name, script string) string {
	c.t.Helper()
	return c.guests.shell(c.t, name, script)
}

func (c *cluster) expect(what, got, want string) {
	c.t.Helper()
	if got != want {
		c.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}
