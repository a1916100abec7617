package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

// ErrGone is proof that a VM no longer exists: its id is free, or is another machine's.
var ErrGone = errors.New("the VM no longer exists")

// ErrOutOfReach means that a VM may well exist, but cannot be looked at now.
var ErrOutOfReach = errors.New("the VM is out of reach")

// ErrHostDown is the ErrOutOfReach of a VM whose host does not answer.
var ErrHostDown = fmt.Errorf("%w: its host is down", ErrOutOfReach)

// Identity is what tells our VM from another with its id. An empty UUID or Claim matches any.
type Identity struct {
	ID          int
	UUID, Claim string
	// quiet leaves it to the caller to say that the id is another machine's.
	quiet bool
}

// Machine finds any VM by id, wherever it runs, and checks its SMBIOS UUID.
func (s *Service) Machine(ctx context.Context, id int, uuid string) (*Machine, error) {
	return s.find(ctx, Identity{ID: id, UUID: uuid})
}

// Subject is Machine without the warning that a node's owner gets of a recycled id.
func (s *Service) Subject(ctx context.Context, id int, uuid string) (Subject, error) {
	m, err := s.find(ctx, Identity{ID: id, UUID: uuid, quiet: true})
	return Subject{m}, err
}

func (s *Service) find(ctx context.Context, identity Identity) (*Machine, error) {
	m := &Machine{service: s, identity: identity, at: proxmox.VM{ID: identity.ID}}
	if err := m.reload(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

// pinUUID makes every later read insist on the UUID that the VM has now.
func (m *Machine) pinUUID() { m.identity.UUID = m.config.Current.UUID() }

// reload reads the VM where it was last seen. Any doubt is settled from a new listing.
func (m *Machine) reload(ctx context.Context) error {
	const looks = 4 // A migration can land between a listing and the read that follows.
	var moment time.Time
	var err error
	for look := range looks {
		started := time.Now()
		var config proxmox.VMConfig
		if err = m.locate(ctx, moment); err == nil {
			config, err = m.service.api.VMConfig(ctx, m.at)
		}
		switch {
		case err == nil:
			return m.accept(ctx, config)
		case proxmox.IsHostDown(err):
			err = m.hostDown()
		case !outOfSight(err) && !errors.Is(err, ErrOutOfReach):
			return err
		}
		if look > 0 && errors.Is(err, ErrOutOfReach) {
			break
		}
		moment = started
	}
	return err
}

// locate sets the VM's host from a listing made after moment. With no moment, a known host stands.
func (m *Machine) locate(ctx context.Context, moment time.Time) error {
	if m.at.Host != "" && moment.IsZero() {
		return nil
	}
	listing, err := m.service.listingSince(ctx, moment)
	if err != nil {
		return err
	}
	guest, listed := listing.Guests[m.at.ID]
	switch {
	case !listed:
		return m.unlisted(ctx)
	case guest.Container && moment.IsZero():
		return ErrOutOfReach
	case guest.Container:
		return m.stranger(ctx, "a container")
	}
	m.at.Host, m.listed = guest.Host, guest
	if !listing.Online(guest.Host) {
		return m.hostDown()
	}
	return nil
}

// unlisted tells a deleted VM from one that the credentials may not see.
func (m *Machine) unlisted(ctx context.Context) error {
	taken, err := m.service.api.IDTaken(ctx, m.at.ID)
	switch {
	case err != nil:
		return err
	case !taken:
		return cmp.Or(m.doubt(), ErrGone)
	}
	return outOfReach(fmt.Sprintf("VM %d is not visible", m.at.ID),
		"A guest has the id %[1]d, but these credentials may not audit it. If it left its pool, put it back; else grant VM.Audit on /vms/%[1]d. "+
			"If it is someone else's, drop the node with `terraform state rm`.", m.at.ID)
}

// doubt keeps a VM that we have known from counting as deleted on the word of what may be another cluster.
func (m *Machine) doubt() error {
	p := m.service.api.UnverifiedDeletion(fmt.Sprintf("VM %d", m.at.ID))
	if p == nil || m.identity.UUID == "" && m.identity.Claim == "" {
		return nil
	}
	p.Cause = ErrOutOfReach
	return p
}

func (m *Machine) hostDown() error {
	p := problem.New(fmt.Sprintf("The host of VM %d is down", m.at.ID),
		"%s does not answer, so VM %d can be neither read nor changed. Run again once the host is back, or, if the VM is under HA, once HA has moved it.", m.at.Host, m.at.ID)
	p.Cause = ErrHostDown
	return p
}

func outOfReach(summary, format string, args ...any) error {
	p := problem.New(summary, format, args...)
	p.Cause = ErrOutOfReach
	return p
}

// accept takes a config only if it is the VM's that we mean, so that nothing of a stranger's reaches state.
func (m *Machine) accept(ctx context.Context, config proxmox.VMConfig) error {
	settings := config.Current
	text, found := splitDescription(settings["description"], m.at.ID)
	switch {
	case m.identity.UUID == "":
	case settings.UUID() == "" && settings["lock"] != "":
		return outOfReach(fmt.Sprintf("VM %d is being made", m.at.ID),
			"It is locked (%s) and has no identity yet, as during a restore. Run again when that has ended.", settings["lock"])
	case !strings.EqualFold(settings.UUID(), m.identity.UUID):
		return m.stranger(ctx, fmt.Sprintf("another VM, %q, with another SMBIOS UUID", settings["name"]))
	}
	if m.identity.Claim != "" && found != nil && found.Claim != m.identity.Claim {
		return m.stranger(ctx, "a later create of "+found.Name)
	}
	m.config, m.text, m.mark = config, text, found
	return nil
}

func (m *Machine) stranger(ctx context.Context, who string) error {
	if err := m.doubt(); err != nil {
		return err
	}
	if m.identity.quiet {
		return ErrGone
	}
	problem.Warn(ctx, problem.New(fmt.Sprintf("VM %d is no longer ours", m.at.ID),
		"The id now belongs to %s, which is left alone. The VM that had it counts as deleted.", who))
	return ErrGone
}

// awaitUnlocked waits out a clone, migration or backup that holds the VM.
func (m *Machine) awaitUnlocked(ctx context.Context) error {
	if m.config.Current["lock"] == "" {
		return nil
	}
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		err := m.reload(ctx)
		if err == nil {
			err = m.checkLockLeft(ctx)
		}
		return m.config.Current["lock"] == "", err
	})
	if lock := m.config.Current["lock"]; ctx.Err() != nil && lock != "" {
		return problem.New(fmt.Sprintf("VM %d stays locked", m.at.ID),
			"Waiting for its %s lock: %w. If no such task is running, run `qm unlock %d` on %s.", lock, context.Cause(ctx), m.at.ID, m.at.Host)
	}
	return err
}
