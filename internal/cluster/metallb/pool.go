// Package metallb checks a pool of load-balancer addresses and renders it for MetalLB's layer 2 mode.
package metallb

import (
	"errors"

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
