package ha

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// reconciler is a change with all that Proxmox says about it.
type reconciler struct {
	Change
	*entries
	api     *proxmox.Client
	listing *proxmox.Listing
	// hosts are the allowed ones that exist.
	hosts []string
	// vms has one entry for each of Want.VMs.
	vms []vm
}

type vm struct {
	// VM has no Host if the cluster lists no such guest.
	proxmox.VM
	Identity
	container bool
	// settings is nil if the VM is missing, moving or on a host that is down.
	settings proxmox.Settings
	role     mark.Role
}

func observe(ctx context.Context, api *proxmox.Client, c Change) (*reconciler, error) {
	r := &reconciler{Change: c, api: api, vms: make([]vm, len(c.Want.VMs))}
	err := r.refresh(ctx)
	if err != nil {
		return nil, err
	}
	if r.listing, err = api.Listing(ctx); err != nil {
		return nil, err
	}
	for _, host := range r.listing.Hosts {
		if len(c.Want.Hosts) == 0 || slices.Contains(c.Want.Hosts, host.Name) {
			r.hosts = append(r.hosts, host.Name)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, id := range c.Want.VMs {
		guest := r.listing.Guests[id]
		r.vms[i] = vm{VM: proxmox.VM{Host: guest.Host, ID: id}, container: guest.Container}
		if !guest.Container && r.listing.Online(guest.Host) {
			group.Go(func() error { return r.vms[i].read(ctx, api) })
		}
	}
	return r, group.Wait()
}

// refresh reads the HA configuration. A create looks for what any earlier one has left.
func (r *reconciler) refresh(ctx context.Context) (err error) {
	claim := r.Record.Claim
	if r.Before == nil {
		claim = ""
	}
	e, err := findEntries(ctx, r.api, r.Want.Name, claim)
	if err != nil {
		return err
	}
	// Terraform drops the private state, and the claim with it, when the provider dies in an update.
	if r.entries = e; r.Before != nil && claim == "" {
		r.Record.Claim = cmp.Or(e.claim(), mark.NewClaim())
	}
	return nil
}

func (v *vm) read(ctx context.Context, api *proxmox.Client) error {
	config, err := api.VMConfig(ctx, v.VM)
	if proxmox.IsNotOnHost(err) || proxmox.IsHostDown(err) {
		return nil
	} else if err != nil {
		return err
	}
	v.settings, v.UUID, v.Name = config.Next, config.Next.UUID(), config.Next["name"]
	v.Cluster, v.role = mark.Membership(config.Next["description"], v.ID)
	return nil
}

// isJoining reports whether the VM is yet to be put under HA.
func (r *reconciler) isJoining(id int) bool {
	_, member := r.services[id]
	return !member
}

func (r *reconciler) locations() map[int]string {
	at := map[int]string{}
	for _, v := range r.vms {
		at[v.ID] = v.Host
	}
	return at
}

func (r *reconciler) record() Record {
	record := Record{Claim: r.Record.Claim, Members: map[int]Identity{}}
	for _, v := range r.vms {
		if record.Members[v.ID] = v.Identity; v.settings == nil {
			record.Members[v.ID] = r.Record.Members[v.ID]
		}
	}
	return record
}
