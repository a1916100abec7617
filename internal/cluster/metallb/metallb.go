// Package metallb checks a pool of load-balancer addresses and renders it for MetalLB's layer 2 mode.
package metallb

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/yamltext"
)

// Pool is the addresses that MetalLB may hand out, as a user writes them.
type Pool struct {
	Name, Namespace string
	Addresses       []string
	Interfaces      []string // none means all
	AutoAssign      bool
	Taken           Taken
}

// Taken is what a pool must stay clear of. What is empty is not checked.
type Taken struct {
	NodeAddresses              []string
	Gateway, APIVIP, DHCPRange string
}

// Config is a pool that has passed its checks.
type Config struct {
	Addresses []string // CIDRs and ranges: MetalLB takes no bare address
	Manifest  string
}

type object[Spec any] struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Metadata   metadata `yaml:"metadata"`
	Spec       Spec     `yaml:"spec"`
}

type metadata struct {
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace"`
}

type poolSpec struct {
	Addresses     []string `yaml:"addresses"`
	AutoAssign    bool     `yaml:"autoAssign"`
	AvoidBuggyIPs bool     `yaml:"avoidBuggyIPs"`
}

type advertisementSpec struct {
	Pools      []string `yaml:"ipAddressPools"`
	Interfaces []string `yaml:"interfaces,omitempty"`
}

const apiVersion = "metallb.io/v1beta1"

// Render returns the IPAddressPool and its L2Advertisement, or all that is wrong with the pool.
func (p Pool) Render() (Config, error) {
	addresses, err := p.checkAddresses()
	if err = errors.Join(err, p.checkNames()); err != nil {
		return Config{}, err
	}
	meta := metadata{p.Name, p.Namespace}
	text, err := yamltext.Encode[any](
		object[poolSpec]{apiVersion, "IPAddressPool", meta, poolSpec{addresses, p.AutoAssign, true}},
		object[advertisementSpec]{apiVersion, "L2Advertisement", meta, advertisementSpec{[]string{p.Name}, p.Interfaces}},
	)
	return Config{addresses, text}, err
}

// MaxEntries is the most addresses, CIDRs and ranges that a pool may list.
const MaxEntries = 256

// usedRange is addresses that something else uses, and the way out of an overlap with them.
type usedRange struct {
	addressing.Range
	what, fix string
}

func (p Pool) checkAddresses() ([]string, error) {
	if n := len(p.Addresses); n == 0 || n > MaxEntries {
		return nil, problem.At("addresses", "Invalid address pool", "It has %d entries. Give it from 1 to %d addresses, CIDRs or ranges.", n, MaxEntries)
	}
	claims, err := p.Taken.ranges()
	errs := []error{err}
	var addresses []string
	for i, text := range p.Addresses {
		attribute := fmt.Sprintf("addresses[%d]", i)
		r, err := addressing.ParseRange(text)
		if err != nil {
			errs = append(errs, problem.At(attribute, "Invalid address pool", "%w.", err))
			continue
		}
		if r.From == r.To && r.From.Is4() && slices.Contains([]byte{0, 255}, r.From.As4()[3]) {
			errs = append(errs, problem.At(attribute, "Invalid address pool", "%q is never handed out, as it ends in .0 or .255. Choose another.", text))
		}
		if at := slices.IndexFunc(claims, func(c usedRange) bool { return c.Overlaps(r) }); at >= 0 {
			errs = append(errs, problem.At(attribute, "The load-balancer pool holds addresses that are in use",
				"%q overlaps %s. %s", text, claims[at].what, claims[at].fix))
		}
		claims = append(claims, usedRange{r, fmt.Sprintf("the pool's own %q", text), "MetalLB refuses that. List each address once."})
		addresses = append(addresses, r.String())
	}
	return addresses, errors.Join(errs...)
}

func (t Taken) ranges() ([]usedRange, error) {
	var claims []usedRange
	var errs []error
	add := func(attribute, what, text string) {
		if text == "" {
			return
		}
		address, err := netip.ParseAddr(text)
		if prefix, prefixErr := netip.ParsePrefix(text); prefixErr == nil {
			address, err = prefix.Addr(), nil
		}
		if address = address.Unmap().WithZone(""); err != nil {
			errs = append(errs, problem.At(attribute, "Invalid address", `%.100q is not an address. Write it like "192.0.2.10".`, text))
			return
		}
		claims = append(claims, usedRange{
			addressing.Range{From: address, To: address}, fmt.Sprintf("%s, %s", what, address),
			"MetalLB would give it to a Service and take its traffic. Narrow the pool, or split it around that address.",
		})
	}
	add("gateway", "the gateway", t.Gateway)
	add("api_vip", "the API's virtual address", t.APIVIP)
	for i, text := range t.NodeAddresses {
		add(fmt.Sprintf("node_addresses[%d]", i), "a node's address", text)
	}
	if leases, err := addressing.ParseRange(t.DHCPRange); err == nil {
		claims = append(claims, usedRange{
			leases, "the DHCP range, " + t.DHCPRange,
			"A Service and a machine could get the same address. Move the pool, or shrink the range on the DHCP server and in dhcp_range.",
		})
	} else if t.DHCPRange != "" {
		errs = append(errs, problem.At("dhcp_range", "Invalid DHCP range", "%w.", err))
	}
	return claims, errors.Join(errs...)
}

var interfaceName = regexp.MustCompile(`^[^\s/:]{1,15}$`)

func (p Pool) checkNames() error {
	var errs []error
	if len(validation.IsDNS1123Subdomain(p.Name)) > 0 {
		errs = append(errs, problem.At("name", "Invalid name",
			"Kubernetes does not take %.100q. Use up to 253 lower-case letters, digits, hyphens and dots, with a letter or digit at each end.", p.Name))
	}
	if len(validation.IsDNS1123Label(p.Namespace)) > 0 {
		errs = append(errs, problem.At("namespace", "Invalid namespace",
			`Kubernetes does not take %.100q. Name the namespace that MetalLB runs in, such as "metallb-system".`, p.Namespace))
	}
	for i, name := range p.Interfaces {
		if !interfaceName.MatchString(name) {
			errs = append(errs, problem.At(fmt.Sprintf("interfaces[%d]", i), "Invalid interface",
				`No Linux interface can be named %.100q. Use its name inside the nodes, such as "eth1".`, name))
		}
	}
	return errors.Join(errs...)
}
