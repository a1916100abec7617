package vm

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/inventory"
)

// Creation says how to make a VM, by a clone or from nothing.
type Creation struct {
	// Host is where the VM will be, and Source the template if it is a clone.
	Host   string
	Source proxmox.VM
	// Claim is the one in a node's mark. It is empty for a template.
	Claim string

	// NextID returns an id that looks free, and LoseID is told when that one is someone else's.
	NextID func() (int, error)
	LoseID func()
	// FixedID tells that no other id will do, so a lock on this one is waited out.
	FixedID bool

	// Send makes the request, with a description that marks the VM, and IsOurs looks for that mark.
	Send   func(id int) error
	IsOurs func(*Machine) bool
}

// Create makes a VM under an id that nobody else has. Proxmox reserves no ids, so the request itself
// decides each race, and a loser has created nothing. It returns the VM once that exists, even beside an error.
func Create(ctx context.Context, inv *inventory.Inventory, c Creation) (*Machine, error) {
	a := &createAttempt{Creation: c, inventory: inv}
	err := wait.Until(ctx, a.run)
	return a.machine, withObstacle(ctx, err, a.obstacle)
}

type createAttempt struct {
	Creation
	inventory *inventory.Inventory
	id        int
	// obstacle is the answer to the last request.
	obstacle error
	// lostReplies counts the requests for this id that may have taken effect.
	lostReplies int
	volumes     volumeWait
	machine     *Machine
}

func (a *createAttempt) run(ctx context.Context) (bool, error) {
	if err := a.chooseID(ctx); err != nil {
		return false, err
	}
	err := a.Send(a.id)
	a.obstacle = err
	switch lost := proxmox.IsIDConflict(err, a.id); {
	case err == nil:
		return true, a.readBack(ctx)
	case proxmox.IsOutcomeUnknown(err) && a.lostReplies < maxLostReplies:
		// Asking again for the same id cannot make a second VM: it works, or collides with the first.
		a.lostReplies++
		return false, nil
	case lost && a.lostReplies > 0:
		return a.recognise(ctx)
	case lost && a.FixedID && proxmox.IsLockContention(err):
		return false, nil
	case lost:
		a.giveUpID()
		return false, nil
	case proxmox.IsLockContention(err):
		return false, nil
	case proxmox.IsVolumeMissing(err): // Proxmox has removed what the failed task made.
		return false, a.volumes.pause(ctx, err, namesLocalVolume(ctx, a.inventory, err, nil))
	}
	return false, err
}

func (a *createAttempt) chooseID(ctx context.Context) (err error) {
	for a.id == 0 {
		if a.id, err = a.NextID(); err != nil || a.obstacle == nil {
			return err
		}
		// After a collision there may be many guests that we cannot see, and asking is cheaper than cloning.
		if taken, err := a.inventory.API.IDTaken(ctx, a.id); err != nil {
			return err
		} else if taken {
			a.giveUpID()
		}
	}
	return nil
}

func (a *createAttempt) giveUpID() {
	a.LoseID()
	a.id, a.lostReplies = 0, 0
}

// recognise finds out whether the VM that has our id came from our own unanswered request.
func (a *createAttempt) recognise(ctx context.Context) (bool, error) {
	if a.Source.ID == 0 {
		a.inventory.ForgetListing()
	} else if err := a.inventory.Templates.AwaitClonesOf(ctx, a.Source); err != nil {
		return false, err
	}
	m, err := Find(ctx, a.inventory, Identity{ID: a.id})
	if err == nil && a.Source.ID == 0 && m.Config.Current["lock"] == "create" { // Proxmox hides the description until that lock is lifted.
		err = m.AwaitUnlocked(ctx)
	}
	switch {
	case errors.Is(err, ErrGone):
		return false, nil
	case err == nil && a.IsOurs(m):
		return true, a.readBack(ctx)
	case err == nil || errors.Is(err, inventory.ErrUnreachable):
		a.giveUpID()
		return false, nil
	}
	return false, err
}

// readBack reads the new VM, which from here on is known by its UUID.
func (a *createAttempt) readBack(ctx context.Context) error {
	m, err := FindOn(ctx, a.inventory, a.Host, Identity{ID: a.id, Claim: a.Claim, Quiet: a.Claim == ""})
	if err != nil {
		return err
	}
	if !a.IsOurs(m) {
		return problem.New(fmt.Sprintf("Cannot prove that VM %d is ours", a.id), "It lacks the mark that was asked for, so it is left alone. Look at it in Proxmox.")
	}
	m.PinUUID()
	a.machine = m
	return m.AwaitUnlocked(ctx)
}

// Destroy deletes a stopped VM, and makes sure that it is gone. Proxmox spares the volumes that the VM does not own.
func (m *Machine) Destroy(ctx context.Context) error {
	if err := m.Retry(ctx, func() error { return m.API.Destroy(ctx, m.At) }); err != nil && !errors.Is(err, ErrGone) {
		return fmt.Errorf("destroying VM %d: %w", m.At.ID, err)
	}
	// Its memory and its name are free for a create later in this run.
	m.inventory.ForgetConfig(m.At.ID)
	m.inventory.ForgetListing()
	return m.confirmGone(ctx)
}

// confirmGone keeps a VM that survived its destroy from dropping out of the state. Another VM may have the id already.
func (m *Machine) confirmGone(ctx context.Context) error {
	if taken, err := m.API.IDTaken(ctx, m.At.ID); err != nil || !taken {
		return err
	}
	listing, err := m.API.Listing(ctx)
	if err != nil {
		return err
	}
	guest, listed := listing.Guests[m.At.ID]
	if !listed {
		return nil
	}
	config, err := m.API.VMConfig(ctx, proxmox.VM{Host: guest.Host, ID: guest.ID})
	switch {
	case inventory.IsUnreadable(err):
		return nil
	case err == nil && config.Current.UUID() != "" && config.Current.UUID() == m.Config.Current.UUID():
		return problem.New(fmt.Sprintf("VM %d is still there", guest.ID), "Proxmox reported it destroyed, but %s has it. Run again.", guest.Host)
	}
	return err
}

// Unprotect lifts the protection that a template passes on, which forbids removing a drive or the VM.
func (m *Machine) Unprotect(ctx context.Context) error {
	if !m.Config.Next.Protected() {
		return nil
	}
	if err := m.Set(ctx, proxmox.Settings{"protection": ""}); err != nil {
		return err
	}
	return m.Reload(ctx)
}
