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
	mappings           cache.Answers[struct{}, map[string]proxmox.PCIMapping]
	pools              cache.Answers[string, bool]
	datacenterFirewall cache.Answers[struct{}, bool]
}

// New dials nothing.
func New(api *proxmox.Client) *Inventory {
	inv := &Inventory{API: api}
	inv.Templates.inventory = inv
	return inv
}

// ForgetConfig is for a VM that has been changed.
func (inv *Inventory) ForgetConfig(id int) { inv.configs.Forget(id) }

// ForgetListing is for when a VM has come or gone.
func (inv *Inventory) ForgetListing() { inv.listings.Forget(struct{}{}) }

// HostPower returns the power state of each VM on a host, as asked for after a moment.
func (inv *Inventory) HostPower(ctx context.Context, host string, moment time.Time) (map[int]proxmox.Power, error) {
	return inv.hostPower.Since(ctx, host, moment, func() (map[int]proxmox.Power, error) { return inv.API.HostPower(ctx, host) })
}

// PCIMappings returns the datacenter's resource mappings by name.
func (inv *Inventory) PCIMappings(ctx context.Context) (map[string]proxmox.PCIMapping, error) {
	return inv.mappings.Get(ctx, struct{}{}, func() (map[string]proxmox.PCIMapping, error) { return inv.API.PCIMappings(ctx) })
}

// DatacenterFirewallOn tells whether any VM's rules have an effect.
func (inv *Inventory) DatacenterFirewallOn(ctx context.Context) (bool, error) {
	return inv.datacenterFirewall.Get(ctx, struct{}{}, func() (bool, error) { return inv.API.DatacenterFirewallOn(ctx) })
}

// ForgetPool is for a pool that was absent, and that this run may yet create.
func (inv *Inventory) ForgetPool(name string) { inv.pools.Forget(name) }

// Listing returns the one that this run has, however old.
func (inv *Inventory) Listing(ctx context.Context) (*proxmox.Listing, error) {
	return inv.ListingSince(ctx, time.Time{})
}

func (inv *Inventory) ListingSince(ctx context.Context, moment time.Time) (*proxmox.Listing, error) {
	return inv.listings.Since(ctx, struct{}{}, moment, func() (*proxmox.Listing, error) { return inv.API.Listing(ctx) })
}

// RecentListing is as new as the listing's own figures can be.
func (inv *Inventory) RecentListing(ctx context.Context) (*proxmox.Listing, error) {
	return inv.ListingSince(ctx, time.Now().Add(-10*time.Second))
}

// Config returns a VM's settings as first seen in this run. It serves to look at other VMs, and
// never as the ground for a write.
func (inv *Inventory) Config(ctx context.Context, guest proxmox.Guest) (proxmox.Settings, error) {
	return inv.configs.Get(ctx, guest.ID, func() (proxmox.Settings, error) {
		asked := time.Now()
		config, err := inv.API.VMConfig(ctx, proxmox.VM{Host: guest.Host, ID: guest.ID})
		if !proxmox.IsNotOnHost(err) {
			return config.Next, err
		}
		// It is gone, or has migrated since the listing. A create that missed it then would make its twin.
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

// IsUnreadable tells that a listed VM has since moved, gone or lost its host.
func IsUnreadable(err error) bool {
	return proxmox.IsNotOnHost(err) || proxmox.IsHostDown(err) || proxmox.IsForbidden(err)
}

// ErrUnreachable means that a VM may well exist, but cannot be looked at now.
var ErrUnreachable = errors.New("the VM is out of reach")

func Unreachable(summary, format string, args ...any) error {
	p := problem.New(summary, format, args...)
	p.Cause = ErrUnreachable
	return p
}

func (inv *Inventory) InPool(ctx context.Context, id int, pool string) bool {
	listing, err := inv.Listing(ctx)
	return err == nil && pool != "" && listing.Guests[id].Pool == pool
}

// PoolAbsent is false for a pool that the credentials may not audit.
func (inv *Inventory) PoolAbsent(ctx context.Context, name string) (bool, error) {
	return inv.pools.Get(ctx, name, func() (bool, error) {
		pool, err := inv.API.Pool(ctx, name)
		if proxmox.IsForbidden(err) {
			return false, nil
		}
		return pool == nil, err
	})
}
