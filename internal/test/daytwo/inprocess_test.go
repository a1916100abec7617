package daytwo

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/guestreport"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/test/inprocess"
	nodestate "terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// directRuns plans and applies node VMs in process. It is to a list of specs what a workspace is to its configuration.
type directRuns struct {
	*nodestate.State
	wanted  []spec.Node
	started sync.WaitGroup
}

func (w *world) newDirectRuns() *directRuns {
	d := &directRuns{State: nodestate.NewState(w.t, w.Sim)}
	d.Drain = drain.Policy{Timeout: drain.DefaultTimeout, DeleteEmptyDirData: true}
	w.t.Cleanup(d.started.Wait)
	return d
}

// connect gives the runs in process their way to Kubernetes.
func (w *world) connect(kubeconfig string) {
	w.t.Helper()
	client, err := kube.New(kube.Access{Kubeconfig: kubeconfig})
	expect.NoError(w.t, err)
	w.direct.Kubernetes = client
}

func (e *stackedEtcd) access() etcd.Access {
	return etcd.Access{CACertificate: e.CAFile, ClientCertificate: e.CertificateFile, ClientKey: e.KeyFile, Endpoints: e.urls()}
}

func (d *directRuns) Want(groups ...[]spec.Node) *directRuns {
	d.wanted = slices.Concat(groups...)
	return d
}

// Target is -target for the next run.
func (d *directRuns) Target(names ...string) *directRuns {
	d.Targets = names
	return d
}

// Replace is -replace for the next run.
func (d *directRuns) Replace(names ...string) *directRuns {
	d.Replacements = names
	return d
}

func (d *directRuns) Plan() *inprocess.Result { return d.State.Plan(d.wanted...) }

func (d *directRuns) ExpectEmptyPlan() *inprocess.Result { return d.State.ExpectEmptyPlan(d.wanted...) }

func (d *directRuns) TryApply() *inprocess.Result { return d.State.TryApply(d.wanted...) }

func (d *directRuns) Apply() *inprocess.Result { return d.State.Apply(d.wanted...) }

func (d *directRuns) TryDestroy() *inprocess.Result { return d.State.TryApply() }

// StartApply applies in the background.
func (d *directRuns) StartApply() <-chan *inprocess.Result {
	result := make(chan *inprocess.Result, 1)
	d.started.Go(func() { result <- d.TryApply() })
	return result
}

// TryApplyWithin limits each create and update.
func (d *directRuns) TryApplyWithin(limit time.Duration) *inprocess.Result {
	d.Timeout = limit
	defer func() { d.Timeout = 0 }()
	return d.TryApply()
}

// raiseLimitUntil is testenv.RaiseLimitUntil in process. The run has got far enough once its errors hold all the phrases.
func raiseLimitUntil(run func(limit time.Duration) *inprocess.Result, phrases ...string) *inprocess.Result {
	for limit := 4 * time.Second; ; limit *= 2 {
		result := run(limit)
		said := strings.Join(result.Errors, "\n")
		missing := where(phrases, func(phrase string) bool { return !strings.Contains(said, phrase) })
		if len(result.Errors) == 0 || len(missing) == 0 || limit > 2*time.Minute {
			return result
		}
	}
}

// ExpectTimeout raises the limit until an apply fails with the phrases.
func (d *directRuns) ExpectTimeout(phrases ...string) *inprocess.Result {
	return raiseLimitUntil(d.TryApplyWithin, phrases...).ExpectError(phrases...)
}

// setting is one attribute of a node's configuration.
type setting func(*spec.Node)

// specs is count nodes named LABEL-0 and up, with the defaults of nodes.
func specs(label string, count int, settings ...setting) []spec.Node {
	list := nodestate.Copies(nodestate.Worker(""), label, count)
	for i := range list {
		list[i].WaitFor = spec.WaitNode
		for _, set := range settings {
			set(&list[i])
		}
	}
	return list
}

func workerSpecs(count int, settings ...setting) []spec.Node { return specs("w", count, settings...) }

func planeSpecs(count int, settings ...setting) []spec.Node {
	return specs("cp", count, append(settings, asControlPlane)...)
}

func asControlPlane(n *spec.Node) { n.Role = mark.ControlPlane }

func moreMemory(n *spec.Node) { n.MemoryMiB = 4096 }

func mayReboot(n *spec.Node) { n.Rollout = spec.Rollout{Reboot: true, MaxUnavailable: 1} }

func mayRebuild(n *spec.Node) { n.Rollout = spec.Rollout{Rebuild: true, MaxUnavailable: 1} }

func stopped(n *spec.Node) { n.Started = false }

func inPool(n *spec.Node) { n.Pool = "k8s" }

func onHosts(hosts ...string) setting { return func(n *spec.Node) { n.Hosts = hosts } }

func fromTemplate(name string) setting { return func(n *spec.Node) { n.Template = name } }

func waitsFor(what spec.WaitFor) setting { return func(n *spec.Node) { n.WaitFor = what } }

// only gives a setting to one node of a group.
func only(name string, set setting) setting {
	return func(n *spec.Node) {
		if n.Name == name {
			set(n)
		}
	}
}

// staticAddress gives node 0 the address 192.0.2.21, and counts up.
func staticAddress(n *spec.Node) {
	n.Networks = []spec.Network{{Bridge: "vmbr0", Address: fmt.Sprintf("192.0.2.%d/24", 21+n.Name[len(n.Name)-1]-'0')}}
}

func runs(command string) setting {
	return func(n *spec.Node) {
		n.CloudInit.UserData = spec.Document{Attribute: "cloud_init.user_data", Text: "#cloud-config\nruncmd: [" + command + "]\n"}
	}
}

// installs is what the cluster module gives a node: the revision follows the version.
func installs(version string) setting {
	return func(n *spec.Node) {
		runs(version)(n)
		n.CloudInit.UserData.Attribute, n.CloudInit.Revision = "cloud_init.user_data_wo", version
		n.Bootstrap = spec.Bootstrap{Distribution: "kubeadm", Version: version}
	}
}

// installsAndReports has user data that names the program with which a guest reports a failure.
func installsAndReports(version string) setting {
	return func(n *spec.Node) {
		installs(version)(n)
		n.CloudInit.UserData.Text = "#cloud-config\nruncmd: [" + guestreport.Directory + "report.py, " + version + "]\n"
	}
}
