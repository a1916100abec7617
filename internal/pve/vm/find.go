package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
)

// ErrGone is proof that a VM no longer exists: its id is free, or is another machine's.
var ErrGone = errors.New("the VM no longer exists")

// ErrHostDown is the inventory.ErrUnreachable of a VM whose host does not answer.
var ErrHostDown = fmt.Errorf("%w: its host is down", inventory.ErrUnreachable)

// Identity is what tells our VM from another with its id. An empty UUID or Claim matches any.
type Identity struct {
	ID          int
	UUID, Claim string
	// Quiet suppresses the warning that the id now belongs to another machine.
	Quiet bool
}

// Find looks a VM up on whichever host has it, and checks its identity.
func Find(ctx context.Context, inv *inventory.Inventory, identity Identity) (*Machine, error) {
	return FindOn(ctx, inv, "", identity)
}

// FindOn is Find for a VM that was last seen on a host, which saves a listing.
func FindOn(ctx context.Context, inv *inventory.Inventory, host string, identity Identity) (*Machine, error) {
	m := &Machine{inventory: inv, API: inv.API, Identity: identity, At: proxmox.VM{Host: host, ID: identity.ID}}
	if err := m.Reload(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

// PinUUID makes every later read require the UUID that the VM has now.
func (m *Machine) PinUUID() { m.Identity.UUID = m.Config.Current.UUID() }

// Reload reads the VM where it was last seen. If it is not there, a new listing says where it is.
func (m *Machine) Reload(ctx context.Context) error {
	const attempts = 4 // A migration can land between a listing and the read that follows.
	var moment time.Time
	var err error
	for attempt := range attempts {
		started := time.Now()
		var config proxmox.VMConfig
		if err = m.locate(ctx, moment); err == nil {
			config, err = m.API.VMConfig(ctx, m.At)
		}
		switch {
		case err == nil:
			return m.accept(ctx, config)
		case proxmox.IsHostDown(err):
			err = m.HostDownError()
		case !inventory.IsUnreadable(err) && !errors.Is(err, inventory.ErrUnreachable):
			return err
		}
		if attempt > 0 && errors.Is(err, inventory.ErrUnreachable) {
			break
		}
		moment = started
	}
	return err
}

// locate sets the VM's host from a listing made after moment. With a zero moment, a known host is trusted.
func (m *Machine) locate(ctx context.Context, moment time.Time) error {
	if m.At.Host != "" && moment.IsZero() {
		return nil
	}
	listing, err := m.inventory.ListingSince(ctx, moment)
	if err != nil {
		return err
	}
	guest, listed := listing.Guests[m.At.ID]
	switch {
	case !listed:
		return m.unlisted(ctx)
	case guest.Container && moment.IsZero():
		return inventory.ErrUnreachable
	case guest.Container:
		return m.idReused(ctx, "a container")
	}
	m.At.Host, m.Listed = guest.Host, guest
	if !listing.Online(guest.Host) {
		return m.HostDownError()
	}
	return nil
}

// unlisted tells a deleted VM from one that the credentials may not see.
func (m *Machine) unlisted(ctx context.Context) error {
	taken, err := m.API.IDTaken(ctx, m.At.ID)
	switch {
	case err != nil:
		return err
	case !taken:
		return cmp.Or(m.refuseIfOtherProxmox(), ErrGone)
	}
	return inventory.Unreachable(fmt.Sprintf("VM %d is not visible", m.At.ID),
		"A guest has the id %[1]d, but these credentials may not audit it. If it left its pool, put it back; else grant VM.Audit on /vms/%[1]d. "+
			"If it is someone else's, drop the node with `terraform state rm`.", m.At.ID)
}

// refuseIfOtherProxmox keeps a known VM from counting as deleted when the endpoint may be another Proxmox cluster.
func (m *Machine) refuseIfOtherProxmox() error {
	p := m.API.UnverifiedDeletion(fmt.Sprintf("VM %d", m.At.ID))
	if p == nil || m.Identity.UUID == "" && m.Identity.Claim == "" {
		return nil
	}
	return p.WithCause(inventory.ErrUnreachable)
}

// HostDownError returns the problem whose cause is ErrHostDown.
func (m *Machine) HostDownError() error {
	return problem.New(fmt.Sprintf("The host of VM %d is down", m.At.ID),
		"%s does not answer, so VM %d can be neither read nor changed. Run again once the host is back, or, if the VM is under HA, once HA has moved it.",
		m.At.Host, m.At.ID).WithCause(ErrHostDown)
}

// accept stores a config only if it has our identity, so that nothing of another VM reaches the state.
func (m *Machine) accept(ctx context.Context, config proxmox.VMConfig) error {
	settings := config.Current
	text, found := mark.ReadNode(settings["description"], m.At.ID)
	switch {
	case m.Identity.UUID == "":
	case settings.UUID() == "" && settings["lock"] != "":
		return inventory.Unreachable(fmt.Sprintf("VM %d is being made", m.At.ID),
			"It is locked (%s) and has no identity yet, as during a restore. Run again when that has ended.", settings["lock"])
	case !strings.EqualFold(settings.UUID(), m.Identity.UUID):
		return m.idReused(ctx, fmt.Sprintf("another VM, %q, with another SMBIOS UUID", settings["name"]))
	}
	if m.Identity.Claim != "" && found != nil && found.Claim != m.Identity.Claim {
		return m.idReused(ctx, "a later create of "+found.Name)
	}
	volumes := append(config.Current.Volumes(), config.Next.Volumes()...)
	owners := inventory.AllOwnedBy(m.At.ID, volumes)
	if isNew := found != nil && found.Unfinished; !isNew && !settings.IsTemplate() {
		var err error
		if owners, err = m.inventory.VolumeOwners(ctx, m.At.Host, volumes); err != nil {
			return err
		}
	}
	config.Current, config.Next = config.Current.WithOwners(owners), config.Next.WithOwners(owners)
	m.Config, m.Notes, m.Mark, m.owners = config, text, found, owners
	return nil
}

func (m *Machine) idReused(ctx context.Context, who string) error {
	if err := m.refuseIfOtherProxmox(); err != nil {
		return err
	}
	if m.Identity.Quiet {
		return ErrGone
	}
	problem.Warn(ctx, problem.New(fmt.Sprintf("VM %d is no longer ours", m.At.ID),
		"The id now belongs to %s, which is left alone. The VM that had it counts as deleted.", who))
	return ErrGone
}

func IgnoreGone(err error) error {
	if errors.Is(err, ErrGone) {
		return nil
	}
	return err
}
