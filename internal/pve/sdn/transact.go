package sdn

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

// transact stages the steps that decide returns and applies them, or leaves SDN as it was.
// Writes ignore an interrupt, which is heeded between them, so that it is known what to undo.
func (v Service) transact(ctx context.Context, name string, decide func(*snapshot) ([]step, error)) error {
	done, err := wait.Acquire(ctx, runLock)
	if err != nil {
		return err
	}
	defer done()
	file := newTokenFile(v.API.APIURL())
	defer file.close()
	reload, err := v.apply(ctx, name, file, decide, false)
	// The reload is a task of its own, and only applying again repeats it.
	if _, failed := errors.AsType[*proxmox.TaskError](reload); failed {
		nothingPending := func(s *snapshot) ([]step, error) {
			return nil, s.refusePending(name, func(proxmox.SDNObject) bool { return false })
		}
		if again, err := v.apply(ctx, name, file, nothingPending, true); err == nil {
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
	if err != nil || len(steps) == 0 && !before.hasPending(name) && !always {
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
	return err == nil && !s.hasPending(name)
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

// step stages one change. from is nil for a creation and to for a deletion; for an update both
// hold only the settings that differ. Swapping them undoes it.
type step struct {
	object   proxmox.SDNObject
	from, to proxmox.Settings
}

func (t step) run(ctx context.Context, api *proxmox.Client, lock proxmox.SDNLock) error {
	switch {
	case t.from == nil:
		return api.CreateSDN(ctx, lock, t.object, t.to)
	case t.to == nil:
		return api.DeleteSDN(ctx, lock, t.object)
	}
	return api.UpdateSDN(ctx, lock, t.object, t.to)
}

// undo succeeds too when the step never took effect.
func (t step) undo(ctx context.Context, api *proxmox.Client, lock proxmox.SDNLock) error {
	err := step{t.object, t.to, t.from}.run(ctx, api, lock)
	if t.from == nil && proxmox.Says(err, "does not exist") || t.to == nil && proxmox.Says(err, "already defined") {
		return nil
	}
	return err
}

func (s *snapshot) stepsTo(n Network) (steps []step) {
	if controller := s.find(proxmox.SDNController, n.Controller); controller.Latest() == nil {
		steps = append(steps, step{controller, nil, proxmox.Settings{"type": "evpn", "asn": decimal(n.ASN), "peers": strings.Join(s.peers(), ",")}})
	}
	// An unfinished create may have had another range.
	if old := s.find(proxmox.SDNSubnet, s.markedSubnet(n.Name)); old.State == "new" && old.ID != n.subnetID() {
		steps = append(steps, step{old, old.Staged, nil})
	}
	for _, want := range n.objects() {
		found := s.find(want.Kind, want.ID).Staged
		if found == nil {
			steps = append(steps, step{want, nil, want.Staged})
			continue
		}
		change := step{want, proxmox.Settings{}, proxmox.Settings{}}
		for key, value := range want.Staged {
			if found[key] != value {
				change.from[key], change.to[key] = found[key], value
			}
		}
		if len(change.to) > 0 {
			steps = append(steps, change)
		}
	}
	return steps
}

func (s *snapshot) stepsToDelete(name string) (steps []step) {
	for _, o := range slices.Backward(s.objects) {
		if s.owns(name, o) && o.Staged != nil {
			steps = append(steps, step{o, o.Staged, nil})
		}
	}
	return steps
}

const (
	// lockWait outlasts another run, which holds the lock only while it stages.
	lockWait    = 5 * time.Second
	howToUnlock = "If nobody is editing SDN, release it by running this on any host, then run again:\n\n  pvesh delete /cluster/sdn/lock --force 1"
)

// lock takes Proxmox 9's lock and saves its token. First it releases a lock whose token a killed run left in the file.
func (v Service) lock(ctx context.Context, file *tokenFile) (lock proxmox.SDNLock, err error) {
	if has, err := hasLock(ctx, v.API); err != nil || !has {
		return "", err
	}
	giveUp := time.Now().Add(lockWait)
	err = wait.Until(ctx, func(ctx context.Context) (bool, error) {
		uninterrupted := context.WithoutCancel(ctx)
		// A token opens no lock but its own, so this cannot break someone else's.
		if err := v.unlock(uninterrupted, file.claim(), file); err != nil {
			return true, err
		}
		var err error
		if lock, err = v.API.LockSDN(uninterrupted); err == nil {
			file.write(lock)
		}
		if (proxmox.IsSDNLocked(err) || proxmox.IsLockContention(err)) && time.Now().Before(giveUp) {
			return false, nil
		}
		if proxmox.IsOutcomeUnknown(err) {
			return true, problem.New("SDN may be left locked", "The reply with the lock's token was lost: %w. %s", err, howToUnlock)
		}
		return true, err
	})
	if proxmox.IsSDNLocked(err) {
		return "", problem.New("SDN is locked", "Someone holds the lock, or a run held it whose token is lost: it never expires. %s", howToUnlock)
	}
	return lock, err
}

func (v Service) unlock(ctx context.Context, lock proxmox.SDNLock, file *tokenFile) error {
	if lock == "" {
		return nil
	}
	err := v.API.UnlockSDN(ctx, lock)
	if err != nil {
		err = v.API.UnlockSDN(ctx, lock)
	}
	if err != nil {
		return problem.New("SDN is left locked", "Releasing the lock failed: %w. %s", err, howToUnlock)
	}
	file.erase()
	return nil
}

// tokenFile keeps the token of the SDN lock in a file while the lock is held. Proxmox tells nobody
// who holds it, so the token is the only proof that a lock is a killed run's. Where the file cannot
// be written, SDN is changed without one.
type tokenFile struct {
	path string
	// owner is held by the run that uses the file, and ends with its process.
	owner *flock.Flock
}

func newTokenFile(endpoint string) *tokenFile {
	cache, err := os.UserCacheDir()
	if err != nil {
		return &tokenFile{}
	}
	path := filepath.Join(cache, "terraform-provider-pve", fmt.Sprintf("sdn-lock-v1-%.8x", sha256.Sum256([]byte(endpoint))))
	return &tokenFile{path: path, owner: flock.New(path + ".alive")}
}

// claim makes the file this run's unless a living run has it, and returns the token that was left in it.
func (f *tokenFile) claim() proxmox.SDNLock {
	if f.owner == nil || os.MkdirAll(filepath.Dir(f.path), 0o700) != nil {
		return ""
	}
	if ours, _ := f.owner.TryLock(); !ours {
		return ""
	}
	token, _ := os.ReadFile(f.path)
	return proxmox.SDNLock(token)
}

func (f *tokenFile) ours() bool { return f.owner != nil && f.owner.Locked() }

func (f *tokenFile) write(lock proxmox.SDNLock) {
	// The run before may have let go of the lock and the file since the last look.
	if f.claim(); f.ours() {
		_ = os.WriteFile(f.path, []byte(lock), 0o600)
	}
}

func (f *tokenFile) erase() {
	if f.ours() {
		_ = os.Remove(f.path) // A token that stays opens nothing.
	}
}

func (f *tokenFile) close() {
	if f.ours() {
		_ = f.owner.Close()
	}
}
