package spec

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/client/proxmox"
)

// RebuildSettings returns what a VM needs for the first boot of a new disk. Its login and resolver are reset to the template's.
func (s Node) RebuildSettings(have, template proxmox.Settings, id int) proxmox.Settings {
	want := s.NICSettings(have, true)
	if s.Networks == nil {
		want = proxmox.Settings{} // It keeps the addresses that it has, whoever set them.
	}
	for key, value := range want {
		if value == "" && strings.HasPrefix(key, "net") {
			delete(want, key) // A NIC that someone else added stays.
			delete(want, "ipconfig"+strings.TrimPrefix(key, "net"))
		}
	}
	want["cicustom"] = template["cicustom"]
	for _, key := range []string{"ciuser", "sshkeys", "nameserver", "searchdomain"} {
		if template[key] != "" || HasOurSerial(have) {
			want[key] = template[key]
		}
	}
	if template["cipassword"] == "" && HasOurSerial(have) { // A template's own is hidden, and is read with the seed.
		want["cipassword"] = ""
	}
	nextConfig := maps.Clone(have)
	maps.Copy(nextConfig, want)
	want["smbios1"] = withSerial(have, s.serial(nextConfig, id))
	return want
}

// EachFirstBootInput visits each value that is set and that only a first boot can apply. The names and their order
// go into stored digests, so changing them would outdate every node.
func EachFirstBootInput(desired Node, visit func(name string, values []string)) {
	add := func(name string, values ...string) {
		if slices.ContainsFunc(values, func(v string) bool { return v != "" }) {
			visit(name, values)
		}
	}
	c := desired.CloudInit
	add("username", c.Username)
	add("ssh_keys", c.SSHKeys...)
	add("user_data", c.UserData.Text)
	add("vendor_data", c.VendorData.Text)
	add("network_data", c.NetworkData.Text)
	add("user_data_volume", c.UserDataVolume)
	add("delivery", string(c.deliveryOfData()))
	if desired.DNS != nil {
		add("dns_servers", desired.DNS.Servers...)
		add("dns_search", desired.DNS.Search...)
	}
	for i, n := range desired.Networks {
		add(NetworkAttribute(i, "mtu"), numberOrNone(n.MTU))
	}
}

// AssumingUnknownData puts a placeholder in for documents that are not known until apply, as with any new cluster.
// It reports false if the delivery cannot be told either.
func (c CloudInit) AssumingUnknownData(unknown Unknown) (CloudInit, bool) {
	if unknown.hasCloudInitMember("user_data", "user_data_wo", "vendor_data", "vendor_data_wo", "network_data") {
		c.UserData.Text = "(known after apply)"
	}
	return c, !unknown["cloud_init"] || c.DeliveredBy() != ByProxmox && !unknown.hasCloudInitMember("delivery", "storage", "user_data_volume")
}

// Seed returns the part of the seed that follows from the configuration alone.
func (s Node) Seed() cloudinit.Seed {
	c := s.CloudInit
	seed := cloudinit.Seed{
		InstanceID: "planned", Hostname: cmp.Or(s.Name, "planned"), NodeName: s.KubernetesName(), Username: c.Username, SSHKeys: c.SSHKeys,
		UserData: []byte(c.UserData.Text), VendorData: []byte(c.VendorData.Text), NetworkData: []byte(c.NetworkData.Text),
		UserDataTaken: c.UserDataVolume != "", RenewsIdentity: true, Mounts: s.Mounts(),
	}
	if s.DNS != nil {
		seed.DNSServers, seed.DNSSearch = s.DNS.Servers, s.DNS.Search
	}
	return seed
}

// SeedOn adds what a VM has from its template. Beside a seed, nothing overwrites the login in its config.
func (s Node) SeedOn(have proxmox.Settings) cloudinit.Seed {
	seed := s.Seed()
	seed.TemplateLogin.Username = have["ciuser"]
	if keys, err := url.PathUnescape(have["sshkeys"]); err == nil && keys != "" {
		for line := range strings.Lines(keys) { // One that cloud-init could not use must not cost the others.
			parsed, _ := cloudinit.ParseSSHKeys(line)
			seed.TemplateLogin.SSHKeys = append(seed.TemplateLogin.SSHKeys, parsed...)
		}
	}
	seed.VendorDataTaken = s.keptSnippets(have).Get("vendor") != ""
	seed.DNSServers, seed.DNSSearch = s.resolverOn(have)
	return seed
}

