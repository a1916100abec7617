package node

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/client/proxmox"
)

// route is the clone request that gets nearest to the site. Proxmox clones across hosts only from
// and onto shared storage; travel does the rest.
func (b *build) route() proxmox.Clone {
	t, listing := b.site.template, b.survey.listing
	clone := proxmox.Clone{Name: b.spec.Name, Pool: b.spec.Pool, Linked: b.spec.LinkedClone}
	beside, _ := listing.Storage(b.site.storage.Name, t.Host)
	if beside.Available && !clone.Linked {
		boot, _ := bootDisk(t.settings, t.ID)
		clone.Storage, clone.Format = b.spec.Storage, beside.CloneFormat(boot)
	}
	ontoShared := clone.Storage == "" || beside.Shared
	if t.Host != b.site.host.Name && t.shared(listing) && ontoShared && b.templateReaches() {
		clone.Host = b.site.host.Name
	}
	return clone
}

// templateReaches tells whether the site has every storage that the template is on.
func (b *build) templateReaches() bool {
	for _, drive := range b.site.template.settings.Drives() {
		if storage, _ := b.survey.listing.Storage(drive.Storage(), b.site.host.Name); drive.Storage() != "" && !storage.Available {
			return false
		}
	}
	return true
}

// travel brings a clone to its host and storage, before it first starts.
func (b *build) travel(ctx context.Context) error {
	m, api, host := b.machine, b.service.api, b.site.host.Name
	if m.at.Host == host && len(b.strayDisks()) == 0 {
		return nil
	}
	queue, err := b.service.queueForStorage(ctx, b.site.storage, host)
	if err != nil {
		return err
	}
	defer queue.leave()
	err = m.try(ctx, func() error {
		if m.at.Host == host {
			return nil
		}
		// Someone may have put the leftover of an interrupted create under HA.
		if power, err := api.Power(ctx, m.at); err != nil {
			return err
		} else if power.HA.Managed() {
			return m.migrateUnderHA(ctx, host)
		}
		target := ""
		if len(b.strayDisks()) > 0 {
			target = b.site.storage.Name
		}
		if err := api.Migrate(ctx, m.at, host, target); err != nil {
			return err
		}
		m.at.Host = host
		return m.reload(ctx)
	})
	if err == nil && m.at.Host != host {
		err = errors.New("its task ended, but it is on " + m.at.Host + "; apply again")
	}
	if err != nil {
		return fmt.Errorf("migrating VM %d to %s: %w", m.at.ID, host, err)
	}
	return m.try(ctx, func() error {
		for _, drive := range b.strayDisks() {
			format := ""
			if !drive.IsCloudInit() {
				format = b.site.storage.CopyFormat()
			}
			if err := api.MoveDisk(ctx, m.at, drive.Slot, b.site.storage.Name, format, m.config.Digest); err != nil {
				return fmt.Errorf("moving %s of VM %d: %w", drive.Slot, m.at.ID, err)
			}
			if err := m.reload(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// strayDisks returns the cloned volumes that are not yet on the storage that was asked for.
func (b *build) strayDisks() []proxmox.Drive {
	var stray []proxmox.Drive
	for _, drive := range b.machine.config.Next.Drives() {
		_, cloned := b.site.template.settings[drive.Slot]
		if b.spec.Storage != "" && !b.spec.LinkedClone && cloned && drive.Owner() == b.machine.at.ID && drive.Storage() != b.spec.Storage {
			stray = append(stray, drive)
		}
	}
	return stray
}
