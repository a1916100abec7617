package sdn

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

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
