//go:build e2e

package e2e_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/testenv"
)

const (
	first  = "e2e-cp-1"
	worker = "e2e-general-1"
)

var addresses = map[string]string{first: "10.20.0.11", worker: "10.20.0.61"}

type cluster struct {
	*rig
	t         *testing.T
	workspace *testenv.Workspace
	kube      *kubernetes.Clientset
}

func TestRealGuestsGoFromAnImageToAClusterAndBack(t *testing.T) {
	c := newCluster(t)
	before := c.API.VMNames()
	c.stage("one apply makes a template, a control plane and a worker", func() {
		c.apply(1)
		c.connect()
	})
	c.stage("the nodes are their VMs, and are Ready", func() {
		c.expectNodes(first, worker)
		c.expectFirstBoots(first, worker)
	})
	c.stage("the second plan is empty", func() { c.workspace.ExpectEmptyPlan() })
	c.stage("a pod runs on the worker", c.runPod)
	c.stage("a cold start does not run first boot again", c.coldStartWorker)
	c.stage("scale-down removes the Node", func() {
		c.apply(0)
		c.expectNodes(first)
	})
	c.stage("destroy leaves nothing", func() {
		c.run("destroy")
		c.expect("the VMs", fmt.Sprint(c.API.VMNames()), fmt.Sprint(before))
		if left := c.guests.Running(); len(left) > 0 {
			t.Errorf("%d guests still run", len(left))
		}
	})
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{rig: startRig(t), t: t}
	c.workspace = c.Workspace(t).AddModule().CopyFiles("internal/e2e/testdata", ".")
	c.workspace.Env["TF_VAR_image_url"], c.workspace.Env["TF_VAR_image_checksum"] = c.imageURL, c.imageChecksum
	c.workspace.Run("get")
	return c
}

func (c *cluster) stage(name string, run func()) {
	c.t.Helper()
	started := time.Now()
	run()
	c.t.Logf("%s: %s", name, time.Since(started).Round(time.Second))
}

func (c *cluster) apply(workers int) {
	c.workspace.Env["TF_VAR_workers"] = strconv.Itoa(workers)
	c.run("apply")
}

// run waits for as long as the configuration's timeouts allow, and logs what each resource took.
func (c *cluster) run(command string) {
	running := c.workspace.Start(command)
	<-running.Done()
	for _, match := range completed.FindAllStringSubmatch(running.Output(), -1) {
		c.t.Log("    ", strings.ReplaceAll(match[1], `\`, ""))
	}
	for _, warning := range running.Wait().ExpectSuccess().Warnings {
		c.t.Log("    ", warning)
	}
}

var completed = regexp.MustCompile(`"@message":"module\.cluster\.(pve_k8s_\S+ \w+ complete after \w+)`)

func (c *cluster) connect() {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(c.workspace.Output("kubeconfig").String()))
	must(c.t, err)
	config.Timeout = time.Minute
	c.kube, err = kubernetes.NewForConfig(config)
	must(c.t, err)
}
