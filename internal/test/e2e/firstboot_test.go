//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/pvesim/namespaces"
)

const bootstrapLog = "var/log/cloud-init-output.log"

func TestAFailedBootstrapIsReportedAndAFailedInitIsTriedAgain(t *testing.T) {
	c := newCluster(t, 1, 0)
	c.APIEndpoint = gateway

	c.stage("a wrong mirror fails the apply with the guest's cause", func() {
		c.PackageRepository = "http://mirror.test/misspelt/"
		result := c.finish(c.start("apply"))
		vm := c.API.VMNamed(cp1)
		result.ExpectError("The bootstrap of "+cp1+" failed", fmt.Sprintf("VM %d on %s", vm.ID, vm.Host),
			"Cannot download http://mirror.test/misspelt/core:/stable:/v1.34/deb/Release.key", "404", "cloud-init-output.log ends")
		gaveUp, err := os.Stat(c.written(cp1, "var/lib/pve-k8s/failed"))
		must(t, err)
		t.Logf("     the apply ended %s after the guest gave up, with:\n%s", time.Since(gaveUp.ModTime()).Round(time.Second), result.Errors[0].Detail)
	})
	c.stage("the next apply outlasts an init that finds no load balancer", func() {
		c.PackageRepository = kubernetesPackages
		c.applyWhile(func() {
			c.awaitWritten(cp1, bootstrapLog, "attempt 1 of 3 failed")
			c.lan.startLoadBalancer()
		})
		c.expectBootstrapsEnded(cp1)
		c.expectNodes(cp1)
		c.expectEtcdMembers(cp1)
	})
	c.stage("destroy leaves nothing", c.destroy)
}

func TestNodesOutlastALateImageAPowerCutInAptAndANewLease(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.Network.APIVIP = virtualIP

	c.stage("kube-vip's image is 75 s late, and the worker loses power while dpkg unpacks", func() {
		c.mirror.makeLate("kube-vip", 75*time.Second)
		c.applyWhile(func() {
			c.awaitWritten(worker1, "var/log/dpkg.log", "status half-installed kubelet")
			c.cutPower(worker1)
		})
		c.expectBootstrapsEnded(cp1, worker1)
		c.expectNodes(cp1, worker1)
		c.expect("failed inits", c.shell(cp1, "grep 'of 3 failed' /"+bootstrapLog+" || true"), "")
		c.expect("repeated installations", c.shell(worker1, "grep -c 'installation was interrupted' /"+bootstrapLog), "1")
		c.expect("dpkg's complaints", c.shell(worker1, "dpkg --audit"), "")
	})
	c.stage("the worker's Node follows it to a new DHCP lease", func() {
		const moved = "10.20.0.150"
		c.deployWeb()
		c.lan.reserve(c.guests.running()[worker1].NICs[0].MAC, moved)
		eventually(t, "the Node's address to change", func() error {
			node, err := c.kube.CoreV1().Nodes().Get(t.Context(), worker1, metav1.GetOptions{})
			if err == nil && internalIP(node) != moved {
				err = fmt.Errorf("it is %s", internalIP(node))
			}
			return err
		})
		c.expectNodes(cp1, worker1)
		c.expectTraffic()
		c.expect("what a pod there logs", c.runPod(worker1, "echo reached"), "reached\n")
	})
	c.stage("the API's address is back after a boot that renames the NIC", func() {
		// Where this happens for real, cloud-init fails to give the NIC its old name back.
		c.shell(cp1, "sed -i s/eth0/ens0/ /etc/netplan/*.yaml && echo 'network: {config: disabled}' >/etc/cloud/cloud.cfg.d/99-names.cfg")
		c.guests.renameNICs()
		c.cutPower(cp1)
		c.awaitKubelets(cp1, worker1)
		c.expect("the NIC with the API's address", c.shell(cp1, "ip -brief address show to "+virtualIP+" | cut -d @ -f 1"), "ens0")
	})
	c.stage("destroy leaves nothing", c.destroy)
}

// expectBootstrapsEnded also wants the report withdrawn, which was kept in os-release.
func (c *cluster) expectBootstrapsEnded(names ...string) {
	for _, name := range names {
		c.expect(name+": its report", c.shell(name, "grep pve-k8s /etc/os-release || true"), "")
		c.expect(name+": its last word", c.shell(name, "grep ^pve-k8s: /"+bootstrapLog+" | tail -n 1"), "pve-k8s: "+name+" is set up")
	}
}

// written is where this machine sees a file of a guest in namespaces, which needs no agent. It is empty while the guest is off.
func (c *cluster) written(name, file string) string {
	one := c.guests.running()[name]
	if one == nil {
		return ""
	}
	return filepath.Join(namespaces.Written(one.Hardware), file)
}

// awaitWritten looks often, so that what follows meets the guest in the very step.
func (c *cluster) awaitWritten(name, file, text string) {
	for {
		if content, _ := os.ReadFile(c.written(name, file)); strings.Contains(string(content), text) {
			return
		}
		select {
		case <-c.running.Done():
			c.t.Fatalf("the apply ended before %s wrote %q:\n%s", name, text, c.finish(c.running))
		case <-time.After(20 * time.Millisecond):
		}
	}
}
