package cloudinit_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const noVendorData = "#cloud-config\nvendor_data: {enabled: false}\n"

// forAPool is data as pve_k8s_bootstrap renders it.
func forAPool(data string) []byte {
	return cloudinit.WithScripts([]byte(data), cloudinit.Script{Name: "pve-k8s-names", Text: "#!/bin/sh\n", When: cloudinit.Boothook})
}

func TestTheTemplatesLoginFillsInWhatIsUnset(t *testing.T) {
	if !installed(t, "cloud-init") {
		return
	}
	const hash, own = "$5$salt$hash", publicKey + " own"
	for name, c := range map[string]struct {
		seed                cloudinit.Seed
		user, key, password string
	}{
		"no data":        {cloudinit.Seed{}, "tpl", publicKey, hash},
		"a pool's data":  {cloudinit.Seed{UserData: forAPool(cloudConfig), VendorData: []byte(script)}, "tpl", publicKey, hash},
		"own user":       {cloudinit.Seed{UserData: []byte(script), Username: "ops"}, "ops", publicKey, hash},
		"own keys":       {cloudinit.Seed{UserData: []byte(script), SSHKeys: []string{own}}, "tpl", own, hash},
		"no keys":        {cloudinit.Seed{UserData: []byte(script), SSHKeys: []string{}}, "tpl", "", hash},
		"no vendor data": {cloudinit.Seed{UserData: []byte(noVendorData)}, "tpl", publicKey, hash},
		"data's user":    {cloudinit.Seed{VendorData: []byte("#cloud-config\nuser: {name: app}\npassword: p\n")}, "app", publicKey, "p"},
		"data's users":   {cloudinit.Seed{UserData: []byte("#cloud-config\nusers: [app]\n")}, "app", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c.seed.TemplateLogin, c.seed.RenewsIdentity = cloudinit.Login{Username: "tpl", PasswordHash: hash, SSHKeys: []string{publicKey}}, true
			g := boot(t, render(t, c.seed))
			expect.Same(t, "the users", g.Users, c.user)
			expect.Equal(t, "the keys", strings.Join(g.Keys[c.user], "\n"), c.key)
			expect.Equal(t, "the password", g.Password, c.password)
		})
	}
}

func TestTalosGetsNothingOfCloudInits(t *testing.T) {
	seed := cloudinit.Seed{UserData: []byte(talos), RenewsIdentity: true, TemplateLogin: cloudinit.Login{Username: "tpl", SSHKeys: []string{publicKey}}}
	files := render(t, seed)
	expect.Equal(t, "the data", string(files.UserData)+string(files.VendorData), talos)
	expect.Lacks(t, "the meta-data", string(files.MetaData), "ssh-")
	seed.Mounts = []cloudinit.Mount{{Serial: "data", Path: "/var/mnt/data"}}
	for _, data := range []string{talos, ignition} {
		seed.UserData = []byte(data)
		_, err := seed.Render()
		wantProblem(t, err, `data_disks["data"].mount_path`, "Remove mount_path")
	}
}

func TestMountsReachTheGuestBesideAnyData(t *testing.T) {
	if !installed(t, "cloud-init") {
		return
	}
	mounts := []cloudinit.Mount{{Serial: "data", Path: "/mnt/data"}}
	for name, seed := range map[string]cloudinit.Seed{
		"none": {}, "both": {UserData: forAPool(jinja), VendorData: []byte(script)}, "no vendor data": {UserData: []byte(noVendorData)},
		"a vendor snippet": {VendorDataTaken: true}, "a user snippet": {UserDataTaken: true},
	} {
		seed.Mounts = mounts
		files := render(t, seed)
		if seed.UserDataTaken {
			files.UserData = []byte(script)
		}
		if seed.VendorDataTaken {
			files.VendorData = []byte(script)
		}
		hook, err := os.ReadFile(boot(t, files).Boothooks["pve-k8s-disks"])
		must(t, err)
		expect.Equal(t, "the boothook beside "+name, string(hook), cloudinit.MountScript(mounts))
	}
}

