package firstboot_test

import (
	"errors"
	"path/filepath"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/routing"
	"terraform-provider-pve/internal/test/testenv/need"
)

func externalSpec(distribution, role string) firstboot.Spec {
	spec := specOf(distribution, role)
	spec.APIVIP, spec.External = "", &routing.Spec{CIDR: "192.0.2.0/24", Gateway: "192.0.2.1", APIVIP: vip, IngressPool: []string{"192.0.2.128/28"}}
	return spec
}

func TestCloudInitInstallsTheExternalRoutingBeforeTheNodeJoins(t *testing.T) {
	t.Parallel()
	if _, ok := need.System(t, "cloud-init"); !ok {
		return
	}
	for name, c := range map[string]struct {
		spec                firstboot.Spec
		script, next, holds string
	}{
		"kubeadm": {externalSpec("kubeadm", distro.ControlPlane), "zy-pve-k8s-external", "zz-pve-k8s", vip},
		"k3s":     {externalSpec("k3s", distro.Worker), "zy-pve-k8s-external", "zz-pve-k8s", ""},
		"custom":  {externalSpec(distro.Custom, ""), "vendor/01-pve-k8s-external", "vendor/00-pve-k8s-agent", vip},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.spec.UserData = ownConfig
			out := render(t, c.spec)
			seen := consume(t, out.UserData, out.VendorData)
			wantAll(t, seen.read("instance/cloud-config.txt"), "- jq")
			wantAll(t, seen.read("instance/scripts/"+c.next), "#!/bin/")

			g := newGuest(t)
			must(t, g.run(seen.path("instance/scripts/"+c.script)))
			wantAll(t, g.read("calls"), "enable pve-k8s-external.service", "restart pve-k8s-external.service")
			const lib = "/usr/local/lib/pve-k8s-external/"
			wantAll(t, g.read(lib+"routing.sh"), "gateway='192.0.2.1' vip='"+c.holds+"'")
			wantAll(t, g.read("etc/systemd/system/pve-k8s-external.service"), lib+"packages.sh", lib+"routing.sh watch", "WantedBy=multi-user.target")
			packages := g.path(filepath.Join(lib, "packages.sh"))
			must(t, g.run(packages))
			wantAll(t, g.read("calls"), "install nftables")
			must(t, g.with("", "nft").run(packages))
			wantNone(t, g.read("calls"), "apt-get")
		})
	}
}

func TestKubeVIPAnnouncesAnExternalAddressOnTheSecondNIC(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t)
	g.meta["cluster-init"] = "true"
	g.boot(externalSpec("kubeadm", distro.ControlPlane))
	wantAll(t, g.read("etc/kubernetes/manifests/kube-vip.yaml"), "value: eth1", "value: "+vip)

	g = newGuest(t).with("v1.34.3+k3s1", "k3s", "qemu-ga").boot(externalSpec("k3s", distro.ControlPlane))
	wantAll(t, g.read("var/lib/rancher/k3s/server/manifests/kube-vip.yaml"), "value: eth1", "value: "+vip)
	wantAll(t, g.read("etc/rancher/k3s/config.yaml.d/50-pve-k8s-node.yaml"), "eth0")
}

func TestTheRevisionFollowsTheExternalRoutingAndNotThePool(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		role    string
		edit    func(*firstboot.Spec)
		changes bool
	}{
		{distro.ControlPlane, func(s *firstboot.Spec) { s.External.IngressPool = nil }, false},
		{distro.ControlPlane, func(s *firstboot.Spec) { s.External.APIVIP = "" }, true},
		{distro.Worker, func(s *firstboot.Spec) { s.External.APIVIP = "" }, false},
		{distro.Worker, func(s *firstboot.Spec) { s.External.Gateway = "192.0.2.2" }, true},
		{distro.Worker, func(s *firstboot.Spec) { s.External = nil }, true},
		{distro.Image, func(s *firstboot.Spec) { s.External = nil }, false},
	} {
		spec := externalSpec("kubeadm", c.role)
		before := render(t, spec)
		c.edit(&spec)
		if after := render(t, spec); (after.Revision != before.Revision) != c.changes || (after.UserData != before.UserData) != c.changes {
			t.Errorf("%s with %+v: a change is expected: %t", c.role, spec.External, c.changes)
		}
	}
}

func TestAnExternalNetworkThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	for phrase, c := range map[string]struct {
		attribute string
		edit      func(*firstboot.Spec)
	}{
		"on two networks":            {"external.api_vip", func(s *firstboot.Spec) { s.APIVIP = "10.0.0.10" }},
		"not the cluster's endpoint": {"external.api_vip", func(s *firstboot.Spec) { s.External.APIVIP = "192.0.2.9" }},
		"on the external network":    {"api_vip", func(s *firstboot.Spec) { s.APIVIP, s.External.APIVIP = vip, "" }},
		"with pod_cidr":              {"external.cidr", func(s *firstboot.Spec) { s.PodCIDR = "192.0.0.0/16" }},
		"no effect":                  {"external", func(s *firstboot.Spec) { s.Distribution, s.UserData = distro.Custom, `{"ignition": {}}` }},
	} {
		spec := externalSpec("kubeadm", distro.ControlPlane)
		c.edit(&spec)
		_, err := firstboot.Render(spec)
		if p, ok := errors.AsType[*problem.Problem](err); !ok || p.Attribute != c.attribute {
			t.Fatalf("%s: %v", phrase, err)
		}
		wantAll(t, err.Error(), phrase)
	}
}
