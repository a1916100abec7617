package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"terraform-provider-pve/internal/test/peers"
)

// contender is a provider and its way of writing the work.
type contender struct {
	peers.Peer
	localName, binary string
	maxApplies        int
}

// peerApplies lets a peer do as its users would when Proxmox loses a task's worker. This provider gets one apply.
const peerApplies = 8

// find checks the binaries before anything slow starts. A peer without a path stays out.
func (b *bench) find(provider, simulator, bpg, telmate string) error {
	var errs []error
	absolute := func(path string) string {
		path, err := filepath.Abs(path)
		if err == nil {
			_, err = exec.LookPath(path)
		}
		errs = append(errs, err)
		return path
	}
	b.simulator = absolute(simulator)
	b.ours = contender{localName: "pve", binary: absolute(provider), maxApplies: 1, Peer: peers.Peer{
		Name: "pve", Source: "terraform.local/pve-k8s/pve", Provider: ourProvider, VMs: ourVMs,
	}}
	if bpg != "" {
		b.peers = append(b.peers, contender{peers.BPG, peers.LocalName, absolute(bpg), peerApplies})
	}
	if telmate != "" {
		b.peers = append(b.peers, contender{peers.Telmate, peers.LocalName, absolute(telmate), peerApplies})
	}
	return errors.Join(errs...)
}

func ourProvider(endpoint, token string) string {
	return fmt.Sprintf(`provider "pve" {
  endpoint  = %q
  api_token = %q
  insecure  = true
}
`, endpoint, token)
}

func ourVMs(f peers.Fleet) string {
	return fmt.Sprintf(`resource "pve_k8s_node_vm" "node" {
  count      = %d
  cluster    = "bench"
  name       = %s
  vm_id      = %s
  hosts      = [%s]
  template   = "%d"
  storage    = %q
  cores      = %d
  memory_mib = %d
  disk_gib   = %d
  cpu_type   = "host"
  agent      = true
  networks   = [{ bridge = "vmbr0", address = %s, gateway = %q }]
}
`, f.Count, f.NameHCL(), f.IDHCL(), f.HostHCL(), f.TemplateID, f.Storage, peers.Cores, peers.MemoryMiB, peers.DiskGiB, peers.AddressHCL, peers.Gateway)
}

// fleet clones pvesim's template on shared storage, which every contender can do in one task.
func fleet(count, hosts int) peers.Fleet {
	f := peers.Fleet{Count: count, Prefix: "node", FirstID: 1000, TemplateID: 9001, TemplateHost: "pve1", Storage: "ceph-vm"}
	for i := range hosts {
		f.Hosts = append(f.Hosts, fmt.Sprintf("pve%d", i+1))
	}
	return f
}
