package node

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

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
	err = wait.Until(ctx, attempt.run)
	if b.machine != nil {
		b.machine.uploads.Unsent(b.plannedUploads())
	}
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
	switch lost := proxmox.IsIDConflict(err, a.request.ID); {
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
			first := a.mark(id)
			first.Uploads = a.plannedUploads() // That saves a write before the upload.
			a.request.ID, a.request.Description = id, first.after("")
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
	m.pinUUID()
	a.machine = m
	return m.awaitUnlocked(ctx)
}
