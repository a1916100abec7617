package ha

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// survey is a change with all that Proxmox says about it.
type survey struct {
	Change
	*found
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

func look(ctx context.Context, api *proxmox.Client, c Change) (*survey, error) {
	s := &survey{Change: c, api: api, vms: make([]vm, len(c.Want.VMs))}
	err := s.refresh(ctx)
	if err != nil {
		return nil, err
	}
	if s.listing, err = api.Listing(ctx); err != nil {
		return nil, err
	}
	for _, host := range s.listing.Hosts {
		if len(c.Want.Hosts) == 0 || slices.Contains(c.Want.Hosts, host.Name) {
			s.hosts = append(s.hosts, host.Name)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, id := range c.Want.VMs {
		guest := s.listing.Guests[id]
		s.vms[i] = vm{VM: proxmox.VM{Host: guest.Host, ID: id}, container: guest.Container}
		if !guest.Container && s.listing.Online(guest.Host) {
			group.Go(func() error { return s.vms[i].read(ctx, api) })
		}
	}
	return s, group.Wait()
}

// refresh reads the HA configuration. A create looks for what any earlier one has left.
func (s *survey) refresh(ctx context.Context) (err error) {
	claim := s.Record.Claim
	if s.Before == nil {
		claim = ""
	}
	f, err := find(ctx, s.api, s.Want.Name, claim)
	if err != nil {
		return err
	}
	// Terraform drops the private state, and the claim with it, when the provider dies in an update.
	if s.found = f; s.Before != nil && claim == "" {
		s.Record.Claim = cmp.Or(f.claim(), mark.NewClaim())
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

// joins tells whether the VM is yet to be put under HA.
func (s *survey) joins(id int) bool {
	_, member := s.services[id]
	return !member
}

func (s *survey) locations() map[int]string {
	at := map[int]string{}
	for _, v := range s.vms {
		at[v.ID] = v.Host
	}
	return at
}

func (s *survey) record() Record {
	record := Record{Claim: s.Record.Claim, Members: map[int]Identity{}}
	for _, v := range s.vms {
		if record.Members[v.ID] = v.Identity; v.settings == nil {
			record.Members[v.ID] = s.Record.Members[v.ID]
		}
	}
	return record
}