func TestMountPaths(t *testing.T) {
	for given, want := range map[string]string{"/var/lib//longhorn/": "/var/lib/longhorn", "/var/log/pods": "/var/log/pods", "/etcd": "/etcd"} {
		got, err := cloudinit.NormalizeMountPath(given)
		must(t, err)
		expect.Equal(t, given, got, want)
	}
	for _, given := range []string{"data", "/a b", "/a\n", "/$x", "/mnt/../etc", `C:\data`, "/", "//", "/etc/", "/usr/local", "/var/./lib", "/var/lib/cloud/x"} {
		if got, err := cloudinit.NormalizeMountPath(given); err == nil {
			t.Errorf("%q became %q", given, got)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", "/", "a", ".", "..", " ", "'", "\n", "etc", "*"}
	for range 5000 {
		given := ""
		for range random.IntN(7) {
			given += pieces[random.IntN(len(pieces))]
		}
		if got, err := cloudinit.NormalizeMountPath(given); err == nil && (got != path.Clean(got) || len(got) < 2 || strings.ContainsAny(got, " '\n*")) {
			t.Errorf("%q became %q", given, got)
		}
	}
}

func TestANameInAPoolsDataIsNoNodes(t *testing.T) {
	if !installed(t, "cloud-init") {
		return
	}
	const header = "#cloud-config\n"
	for name, c := range map[string]struct {
		seed cloudinit.Seed
		want string
	}{
		"hostname":  {cloudinit.Seed{UserData: forAPool(header + "hostname: leftover\n")}, "prod-w-1 prod-w-1"},
		"fqdn":      {cloudinit.Seed{UserData: forAPool(header + "fqdn: leftover.example.test\nprefer_fqdn_over_hostname: true\n")}, "prod-w-1 prod-w-1.example.test"},
		"multipart": {cloudinit.Seed{UserData: forAPool(multipartOf("hostname: left.example.test", "#!/bin/sh\n"))}, "prod-w-1 prod-w-1.example.test"},
		"custom":    {cloudinit.Seed{UserData: []byte(header + "hostname: leftover\n"), VendorData: forAPool("")}, "prod-w-1 prod-w-1"},
		"vendor":    {cloudinit.Seed{VendorData: forAPool(header + "hostname: leftover\n")}, "prod-w-1 prod-w-1"},
		"jinja":     {cloudinit.Seed{UserData: forAPool(jinja + "hostname: leftover\n")}, "prod-w-1 prod-w-1"},
		"by node":   {cloudinit.Seed{UserData: forAPool(jinja + "fqdn: {{ v1.instance_id }}.example.test\n")}, "id-1 id-1.example.test"},
		"no pool's": {cloudinit.Seed{UserData: []byte(header + "hostname: db.example.test\n")}, "db db.example.test"},
	} {
		g := boot(t, render(t, c.seed))
		expect.Equal(t, name, g.Hostname+" "+g.FQDN, c.want)
	}
}

func TestWhatOnlyOneNodeMayHaveIsFound(t *testing.T) {
	file := func(path, content string) string {
		return fmt.Sprintf("#cloud-config\nwrite_files: [{path: %s, content: %q}]\n", path, content)
	}
	const netplan = "network: {version: 2, ethernets: {%s: {addresses: [192.0.2.5/24]}}}"
	for data, want := range map[string]string{
		"#cloud-config\nhostname: a\n":                                                     "host name",
		"#cloud-config\nssh_keys: {ed25519_private: key}\n":                                "SSH host key",
		"#cloud-config\nruncmd: [[hostnamectl, set-hostname, a]]\n":                        "host name",
		"#!/bin/sh\nhostnamectl set-hostname a\n":                                          "host name",
		"#!/bin/sh\nhostnamectl set-hostname w-$(cat /id)\n":                               "",
		jinja + "hostname: {{ v1.local_hostname }}\n":                                      "",
		file("/etc/hostname", "a\n"):                                                       "host name",
		file("/etc/machine-id", "0f1e\n"):                                                  "machine id",
		file("/etc/machine-id", ""):                                                        "",
		file("/etc/iscsi/initiatorname.iscsi", "InitiatorName=iqn.a:b\n"):                  "iSCSI initiator name",
		file("/etc/nvme/hostnqn", encoded("nqn.a:b\n")):                                    "NVMe host name",
		file("/etc/rancher/k3s/config.yaml", "node-name: a\n"):                             "node name",
		file("/etc/netplan/60.yaml", fmt.Sprintf(netplan, "eth1")):                         "address",
		file("/etc/netplan/60.yaml", fmt.Sprintf(netplan, "lo")):                           "",
		file("/etc/systemd/network/a.network", "[Network]\nAddress=2001:db8::5/64\n"):      "address",
		file("/etc/network/interfaces.d/a", "iface a inet static\n address 10.0.0.5"):      "address",
		file("/etc/systemd/network/a.network", "Name=dummy0\nAddress=192.0.2.5/32\n"):      "",
		"version: v1alpha1\nmachine: {network: {hostname: a}}\n":                           "host name",
		`{"storage":{"files":[{"path":"/etc/hostname","contents":{"source":"data:,a"}}]}}`: "host name",
		cloudConfig: "",
	} {
		var kinds string
		for _, unique := range (cloudinit.Seed{UserData: []byte(data)}).Uniques() {
			kinds += unique.Kind
		}
		expect.Equal(t, data, kinds, want)
	}
	v1 := cloudinit.Seed{NetworkData: []byte("version: 1\nconfig: [{type: physical, subnets: [{type: static, address: 192.0.2.5}]}]\n")}
	v2 := cloudinit.Seed{NetworkData: fmt.Appendf(nil, netplan, "eth0")}
	expect.Equal(t, "one address in both versions", v1.Uniques()[0], v2.Uniques()[0])
	expect.Equal(t, "a name that is overridden", len(cloudinit.SharedByAPool([]byte("#cloud-config\nhostname: a\n"))), 0)
}

// networkd returns the unit that netplan makes for each NIC.
func networkd(t *testing.T, seed cloudinit.Seed) (units []string) {
	t.Helper()
	root := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(root, "etc/netplan"), 0o700))
	must(t, os.WriteFile(filepath.Join(root, "etc/netplan/50-cloud-init.yaml"), []byte(boot(t, render(t, seed)).Netplan), 0o600))
	run(t, "/lib/netplan/generate", "--root-dir", root) // `netplan generate` would also reload this machine's udev.
	for i := range seed.NICs {
		unit, err := os.ReadFile(filepath.Join(root, fmt.Sprintf("run/systemd/network/10-netplan-eth%d.network", i)))
		must(t, err)
		units = append(units, string(unit))
	}
	return units
}

