// Package ceph gives a Kubernetes cluster a pool and a key on the Ceph that Proxmox runs. Pools go
// through Proxmox's API. Keys go over SSH, since the API has no call for them.
package ceph

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/client/ssh"
)

// Cluster is Ceph as Proxmox's API shows it. It serves one operation.
type Cluster struct {
	api *proxmox.Client
	// host answers the API's Ceph calls.
	host   string
	online []string
	// PublicNetworks are the CIDRs in which monitors and OSDs listen.
	PublicNetworks []string
}

// Find looks for a host that is up and has Ceph.
func Find(ctx context.Context, api *proxmox.Client) (*Cluster, error) {
	status, err := api.ClusterStatus(ctx)
	if err != nil {
		return nil, err
	}
	c := &Cluster{api: api}
	for _, host := range status.Hosts {
		if host.Online {
			c.online = append(c.online, host.Name)
		}
	}
	var failures []string
	for _, c.host = range c.online {
		if c.PublicNetworks, err = api.CephPublicNetworks(ctx, c.host); err == nil {
			return c, nil
		}
		if proxmox.IsForbidden(err) || ctx.Err() != nil {
			return nil, err
		}
		failures = append(failures, fmt.Sprintf("  %s: %v", c.host, err))
	}
	return nil, problem.New("No Proxmox host has a Ceph that answers",
		"%s\n\nSet Ceph up with `pveceph install`, `pveceph init` and `pveceph mon create`, or look at `ceph status` on a host. "+
			"A Ceph cluster outside Proxmox cannot be managed from here.", strings.Join(failures, "\n"))
}

// Pool returns nil if there is no such pool.
func (c *Cluster) Pool(ctx context.Context, name string) (*proxmox.CephPool, error) {
	return c.api.CephPool(ctx, c.host, name)
}

// Admin is a Cluster with a host on which Ceph's own commands run.
type Admin struct {
	*Cluster
	shell
	FSID string
	// Monitors are host:port, in order.
	Monitors []string
}

// LogIn finds a host that SSH reaches and whose `ceph` reaches the monitors.
func (c *Cluster) LogIn(ctx context.Context, ssh *ssh.Client) (*Admin, error) {
	var first error
	for _, host := range c.online {
		a := &Admin{Cluster: c, shell: shell{ssh: ssh, sshHost: host}}
		var dump monitorMap
		err := a.cephJSON(ctx, &dump, "mon", "dump")
		if err == nil {
			a.FSID = dump.FSID
			a.Monitors, err = dump.addresses()
			return a, err
		}
		// A host without Ceph says the least about what is wrong.
		if first == nil || exited(first, statusNoProgram) {
			first = err
		}
		if ctx.Err() != nil {
			break
		}
	}
	if _, explained := errors.AsType[*problem.Problem](first); explained {
		return nil, first
	}
	return nil, problem.New("The ceph command works on no host",
		"Tried %s. %w\n\nCheck that `ceph status` works there as root.", strings.Join(c.online, ", "), first)
}
