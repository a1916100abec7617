package sdn

import (
	"context"
	"time"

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
