package spec_test

import (
	"errors"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestWhatTheGuestCouldNotDoIsRefused(t *testing.T) {
	type disks = map[string]spec.DataDisk
	for attribute, layout := range map[string]spec.Layout{
		`data_disks["relative"].mount_path`: {DataDisks: disks{"relative": {MountPath: "data"}}},
		`data_disks["twice"].mount_path`:    {DataDisks: disks{"once": {MountPath: "/mnt/a"}, "twice": {MountPath: "/mnt//a/"}, "below": {MountPath: "/mnt/a/b"}}},
		`data_disks["etcd"].mount_path`:     {DataDisks: disks{"etcd": {MountPath: "/var/lib/etcd"}, "images": {MountPath: "/var/lib/rancher/k3s/agent"}}},
		`data_disks["server"].mount_path`:   {DataDisks: disks{"server": {MountPath: "/var/lib/rancher/k3s"}}},
		`data_disks["bare"].fstype`:         {DataDisks: disks{"bare": {FSType: "xfs"}}},
		"networks[0].default_route":         {Networks: []spec.Network{{NoDefaultRoute: true}}},
		"networks[1].gateway":               {Networks: []spec.Network{{}, {NoDefaultRoute: true, Address: "192.0.2.5/24", Gateway: "192.0.2.1"}}},
		"networks[1].ipv6_address":          {Networks: []spec.Network{{}, {NoDefaultRoute: true, IPv6Address: "auto"}}},
	} {
		n := spec.Node{Name: "cp-1", Settings: spec.Settings{Layout: layout, Role: mark.ControlPlane, Bootstrap: spec.Bootstrap{Distribution: "k3s", Version: "1.34.3"}}}
		n.CloudInit.UserData.Text = "#cloud-config\n"
		err := n.Normalize()
		expect.Same(t, "the blamed attributes", problem.Blamed(errors.Join(err, n.Validate(t.Context(), nil))), attribute)
	}
}

func TestWhichEditsOfNICsARebuildFollows(t *testing.T) {
	type nics = []spec.Network
	first, dual := spec.Network{Address: "dhcp"}, spec.Network{Address: "dhcp", IPv6Address: "auto"}
	a, b := spec.Network{Bridge: "a", NoDefaultRoute: true}, spec.Network{Bridge: "b", NoDefaultRoute: true}
	for name, c := range map[string]struct {
		was, now nics
		want     bool
	}{
		"a side network and IPv6": {nics{first}, nics{dual, a}, true},
		"the last one dropped":    {nics{first, a, b}, nics{first, a}, true},
		"a middle one dropped":    {nics{first, a, b}, nics{first, b}, false},
		"another NIC":             {nics{first}, nics{first, first}, false},
		"another IPv6 address":    {nics{dual}, nics{{Address: "dhcp", IPv6Address: "dhcp"}}, false},
		"the template's before":   {nil, nics{first, a}, false},
	} {
		expect.Equal(t, name, spec.RebuildFollows(c.was, c.now), c.want)
	}
}