// resolverOn takes from the template what the spec leaves unset. Its search domains go with its name servers.
func (s Node) resolverOn(have proxmox.Settings) (servers, search []string) {
	dns := ptr.Deref(s.DNS, DNS{})
	if dns.Servers != nil {
		return dns.Servers, dns.Search
	}
	if dns.Search == nil {
		dns.Search = slices.Concat(strings.Fields(have["searchdomain"]))
	}
	return slices.Concat(strings.Fields(have["nameserver"])), dns.Search
}

// keptSnippets returns the parts of a template's cicustom that a node goes on using. Meta-data and a network config
// never are, since they would give every clone one instance id, name and address.
func (s Node) keptSnippets(template proxmox.Settings) proxmox.Properties {
	c, custom := s.CloudInit, template.Properties("cicustom").With("meta", "").With("network", "")
	delivery := c.DeliveredBy()
	// A user snippet replaces the generated user data, which carries the name and keys.
	if delivery != ByProxmox || c.UserDataVolume != "" || c.Username != "" || len(c.SSHKeys) > 0 {
		custom = custom.With("user", "")
	}
	if delivery == ByDisk || c.VendorData.Text != "" || c.UserDataVolume != "" && len(s.Mounts()) > 0 {
		custom = custom.With("vendor", "")
	}
	return custom
}

// InheritedSnippets returns the volumes in a template's cicustom that the node's VM needs in order to start.
func (s Node) InheritedSnippets(template proxmox.Settings) []string {
	kept := s.keptSnippets(template)
	return slices.DeleteFunc([]string{kept.Get("user"), kept.Get("vendor")}, func(volume string) bool { return volume == "" })
}

// ProxmoxCloudInit returns the settings from which Proxmox generates its own cloud-init drive.
func (s Node) ProxmoxCloudInit(have proxmox.Settings) proxmox.Settings {
	want := proxmox.Settings{}
	if s.DNS != nil {
		servers, search := s.resolverOn(have)
		want["nameserver"], want["searchdomain"] = strings.Join(servers, " "), strings.Join(search, " ")
	}
	c := s.CloudInit
	if c.DeliveredBy() != ByProxmox {
		return want
	}
	if c.Username != "" {
		want["ciuser"] = c.Username
	}
	if c.SSHKeys != nil {
		// Proxmox wants the value itself percent-encoded, and refuses a plus for a space.
		want["sshkeys"] = strings.ReplaceAll(url.QueryEscape(strings.Join(c.SSHKeys, "\n")), "+", "%20")
	}
	kept := s.keptSnippets(have)
	if custom := kept.With("user", cmp.Or(c.UserDataVolume, kept.Get("user"))).String(); custom != have["cicustom"] {
		want["cicustom"] = custom
	}
	return want
}

// DeliveredBy returns the delivery that is used, which depends on what the guest has to be told.
func (c CloudInit) DeliveredBy() Delivery { return c.delivery(c.NeedsSeed) }

// deliveryOfData is the delivery that the custom data alone would take.
func (c CloudInit) deliveryOfData() Delivery { return c.delivery(false) }

func (c CloudInit) delivery(needsSeed bool) Delivery {
	needsSeed = needsSeed || c.UserData.Text != "" || c.VendorData.Text != "" || c.NetworkData.Text != ""
	switch {
	case c.UserDataVolume != "" && (needsSeed || c.Delivery == BySnippet):
		return BySnippet
	case !needsSeed:
		return ByProxmox
	}
	return cmp.Or(c.Delivery, ByDisk)
}

// HidesGuestEdits tells that the login keys, or the inputs that would show an edit of them, are not known yet.
func (u Unknown) HidesGuestEdits(known CloudInit) bool {
	wholly := u["cloud_init"] && known.Revision == "" && len(known.SSHKeys) == 0
	return wholly || u.hasCloudInitMember("ssh_keys", "revision", "revision_inputs_wo")
}
