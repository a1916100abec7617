package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/pve/mark"
)

// Normalize gives each value its one spelling, so that specs compare by meaning. It goes on past
// a bad value and reports them all.
func (s *Node) Normalize() error {
	s.Template = strings.TrimSpace(s.Template)
	s.Tags = normalizeTags(s.Tags)
	if s.Description != nil {
		s.Description = new(mark.NormalizeNotes(*s.Description))
	}
	errs := []error{s.CloudInit.normalize(), s.normalizeMounts()}
	for i := range s.Networks {
		errs = append(errs, s.Networks[i].normalize(i))
	}
	if s.DNS != nil {
		errs = append(errs, s.DNS.normalize())
	}
	s.CloudInit.NeedsSeed = s.needsSeed()
	return errors.Join(errs...)
}

// normalizeTags keeps the case, which a datacenter may care about, and keeps nil, which is unset, apart from empty.
func normalizeTags(tags []string) []string {
	tags = slices.Clone(tags)
	slices.Sort(tags)
	return slices.Compact(tags)
}

// NetworkAttribute is the path of a NIC's attribute, for an error.
func NetworkAttribute(index int, name string) string {
	return fmt.Sprintf("networks[%d].%s", index, name)
}

func (n *Network) normalize(index int) error {
	var errs []error
	clean := func(name string, value *string, parse func(addressing.Family, string) (string, error), family addressing.Family) {
		if *value == "" {
			return
		}
		normalized, err := parse(family, *value)
		if err != nil {
			errs = append(errs, problem.At(NetworkAttribute(index, name), "Invalid address", "%w.", err))
			return
		}
		*value = normalized
	}
	n.Address = cmp.Or(n.Address, addressing.DHCP)
	clean("address", &n.Address, addressing.Normalize, addressing.IPv4)
	clean("gateway", &n.Gateway, addressing.NormalizeGateway, addressing.IPv4)
	clean("ipv6_address", &n.IPv6Address, addressing.Normalize, addressing.IPv6)
	clean("ipv6_gateway", &n.IPv6Gateway, addressing.NormalizeGateway, addressing.IPv6)
	clean("mac_address", &n.MAC, func(_ addressing.Family, text string) (string, error) { return addressing.NormalizeMAC(text) }, 0)
	return errors.Join(errs...)
}

func (d *DNS) normalize() error {
	for i, server := range d.Servers {
		family := addressing.IPv4
		if strings.Count(server, ":") > 1 {
			family = addressing.IPv6
		}
		normalized, err := addressing.NormalizeGateway(family, server)
		if err != nil && server != "" {
			return problem.At(fmt.Sprintf("dns.servers[%d]", i), "Invalid DNS server",
				"%q is not an IP address. Give one address an item, with no port.", server)
		}
		d.Servers[i] = normalized
	}
	return nil
}

func (c *CloudInit) normalize() error {
	if err := cloudinit.CheckSSHKeysSize(c.SSHKeys...); err != nil {
		return problemAt("cloud_init.ssh_keys", "Invalid SSH public keys", err)
	}
	var keys []string
	var errs []error
	for i, item := range c.SSHKeys {
		if item == "" {
			continue
		}
		parsed, err := cloudinit.ParseSSHKeys(item)
		if err != nil {
			errs = append(errs, problemAt(fmt.Sprintf("cloud_init.ssh_keys[%d]", i), "Invalid SSH public key", err))
		}
		keys = append(keys, parsed...)
	}
	slices.Sort(keys)
	if !isEmpty(c.SSHKeys) {
		c.SSHKeys = slices.Compact(keys)
	}
	c.UserDataVolume = strings.TrimPrefix(strings.TrimSpace(c.UserDataVolume), "user=")
	return errors.Join(append(errs,
		c.UserData.normalize(cloudinit.Normalize),
		c.VendorData.normalize(cloudinit.Normalize),
		c.NetworkData.normalize(cloudinit.NormalizeNetwork))...)
}

func (d *Document) normalize(parse func(string) ([]byte, error)) error {
	if d.Text == "" {
		return nil
	}
	text, err := parse(d.Text)
	if err != nil {
		return problemAt(d.Attribute, "Invalid cloud-init data", err)
	}
	d.Text = string(text)
	return nil
}

// problemAt attaches an error to an attribute. One that is already a problem keeps its own summary.
func problemAt(attribute, summary string, err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return problem.At(attribute, p.Summary, "%s", p.Detail)
	}
	return problem.At(attribute, summary, "%w", err)
}

// Unknown is the set of top-level attributes that hold a value not known until apply. A Node
// has them as unset, so a check that would take that for an omission must not run. An object's
// members are in it too, as in "cloud_init.storage".
type Unknown map[string]bool

