// Package peers writes the same VMs as configuration for two other Proxmox providers, bpg's and
// Telmate's. Their binaries are not part of this repository: whoever runs them names them by path.
package peers

import (
	"fmt"
	"os"
	"path/filepath"
)

// LocalName is what a configuration calls either peer, and the end of its binary's name.
const LocalName = "proxmox"

// Peer is another provider.
type Peer struct {
	Name string
	// Variable is the environment variable that holds the path of its binary.
	Variable string
	// Source is its address in required_providers and dev_overrides.
	Source string
	// Resource is the type of its VM resource.
	Resource string
	// Provider returns its provider block, for an endpoint such as https://127.0.0.1:8006 and a
	// token such as root@pam!admin=SECRET.
	Provider func(endpoint, token string) string
	// VMs returns one resource with a count, at Address.
	VMs func(Fleet) string
}

// Address is the resource that VMs writes.
func (p Peer) Address() string { return p.Resource + ".node" }

// Install links the peer's binary into dir, under the name that a dev_overrides entry looks for.
func (p Peer) Install(dir string) error {
	path := os.Getenv(p.Variable)
	if path == "" {
		return fmt.Errorf("set %s to the path of %s's provider binary", p.Variable, p.Name)
	}
	if info, err := os.Stat(path); err != nil || info.IsDir() || !filepath.IsAbs(path) {
		return fmt.Errorf("%s=%s is not the absolute path of a file", p.Variable, path)
	}
	return os.Symlink(path, filepath.Join(dir, "terraform-provider-"+LocalName))
}
