package node

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/seedupload"
)

// Machine is a VM that has been found and whose identity has been checked.
type Machine struct {
	service  *Service
	identity Identity
	at       proxmox.VM
	listed   proxmox.Guest
	config   proxmox.VMConfig
	// text and mark are the two parts of the description.
	text string
	mark *mark
	// uploads is ahead of the mark's list of them.
	uploads seedupload.Tracker
}

// RetiresItself tells whether destroying the VM's own resource drains its node.
func (m *Machine) RetiresItself() bool {
	return m.mark != nil && (m.mark.OwnKubernetes || m.service.connections.DefaultKubernetes)
}

// try runs a step that is safe to repeat until nothing passing is in its way: a lock, someone's
// write, a migration, a lost reply. The VM is found and checked again before each repeat.
func (m *Machine) try(ctx context.Context, step func() error) error {
	var obstacle error
	lostReplies := 0
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		if obstacle != nil {
			if err := m.reload(ctx); err != nil {
				return false, err
			}
		}
		// Each attempt would leave a failed task in Proxmox's log, for as long as the backup takes.
		if proxmox.IsLockContention(obstacle) {
			if err := m.awaitBackup(ctx); err != nil {
				return false, err
			}
			if err := m.checkLockLeft(ctx); err != nil {
				return false, err
			}
		}
		err := step()
		if proxmox.IsOutcomeUnknown(err) {
			lostReplies++
		}
		passing := proxmox.IsLockContention(err) || proxmox.IsStaleDigest(err) || proxmox.IsNotOnHost(err) ||
			proxmox.IsOutcomeUnknown(err) && lostReplies <= maxLostReplies
		if !passing {
			return true, err
		}
		obstacle = err
		tflog.Debug(ctx, "Trying again", map[string]any{"vm_id": m.at.ID, "reason": err.Error()})
		return false, nil
	})
	if _, explained := errors.AsType[*problem.Problem](err); explained && m.inBackup() {
		return err
	}
	return withObstacle(ctx, err, obstacle)
}

const maxLostReplies = 3

// withObstacle says what an operation was waiting for when its time ran out.
func withObstacle(ctx context.Context, err, obstacle error) error {
	if err != nil && obstacle != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return fmt.Errorf("%w, while Proxmox answered: %s", context.Cause(ctx), obstacle.Error())
	}
	return err
}

// edit writes those of the wanted settings that differ. want runs again if the VM has changed.
func (m *Machine) edit(ctx context.Context, want func() (proxmox.Settings, error)) error {
	return m.try(ctx, func() error {
		changes, err := want()
		if err != nil {
			return err
		}
		maps.DeleteFunc(changes, func(key, value string) bool { return m.holds(key, value) })
		if len(changes) == 0 {
			return nil
		}
		if err := m.service.api.Configure(ctx, m.at, changes, m.config.Digest); err != nil {
			return err
		}
		m.assume(changes)
		return nil
	})
}

func (m *Machine) holds(key, value string) bool {
	if key == "description" {
		return normalizeDescription(m.config.Next[key]) == value
	}
	return m.config.Next[key] == value
}

// assume notes a write instead of reading it back. The digest is spent, and Current is not kept
// up, so whoever needs either reloads.
func (m *Machine) assume(changes proxmox.Settings) {
	maps.Copy(m.config.Next, changes)
	maps.DeleteFunc(m.config.Next, func(_, value string) bool { return value == "" })
	m.text, m.mark = splitDescription(m.config.Next["description"], m.at.ID)
	m.config.Digest = ""
	m.service.configs.forget(m.at.ID)
}

// set writes fixed values.
func (m *Machine) set(ctx context.Context, settings proxmox.Settings) error {
	return m.edit(ctx, func() (proxmox.Settings, error) { return maps.Clone(settings), nil })
}