// Validate checks how the parts of a normalised spec fit together. It needs no Proxmox.
func (s Node) Validate(ctx context.Context, unknown Unknown) error {
	var errs []error
	if !unknown["networks"] {
		for i, n := range s.Networks {
			if err := n.checkSideNetwork(i); err != nil {
				errs = append(errs, err)
				continue
			}
			errs = append(errs,
				checkGateway(ctx, NetworkAttribute(i, "gateway"), n.Address, n.Gateway),
				checkGateway(ctx, NetworkAttribute(i, "ipv6_gateway"), n.IPv6Address, n.IPv6Gateway))
		}
		errs = append(errs, s.validateWait())
	}
	errs = append(errs, s.validateCloudInit(unknown), s.validateBootstrap(unknown), s.validateMounts(unknown))
	if s.DNS != nil && isEmpty(s.DNS.Servers) && s.Bootstrap.Distribution != "" && s.CloudInit.NetworkData.Text == "" {
		problem.Warn(ctx, problem.At("dns.servers", "New nodes will resolve no names",
			"An empty list means no name server at all, so they can download only from addresses. To use DHCP's or the host's, set it to null."))
	}
	if r := s.IDRange; r != nil && !unknown["vm_id_range"] && r.From > r.To {
		errs = append(errs, problem.At("vm_id_range", "Empty id range", "from (%d) is above to (%d). Swap them.", r.From, r.To))
	}
	if s.NodeName != "" && s.Name != "" && !strings.HasPrefix(s.Name, s.NodeName) {
		problem.Warn(ctx, problem.At("node_name", "The Proxmox CCM would not recognise "+s.NodeName,
			"It wants the VM's name (%s) to start with the Node's, and deletes a Node that is not Ready and has no such VM. If you run it, name them alike.", s.Name))
	}
	return errors.Join(errs...)
}

func checkGateway(ctx context.Context, attribute, address, gateway string) error {
	switch {
	case gateway == "":
	case addressing.Static(address) == "":
		return problem.At(attribute, "A gateway needs a static address",
			"This NIC's address is not static, so the network supplies its routes. Remove the gateway, or give the NIC an address with its prefix length.")
	case addressing.Static(address) == gateway:
		return problem.At(attribute, "The gateway is the node itself", "%s is also this NIC's address. Give the router's address.", gateway)
	case !addressing.OnLink(address, gateway):
		problem.Warn(ctx, problem.At(attribute, "The gateway "+gateway+" is outside "+address,
			"That works only where the router is on the same link, as some hosting networks have it. Otherwise correct the prefix length."))
	}
	return nil
}

func (s Node) validateWait() error {
	needsAgent := s.WaitFor == WaitAgent || s.WaitFor == WaitAddress && !s.AddressIsStatic()
	if needsAgent && s.Agent != nil && !*s.Agent {
		return problem.At("wait_for", "Nothing to wait for",
			"wait_for = %q needs the guest agent here, and agent is false. Remove agent, or set wait_for = \"running\".", s.WaitFor)
	}
	return nil
}

var snippetVolume = regexp.MustCompile(`^[A-Za-z][\w.-]*:snippets/[^/,=\s]+$`)

// hasCloudInitData tells whether any of the texts that a guest boots with may be unknown.
func (u Unknown) hasCloudInitData() bool {
	return u.inCloudInit("user_data", "user_data_wo", "user_data_volume", "vendor_data", "vendor_data_wo", "network_data")
}

func (u Unknown) inCloudInit(members ...string) bool {
	return u["cloud_init"] && (u.isWhollyUnknown("cloud_init") || u.hasCloudInitMember(members...))
}

func (u Unknown) hasCloudInitMember(members ...string) bool {
	return slices.ContainsFunc(members, func(member string) bool { return u["cloud_init."+member] })
}

// isWhollyUnknown tells an object that is unknown from one that only has unknown members.
func (u Unknown) isWhollyUnknown(object string) bool {
	return u[object] && !slices.ContainsFunc(slices.Collect(maps.Keys(u)), func(name string) bool { return strings.HasPrefix(name, object+".") })
}

func (s Node) validateCloudInit(unknown Unknown) error {
	const attribute = "cloud_init.user_data_volume"
	c := s.CloudInit
	switch {
	case c.UserDataVolume == "":
	case !snippetVolume.MatchString(c.UserDataVolume):
		return problem.At(attribute, "Invalid snippet volume", "Write it as STORAGE:snippets/FILE, as in \"local:snippets/node.yaml\".")
	case c.Delivery == ByDisk:
		return problem.At("cloud_init.delivery", "A snippet cannot be delivered by disk",
			"Proxmox's API cannot read user_data_volume. Remove delivery, or give the file's text as user_data.")
	case c.Username != "" || len(c.SSHKeys) > 0:
		return problem.At(attribute, "username and ssh_keys would be lost",
			"The snippet replaces the user data that would carry them. Move them into it, or give its text as user_data.")
	}
	if c.DeliveredBy() == ByProxmox {
		return nil
	}
	seed := s.Seed()
	if unknown.inCloudInit("username", "ssh_keys", "user_data", "user_data_wo", "vendor_data", "vendor_data_wo") {
		seed.Username, seed.SSHKeys = "", nil // Whether the login takes effect depends on all of these.
	}
	_, err := seed.Render()
	return err
}

func (s Node) validateBootstrap(unknown Unknown) error {
	b := s.Bootstrap
	if err := all.CheckBuild(VersionAttribute, b.Distribution, b.Version); err != nil {
		return err
	}
	if b.Distribution != "" && s.CloudInit.deliveryOfData() == ByProxmox && !unknown.hasCloudInitData() {
		return problem.At("bootstrap", "bootstrap needs user data",
			"Nothing would install Kubernetes or read the meta-data. Set cloud_init.user_data_wo to the rendered_user_data of pve_k8s_bootstrap, or remove bootstrap.")
	}
	return nil
}

// VersionAttribute is the path of the Kubernetes version, for an error.
const VersionAttribute = "bootstrap.kubernetes_version"
