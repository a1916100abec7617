package node

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/poll"
	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/proxmox"
)

// route is the clone request that gets nearest to the site. Proxmox clones across hosts only from
// and onto shared storage; travel does the rest.
func (b *build) route() proxmox.Clone {
	t, listing := b.site.template, b.survey.listing
	clone := proxmox.Clone{Name: b.spec.Name, Pool: b.spec.Pool, Linked: b.spec.LinkedClone}
	beside, _ := listing.Storage(b.site.storage.Name, t.Host)
	if beside.Available && !clone.Linked {
		clone.Storage = b.spec.Storage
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

// clone copies the template under an id that nobody else has. Proxmox reserves no ids, so the
// clone itself decides each race, and a loser has created nothing.
func (b *build) clone(ctx context.Context) error {
	s := b.service
	queue, err := s.queueForStorage(ctx, b.site.storage, b.site.template.Host)
	if err != nil {
		return err
	}
	defer queue.leave()
	attempt := cloneAttempt{build: b, queue: queue, request: b.route()}
	err = poll.Until(ctx, attempt.run)
	if err != nil && b.machine == nil && ctx.Err() != nil && attempt.request.ID != 0 {
		problem.Warn(ctx, problem.New("The clone for "+b.spec.Name+" may still be running",
			"If it finishes as VM %d, the next apply replaces it, and a destroy removes it.", attempt.request.ID))
	}
	if err != nil {
		return fmt.Errorf("cloning template %d: %w", b.site.template.ID, withObstacle(ctx, err, attempt.obstacle))
	}
	return nil
}

type cloneAttempt struct {
	*build
	queue    *copyQueue
	request  proxmox.Clone
	obstacle error
	// lostReplies counts requests for this id that may have taken effect.
	lostReplies int
}

func (a *cloneAttempt) run(ctx context.Context) (bool, error) {
	if a.request.ID == 0 {
		if err := a.chooseID(ctx); err != nil {
			return false, err
		}
	}
	err := a.service.api.Clone(ctx, a.site.template.VM, a.request)
	a.obstacle = err
	if proxmox.IsStorageBusy(err) {
		a.queue.narrow()
	}
	switch lost := proxmox.LostID(err, a.request.ID); {
	case err == nil:
		return true, a.take(ctx)
	case proxmox.IsOutcomeUnknown(err) && a.lostReplies < maxLostReplies:
		// Asking again for the same id cannot make a twin: it works, or collides with the first.
		a.lostReplies++
		return false, nil
	case lost && a.lostReplies > 0:
		return a.recognise(ctx)
	case lost && a.spec.ID != 0 && proxmox.IsLockContention(err):
		return false, nil
	case lost:
		a.giveUpID()
		return false, nil
	case proxmox.IsLockContention(err):
		return false, nil
	}
	return false, err
}

func (a *cloneAttempt) chooseID(ctx context.Context) error {
	s := a.service
	for {
		id, err := s.ledger.claimID(a.entry, a.survey.listing, a.spec)
		if err != nil {
			return err
		}
		// After a collision there may be many guests that we cannot see, and asking is cheaper than cloning.
		taken := false
		if a.obstacle != nil {
			if taken, err = s.api.IDTaken(ctx, id); err != nil {
				return err
			}
		}
		if !taken {
			a.request.ID, a.request.Description = id, a.mark(id).after("")
			return nil
		}
		s.ledger.loseID(a.entry)
	}
}

func (a *cloneAttempt) giveUpID() {
	a.service.ledger.loseID(a.entry)
	a.request.ID, a.lostReplies = 0, 0
}

// recognise settles whether the VM that has our id came from our own unanswered request.
func (a *cloneAttempt) recognise(ctx context.Context) (bool, error) {
	if err := a.service.awaitClonesOf(ctx, a.site.template); err != nil {
		return false, err
	}
	m, err := a.service.find(ctx, Identity{ID: a.request.ID})
	switch {
	case errors.Is(err, ErrGone):
		return false, nil
	case err == nil && m.mark != nil && m.mark.Claim == a.claim:
		return true, a.take(ctx)
	case err == nil || errors.Is(err, ErrOutOfReach):
		a.giveUpID()
		return false, nil
	}
	return false, err
}

// take reads the new VM, and from here on knows it by its UUID.
func (a *cloneAttempt) take(ctx context.Context) error {
	at := proxmox.VM{Host: a.site.template.Host, ID: a.request.ID}
	if a.request.Host != "" {
		at.Host = a.request.Host
	}
	m := &Machine{service: a.service, identity: Identity{ID: at.ID, Claim: a.claim}, at: at}
	if err := m.reload(ctx); err != nil {
		return err
	}
	if m.mark == nil {
		return problem.New("The clone for "+a.spec.Name+" cannot be told from a stranger's VM", "VM %d lacks the mark that was asked for, so it is left alone. Look at it in Proxmox.", at.ID)
	}
	m.identity.UUID = m.config.Current.UUID()
	a.machine = m
	return m.awaitUnlocked(ctx)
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
			if err := api.MoveDisk(ctx, m.at, drive.Slot, b.site.storage.Name, m.config.Digest); err != nil {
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
