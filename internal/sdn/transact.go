package sdn

import (
	"context"
	"errors"
	"slices"
	"time"

	"terraform-provider-pve/internal/poll"
	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/proxmox"
)

const (
	// lockWait outlasts another run, which holds the lock only while it stages.
	lockWait = 5 * time.Second
	unlock   = "If nobody is editing SDN, release it by running this on any host, then run again:\n\n  pvesh delete /cluster/sdn/lock --force 1"
)

// transact stages the steps that decide returns and applies them, or leaves SDN as it was.
// Writes ignore an interrupt, which is heeded between them, so that it is known what to undo.
func (v Service) transact(ctx context.Context, name string, decide func(*survey) ([]step, error)) error {
	done, err := takeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	lock, err := v.lock(ctx)
	if err != nil {
		return err
	}
	upid, err := v.commit(ctx, name, lock, decide)
	if upid == "" {
		return errors.Join(err, v.unlock(context.WithoutCancel(ctx), lock))
	}
	// The change is made. An error now would have Terraform replace a good network.
	if err := v.API.Wait(ctx, upid); err != nil {
		problem.Warn(ctx, problem.New("The network "+name+" is applied, but hosts may not have reloaded", "%w", err))
	}
	return nil
}

// commit returns the reload's task, if it began one. Only then has the lock been released.
func (v Service) commit(ctx context.Context, name string, lock proxmox.SDNLock, decide func(*survey) ([]step, error)) (upid string, err error) {
	before, err := look(ctx, v.API)
	if err != nil {
		return "", err
	}
	steps, err := decide(before)
	resumed := slices.ContainsFunc(before.objects, func(o proxmox.SDNObject) bool { return o.State != "" && before.owns(name, o) })
	if err != nil || len(steps) == 0 && !resumed {
		return "", err
	}
	steady := context.WithoutCancel(ctx)
	for i, t := range steps {
		if err = context.Cause(ctx); err == nil {
			err = t.run(steady, v.API, lock)
		}
		if err != nil {
			if proxmox.IsOutcomeUnknown(err) {
				i++
			}
			return "", errors.Join(err, v.undo(steady, name, lock, steps[:i]))
		}
	}
	// Proxmox 8 has no lock, so someone may have staged a change meanwhile.
	staged, err := look(ctx, v.API)
	if err == nil {
		err = staged.refusePending(name, func(o proxmox.SDNObject) bool {
			return before.find(o.Kind, o.ID).State == o.State ||
				slices.ContainsFunc(steps, func(t step) bool { return t.object.Kind == o.Kind && t.object.ID == o.ID })
		})
	}
	if err == nil {
		if upid, err = v.API.CommitSDN(steady, lock); err == nil || v.committed(steady, name) {
			return upid, nil
		}
	}
	return "", errors.Join(err, v.undo(steady, name, lock, steps))
}

// committed tells whether an apply took effect although its reply was lost.
func (v Service) committed(ctx context.Context, name string) bool {
	s, err := look(ctx, v.API)
	return err == nil && !slices.ContainsFunc(s.objects, func(o proxmox.SDNObject) bool { return o.State != "" && s.owns(name, o) })
}

// undo does without Proxmox 9's rollback, which would also discard what is not ours.
func (v Service) undo(ctx context.Context, name string, lock proxmox.SDNLock, steps []step) error {
	for _, t := range slices.Backward(steps) {
		if err := t.undo(ctx, v.API, lock); err != nil {
			return problem.New("Changes to the network "+name+" are still staged",
				"Taking them back failed: %w. Run again: that resumes a create, and otherwise lists what is pending and how to clear it.", err)
		}
	}
	return nil
}

func (v Service) lock(ctx context.Context) (lock proxmox.SDNLock, err error) {
	if has, err := hasLock(ctx, v.API); err != nil || !has {
		return "", err
	}
	giveUp := time.Now().Add(lockWait)
	err = poll.Until(ctx, func(ctx context.Context) (bool, error) {
		var err error
		lock, err = v.API.LockSDN(context.WithoutCancel(ctx))
		if (proxmox.IsSDNLocked(err) || proxmox.IsLockContention(err)) && time.Now().Before(giveUp) {
			return false, nil
		}
		return true, err
	})
	switch {
	case proxmox.IsSDNLocked(err):
		return "", problem.New("SDN is locked", "Someone holds the lock, or a run that held it was killed: it never expires. %s", unlock)
	case proxmox.IsOutcomeUnknown(err):
		return "", problem.New("SDN may be left locked", "The reply with the lock's token was lost: %w. %s", err, unlock)
	}
	return lock, err
}

func (v Service) unlock(ctx context.Context, lock proxmox.SDNLock) error {
	if lock == "" {
		return nil
	}
	err := v.API.UnlockSDN(ctx, lock)
	if err != nil {
		err = v.API.UnlockSDN(ctx, lock)
	}
	if err != nil {
		return problem.New("SDN is left locked", "Releasing the lock failed: %w. %s", err, unlock)
	}
	return nil
}
