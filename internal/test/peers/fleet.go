package peers

import (
	"fmt"
	"strings"
)

// Fleet is a number of running full clones of a template that boots from scsi0 and has its
// cloud-init drive on ide2. Each gets Cores, MemoryMiB and DiskGiB, the guest agent, and a static
// address of Network on vmbr0.
type Fleet struct {
	Count int
	// Prefix names the VMs PREFIX-0 and up, and FirstID numbers them.
	Prefix  string
	FirstID int
	// Hosts take the VMs in turn.
	Hosts        []string
	TemplateID   int
	TemplateHost string
	Storage      string
	Pool         string // must exist; empty for none
}

// What every VM of a Fleet has.
const (
	Cores     = 4
	MemoryMiB = 4096
	DiskGiB   = 20
	// Network is reserved for benchmarks. The first VM has its tenth address.
	Network = "198.18.0.0/16"
	Gateway = "198.18.0.1"
)

// AddressHCL is the expression for a VM's address, with its prefix length.
const AddressHCL = `"${cidrhost("` + Network + `", 10 + count.index)}/16"`

// NameHCL is the expression for a VM's name.
func (f Fleet) NameHCL() string { return fmt.Sprintf(`"%s-${count.index}"`, f.Prefix) }

// IDHCL is the expression for a VM's id.
func (f Fleet) IDHCL() string { return fmt.Sprintf("%d + count.index", f.FirstID) }

// HostHCL is the expression for a VM's host.
func (f Fleet) HostHCL() string {
	return fmt.Sprintf(`element(["%s"], count.index)`, strings.Join(f.Hosts, `", "`))
}

func (f Fleet) poolHCL() string {
	if f.Pool == "" {
		return "null"
	}
	return fmt.Sprintf("%q", f.Pool)
}
