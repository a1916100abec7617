package firstboot_test

import (
	"os"
	"strings"
	"testing"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

const kubeletFlags = "var/lib/kubelet/kubeadm-flags.env"

// follow does what the node's service does every ten seconds, and returns the calls that change something.
func (g *guest) follow() (changes string) {
	g.t.Helper()
	if err := g.run(g.path("usr/local/lib/pve-k8s/follow.sh")); err != nil {
		g.t.Fatalf("%v:\n%s", err, g.output)
	}
	for call := range strings.Lines(g.read("calls")) {
		if strings.HasPrefix(call, "systemctl") || strings.Contains(call, " kill ") {
			changes += call
		}
	}
	return changes
}

// withDHCP has the lease 192.0.2.77, a pod on the host's network and one on its own.
func (g *guest) withDHCP() *guest {
	delete(g.meta, "primary-address")
	g.write(kubeletFlags, "--node-ip=192.0.2.77 --cluster-dns=192.0.2.177,192.0.2.7\n")
	g.write("tasks", "TASK PID STATUS\nflannel 7 RUNNING\ndatabase 8 RUNNING\n")
	g.write("proc/self/ns/net", "")
	g.write("proc/8/ns/net", "")
	must(g.t, os.Symlink("self", g.path("proc/7")))
	return g
}

func (g *guest) renameNIC(from, to string) {
	must(g.t, os.Rename(g.path("sys/class/net/"+from), g.path("sys/class/net/"+to)))
}

func TestAKubeadmWorkerFollowsItsLease(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t).withDHCP().boot(worker)
	wantAll(t, g.read("calls"), "enable --no-reload pve-k8s-follow.service", "start --no-block pve-k8s-follow.service")
	for _, leases := range [][]string{{"192.0.2.77"}, nil, {"192.0.2.7", "192.0.2.77"}} {
		g.write("addresses", addresses(leases...))
		expect.Equal(t, "the changes while no lease has replaced the first", g.follow(), "")
	}

	g.write("addresses", addresses("192.0.2.78"))
	expect.Equal(t, "the changes", g.follow(), "ctr -n k8s.io tasks kill flannel\nsystemctl restart --no-block kubelet\n")
	expect.Equal(t, "the kubelet's flags", g.read(kubeletFlags), "--node-ip=192.0.2.78 --cluster-dns=192.0.2.177,192.0.2.7\n")
	expect.Equal(t, "the changes of the next look", g.follow(), "")
}

func TestALeaseThatChangedAfterTheJoinIsFollowedThoughTheBootstrapRanAgain(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t).withDHCP()
	g.cutPower(worker, "systemctl start --no-block pve-k8s-follow")
	g.write("addresses", addresses("192.0.2.78"))
	g.rerun().follow()
	wantAll(t, g.read(kubeletFlags), "--node-ip=192.0.2.78 ")
}

func TestAK3sAgentFollowsItsLeaseAndItsNICsName(t *testing.T) {
	t.Parallel()
	spec := specOf("k3s", distro.Worker)
	spec.Configs = k3sConfig(`node-external-ip: "{{node-ip}}"`)
	g := k3sGuest(t).withDHCP().boot(spec)
	g.write("addresses", addresses("192.0.2.78"))
	g.renameNIC("eth0", "enp6s18")
	expect.Equal(t, "the changes", g.follow(), "k3s ctr -n k8s.io tasks kill flannel\nsystemctl restart --no-block k3s-agent\n")
	wantAll(t, g.read(dropIns+"50-pve-k8s-node.yaml"), "node-ip: '192.0.2.78'", "flannel-iface: 'enp6s18'", "node-name: 'prod-1'", "proxmox://dc1/101")
	wantAll(t, g.read(dropIns+"52-pve-k8s-own.yaml"), "192.0.2.78")
}

func TestKubeVIPFollowsARenamedNICAndAControlPlaneKeepsItsAddress(t *testing.T) {
	t.Parallel()
	for distribution, c := range map[string]struct {
		guest             func(*testing.T) *guest
		manifest, address string
	}{
		"kubeadm": {preparedGuest, "etc/kubernetes/manifests/kube-vip.yaml", kubeletFlags},
		"k3s":     {k3sGuest, "var/lib/rancher/k3s/server/manifests/kube-vip.yaml", dropIns + "50-pve-k8s-node.yaml"},
	} {
		t.Run(distribution, func(t *testing.T) {
			t.Parallel()
			g := c.guest(t).withDHCP()
			g.meta["cluster-init"] = "true"
			g.renameNIC("eth0", "ens18")
			before := g.boot(specOf(distribution, distro.ControlPlane)).read(c.manifest)
			wantAll(t, before, "value: 'ens18'")

			g.write("addresses", addresses("192.0.2.78"))
			expect.Equal(t, "the changes for a new lease", g.follow(), "")
			wantAll(t, g.read("dev/console"), "etcd knows this control plane as 192.0.2.77, but its address is now 192.0.2.78")

			g.renameNIC("ens18", "eth0")
			wantNone(t, g.follow(), "kill")
			expect.Equal(t, "kube-vip's manifest", g.read(c.manifest), strings.Replace(before, "'ens18'", "'eth0'", 1))
			wantAll(t, g.read(c.address), "192.0.2.77")
		})
	}
}

func TestNICsGetNetplansNamesAtTheFirstBoot(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"cloud-init", "netplan"} {
		if _, ok := need.System(t, program); !ok {
			return
		}
	}
	const second = "bc:24:11:00:00:02"
	custom := render(t, firstboot.Spec{Distribution: distro.Custom, UserData: ownConfig})
	for _, seen := range []*guest{consume(t, render(t, worker).UserData, ""), consume(t, custom.UserData, custom.VendorData)} {
		g := newGuest(t)
		g.renameNIC("eth0", "ens18")
		g.write("sys/class/net/ens19/address", second+"\n")
		g.write("sys/class/net/ens19/device", "")
		g.write("usr/lib/systemd/.keep", "")
		must(t, os.Symlink(g.standin, g.path("usr/lib/systemd/systemd-networkd-wait-online")))
		g.write("etc/netplan/50-cloud-init.yaml", "network:\n  version: 2\n  ethernets:\n"+
			"    eth0: {match: {macaddress: '"+mac+"'}, set-name: eth0, dhcp4: true}\n"+
			"    eth1: {match: {macaddress: '"+strings.ToUpper(second)+"'}, set-name: eth1}\n")
		run(t, "/lib/netplan/generate", "--root-dir", g.root)

		hook := seen.path("instance/boothooks/pve-k8s-names")
		must(t, g.run(hook))
		wantInOrder(t, g.read("calls"), "dev ens18 down", "dev ens18 name eth0 up", "dev ens19 down", "dev ens19 name eth1 up", "wait-online")
		wantNone(t, g.read("calls"), "br0")
		must(t, g.run(hook))
		expect.Equal(t, "the calls when the names are right", g.read("calls"), "")
	}
}
