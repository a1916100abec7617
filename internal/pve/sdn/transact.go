package sdn

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// transact stages the steps that decide returns and applies them, or leaves SDN as it was.
// Writes ignore an interrupt, which is heeded between them, so that it is known what to undo.
func (v Service) transact(ctx context.Context, name string, decide func(*snapshot) ([]step, error)) error {
	done, err := lockRun(ctx)
	if err != nil {
		return err
	}
	defer done()
	file := newTokenFile(v.API.APIURL())
	defer file.close()
	reload, err := v.apply(ctx, name, file, decide, false)
	// The reload is a task of its own, and only applying again repeats it.
	if _, failed := errors.AsType[*proxmox.TaskError](reload); failed {
		if again, err := v.apply(ctx, name, file, nothingPending(name), true); err == nil {
			reload = again
		} else {
			reload = errors.Join(reload, err)
		}
	}
	// The change is made. An error now would have Terraform replace a good network.
	if reload != nil {
		problem.Warn(ctx, problem.New("The network "+name+" is applied, but hosts may not have reloaded", "%w", reload))
	}
	return err
}

func nothingPending(name string) func(*snapshot) ([]step, error) {
	return func(s *snapshot) ([]step, error) {
		return nil, s.refusePending(name, func(proxmox.SDNObject) bool { return false })
	}
}

// apply commits under the lock, and tells how the hosts' reload went. With always, it does so even without a change.
func (v Service) apply(ctx context.Context, name string, file *tokenFile, decide func(*snapshot) ([]step, error), always bool) (reload, err error) {
	lock, err := v.lock(ctx, file)
	upid := ""
	if err == nil {
		upid, err = v.commit(ctx, name, lock, decide, always)
	}
	if upid == "" {
		return nil, errors.Join(err, v.unlock(context.WithoutCancel(ctx), lock, file))
	}
	file.erase()
	return v.API.Wait(ctx, upid), nil
}

// commit returns the reload's task, if it began one. Only then has the lock been released.
func (v Service) commit(ctx context.Context, name string, lock proxmox.SDNLock, decide func(*snapshot) ([]step, error), always bool) (upid string, err error) {
	before, err := takeSnapshot(ctx, v.API)
	if err != nil {
		return "", err
	}
	steps, err := decide(before)
	resumed := slices.ContainsFunc(before.objects, func(o proxmox.SDNObject) bool { return o.State != "" && before.owns(name, o) })
	if err != nil || len(steps) == 0 && !resumed && !always {
		return "", err
	}
	uninterrupted := context.WithoutCancel(ctx)
	for i, t := range steps {
		if err = context.Cause(ctx); err == nil {
			err = t.run(uninterrupted, v.API, lock)
		}
		if err != nil {
			if proxmox.IsOutcomeUnknown(err) {
				i++
			}
			return "", errors.Join(err, v.undo(uninterrupted, name, lock, steps[:i]))
		}
	}
	// Proxmox 8 has no lock, so someone may have staged a change meanwhile.
	staged, err := takeSnapshot(ctx, v.API)
	if err == nil {
		err = staged.refusePending(name, func(o proxmox.SDNObject) bool {
			return before.find(o.Kind, o.ID).State == o.State ||
				slices.ContainsFunc(steps, func(t step) bool { return t.object.Kind == o.Kind && t.object.ID == o.ID })
		})
	}
	if err == nil {
		if upid, err = v.API.CommitSDN(uninterrupted, lock); err == nil || !always && v.committed(uninterrupted, name) {
			return upid, nil
		}
	}
	return "", errors.Join(err, v.undo(uninterrupted, name, lock, steps))
}

// committed reports whether an apply took effect although its reply was lost.
func (v Service) committed(ctx context.Context, name string) bool {
	s, err := takeSnapshot(ctx, v.API)
	return err == nil && !slices.ContainsFunc(s.objects, func(o proxmox.SDNObject) bool { return o.State != "" && s.owns(name, o) })
}

// undo does without Proxmox 9's rollback, which would also discard what is not ours.
func (v Service) undo(ctx context.Context, name string, lock proxmox.SDNLock, steps []step) error {
	for _, t := range slices.Backward(steps) {
		if err := t.undo(ctx, v.API, lock); err != nil {
			return problem.New("Changes to the network "+name+" are still staged",
				"Taking them back failed: %w. Run again: that resumes the change, or lists what is pending and how to clear it.", err)
		}
	}
	return nil
}
