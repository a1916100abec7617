// Package inventory is the view of one Proxmox cluster that all resources of a run share. A run is one
// plan or one apply, and so one process of the provider. Each question goes to Proxmox once, unless the
// caller asks for an answer newer than some moment.
//
// The listing is the answer of /cluster/resources, which lags by up to ten seconds. Read inventory.go and
// guests.go first. Plan has what this run's plan will create, and Reservations what its creates have chosen.
package inventory

import (
	"context"
	"errors"
	"time"

	"terraform-provider-pve/internal/base/cache"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// Inventory reads one Proxmox cluster on behalf of all the resources of a plan or an apply.
type Inventory struct {
	API       *proxmox.Client
	Templates Templates
	Plan      Plan
	Reserved  Reservations

	listings           cache.Answers[struct{}, *proxmox.Listing]
	configs            cache.Answers[int, proxmox.Settings]
	hostPower          cache.Answers[string, map[int]proxmox.Power]
	bridges            cache.Answers[string, map[string]proxmox.Bridge]
	interfaces         cache.Answers[string, map[string]proxmox.Interface]
	sdnObjects         cache.Answers[proxmox.SDNKind, map[string]proxmox.SDNObject]
	vnetStates         cache.Answers[[2]string, VNetState]
	firewallNames      cache.Answers[int, []proxmox.FirewallName]
	replication        cache.Answers[struct{}, map[int][]proxmox.ReplicationJob]
	devices            devices
	files              files
	pools              cache.Answers[string, bool]
	datacenterFirewall cache.Answers[struct{}, bool]
	datacenter         cache.Answers[struct{}, proxmox.Datacenter]
	privileges         cache.Answers[[2]string, bool]
	volumeOwners       cache.Answers[[2]string, map[string]int]
}

// New returns an empty inventory. It makes no request.
func New(api *proxmox.Client) *Inventory {
	inv := &Inventory{API: api}
	inv.Templates.inventory = inv
	return inv
}

// Listing returns the cached listing, however old.
func (inv *Inventory) Listing(ctx context.Context) (*proxmox.Listing, error) {
	return inv.ListingSince(ctx, time.Time{})
}

// RecentListing returns a listing that is at most ten seconds old, which is how much Proxmox's own lags.
func (inv *Inventory) RecentListing(ctx context.Context) (*proxmox.Listing, error) {
	return inv.ListingSince(ctx, time.Now().Add(-10*time.Second))
}

// ListingSince returns a listing that was read no earlier than moment.
func (inv *Inventory) ListingSince(ctx context.Context, moment time.Time) (*proxmox.Listing, error) {
	return inv.listings.Since(ctx, struct{}{}, moment, func() (*proxmox.Listing, error) { return inv.API.Listing(ctx) })
}

// ForgetListing drops the cached listing after a VM has come or gone.
func (inv *Inventory) ForgetListing() { inv.listings.Forget(struct{}{}) }

// Config returns a VM's settings as first read in this run. They may be stale, so never base a write on them.
func (inv *Inventory) Config(ctx context.Context, guest proxmox.Guest) (proxmox.Settings, error) {
	return inv.configs.Get(ctx, guest.ID, func() (proxmox.Settings, error) {
		asked := time.Now()
		config, err := inv.API.VMConfig(ctx, proxmox.VM{Host: guest.Host, ID: guest.ID})
		if !proxmox.IsNotOnHost(err) {
			return config.Next, err
		}
		// It is gone, or has migrated since the listing. A create that overlooked it would make a duplicate.
		listing, listErr := inv.ListingSince(ctx, asked)
		if listErr != nil {
			return nil, listErr
		}
		if now, listed := listing.Guests[guest.ID]; listed && !now.Container && now.Host != guest.Host {
			config, err = inv.API.VMConfig(ctx, proxmox.VM{Host: now.Host, ID: now.ID})
		}
		return config.Next, err
	})
}

// ForgetConfig drops the cached config of a VM that has changed.
func (inv *Inventory) ForgetConfig(id int) { inv.configs.Forget(id) }

// HostPower returns the power state of each VM on a host, read no earlier than moment.
func (inv *Inventory) HostPower(ctx context.Context, host string, moment time.Time) (map[int]proxmox.Power, error) {
	return inv.hostPower.Since(ctx, host, moment, func() (map[int]proxmox.Power, error) { return inv.API.HostPower(ctx, host) })
}

// Bridges returns a host's bridges and VNets, read no earlier than moment.
func (inv *Inventory) Bridges(ctx context.Context, host string, moment time.Time) (map[string]proxmox.Bridge, error) {
	return inv.bridges.Since(ctx, host, moment, func() (map[string]proxmox.Bridge, error) { return inv.API.Bridges(ctx, host) })
}

// DatacenterFirewallOn tells whether any VM's rules have an effect.
func (inv *Inventory) DatacenterFirewallOn(ctx context.Context) (bool, error) {
	return inv.datacenterFirewall.Get(ctx, struct{}{}, func() (bool, error) { return inv.API.DatacenterFirewallOn(ctx) })
}

// InPool tells whether the listing shows a VM in a pool.
func (inv *Inventory) InPool(ctx context.Context, id int, pool string) bool {
	listing, err := inv.Listing(ctx)
	return err == nil && pool != "" && listing.Guests[id].Pool == pool
}

// PoolAbsent tells that a pool is known not to exist. It is false for one that the credentials may not audit.
func (inv *Inventory) PoolAbsent(ctx context.Context, name string) (bool, error) {
	return inv.pools.Get(ctx, name, func() (bool, error) {
		pool, err := inv.API.Pool(ctx, name)
		if proxmox.IsForbidden(err) {
			return false, nil
		}
		return pool == nil, err
	})
}

// ForgetPool drops the cached answer about a pool, which this run may yet create.
func (inv *Inventory) ForgetPool(name string) { inv.pools.Forget(name) }

// IsUnreadable tells that a listed VM has since moved, gone, lost its host or left what the credentials may see.
func IsUnreadable(err error) bool {
	return proxmox.IsNotOnHost(err) || proxmox.IsHostDown(err) || proxmox.IsForbidden(err)
}

// ErrUnreachable means that a VM may well exist, but cannot be looked at now.
var ErrUnreachable = errors.New("the VM is out of reach")

// Unreachable returns a problem whose cause is ErrUnreachable.
func Unreachable(summary, format string, args ...any) error {
	return problem.New(summary, format, args...).WithCause(ErrUnreachable)
}
