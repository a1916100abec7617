// Package ceph gives a Kubernetes cluster a pool and a key on the Ceph that Proxmox runs. Pools go
// through Proxmox's API. Keys go over SSH, since the API has no call for them.
package ceph

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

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
	ssh     *ssh.Client
	sshHost string
	FSID    string
	// Monitors are host:port, in order.
	Monitors []string
}

// LogIn finds a host that SSH reaches and whose `ceph` reaches the monitors.
func (c *Cluster) LogIn(ctx context.Context, ssh *ssh.Client) (*Admin, error) {
	var first error
	for _, host := range c.online {
		a := &Admin{Cluster: c, ssh: ssh, sshHost: host}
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

// monitorMap is what `ceph mon dump` prints.
type monitorMap struct {
	FSID string
	Mons []struct {
		PublicAddrs struct {
			Addrvec []struct{ Type, Addr string }
		} `json:"public_addrs"`
	}
}

// addresses are those of protocol v1, which the kernel's client assumes. Only where no monitor
// speaks it are they those of v2.
func (m monitorMap) addresses() ([]string, error) {
	byProtocol := map[string][]string{}
	for _, mon := range m.Mons {
		for _, entry := range mon.PublicAddrs.Addrvec {
			text, _, _ := strings.Cut(entry.Addr, "/")
			address, err := netip.ParseAddrPort(text)
			if err != nil {
				return nil, fmt.Errorf("a Ceph monitor has the address %.100q: %w", entry.Addr, err)
			}
			byProtocol[entry.Type] = append(byProtocol[entry.Type], address.String())
		}
	}
	for _, protocol := range []string{"v1", "v2"} {
		if found := byProtocol[protocol]; len(found) > 0 && m.FSID != "" {
			return slices.Sorted(slices.Values(found)), nil
		}
	}
	return nil, errors.New("`ceph mon dump` lists no fsid or no monitor")
}

const (
	connectSeconds = "20"
	// rbd waits for ever on a pool whose placement groups are not active.
	commandTimeout = 3 * time.Minute

	statusNotFound  = 2
	statusNoProgram = 127
)

var errNoAnswer = errors.New("there was no answer from Ceph in 3 minutes; see in `ceph status` whether the pool's placement groups " +
	"are active, which takes OSDs on at least min_size hosts")

func (a *Admin) run(ctx context.Context, program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, errNoAnswer)
	defer cancel()
	return a.ssh.Run(ctx, a.sshHost, program, args...)
}

func (a *Admin) ceph(ctx context.Context, args ...string) ([]byte, error) {
	return a.run(ctx, "ceph", slices.Concat(args, []string{"--connect-timeout", connectSeconds})...)
}

func (a *Admin) cephJSON(ctx context.Context, out any, args ...string) error {
	output, err := a.ceph(ctx, slices.Concat(args, []string{"--format", "json"})...)
	if err != nil {
		return err
	}
	return decode(output, out, "ceph "+args[0]+" "+args[1])
}

func (a *Admin) rbdJSON(ctx context.Context, out any, args ...string) error {
	output, err := a.run(ctx, "rbd", slices.Concat(args, []string{"--format", "json"})...)
	if err != nil {
		return err
	}
	return decode(output, out, "rbd "+args[0])
}

// decode skips the lines that a login script printed. Its error quotes nothing, as the output may hold a key.
func decode(output []byte, out any, command string) error {
	for rest := output; len(rest) > 0; _, rest, _ = bytes.Cut(rest, []byte("\n")) {
		if (rest[0] == '{' || rest[0] == '[') && json.Unmarshal(rest, out) == nil {
			return nil
		}
	}
	return fmt.Errorf("`%s` did not print the JSON that was expected; check that the SSH user's login scripts end their output with a newline", command)
}

func exited(err error, status int) bool {
	exit, ok := errors.AsType[*ssh.ExitError](err)
	return ok && exit.Status == status
}
