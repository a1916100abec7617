package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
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
	errs := []error{s.CloudInit.normalize()}
	for i := range s.Networks {
		errs = append(errs, s.Networks[i].normalize(i))
	}
	if s.DNS != nil {
		errs = append(errs, s.DNS.normalize())
	}
	return errors.Join(errs...)
}

// normalizeTags follows Proxmox's default tag style. It keeps nil, which is unset, apart from empty.
func normalizeTags(tags []string) []string {
	tags = slices.Clone(tags)
	for i, tag := range tags {
		tags[i] = strings.ToLower(tag)
	}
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
	c.SSHKeys = slices.Compact(keys)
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