func TestASideNetworkGivesNothingButAnAddress(t *testing.T) {
	if !installed(t, "cloud-init", "netplan") {
		return
	}
	seed := cloudinit.Seed{DNSSearch: []string{}, NICs: []cloudinit.NIC{
		{MAC: "BC:24:11:00:00:00", Address: "dhcp", IPv6Address: "2001:db8::21/64", IPv6Gateway: "fe80::1"},
		{MAC: "BC:24:11:00:00:01", Address: "dhcp", MTU: 9000, NoDefaultRoute: true},
		{MAC: "BC:24:11:00:00:02", Address: "198.51.100.5/24", MTU: 9000, NoDefaultRoute: true},
	}}
	units := networkd(t, seed)
	wantAll(t, units[0], "DHCP=ipv4", "ClientIdentifier=mac", "UseDomains=false", "Address=2001:db8::21/64", "Gateway=fe80::1")
	expect.Lacks(t, "the first NIC", units[0], "UseDNS=false")
	wantAll(t, units[1], "UseRoutes=false", "UseDNS=false", "UseMTU=false", "MTUBytes=9000", "IPv6AcceptRA=no", "RequiredForOnline=no")
	wantAll(t, units[2], "Address=198.51.100.5/24", "MTUBytes=9000", "IPv6AcceptRA=no", "RequiredForOnline=no")
	wantAll(t, boot(t, render(t, seed)).ENI, "metric 8193", "mtu 9000")
}
