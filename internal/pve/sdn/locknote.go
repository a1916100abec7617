package sdn

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"terraform-provider-pve/internal/client/proxmox"
)

// lockNote keeps the token of the SDN lock in a file while the lock is held. Proxmox tells nobody
// who holds it, so the token is the only proof that a lock is a killed run's. Where the file cannot
// be written, SDN is changed without one.
type lockNote struct {
	path string
	// alive is held by the run that uses the note, and ends with its process.
	alive *flock.Flock
}

func newLockNote(endpoint string) *lockNote {
	cache, err := os.UserCacheDir()
	if err != nil {
		return &lockNote{}
	}
	path := filepath.Join(cache, "terraform-provider-pve", fmt.Sprintf("sdn-lock-v1-%.8x", sha256.Sum256([]byte(endpoint))))
	return &lockNote{path: path, alive: flock.New(path + ".alive")}
}

// claim makes the note this run's unless a living run has it, and returns the token that was left in it.
func (n *lockNote) claim() proxmox.SDNLock {
	if n.alive == nil || os.MkdirAll(filepath.Dir(n.path), 0o700) != nil {
		return ""
	}
	if ours, _ := n.alive.TryLock(); !ours {
		return ""
	}
	token, _ := os.ReadFile(n.path)
	return proxmox.SDNLock(token)
}

func (n *lockNote) ours() bool { return n.alive != nil && n.alive.Locked() }

func (n *lockNote) write(lock proxmox.SDNLock) {
	// The run before may have let go of the lock and the note since the last look.
	if n.claim(); n.ours() {
		_ = os.WriteFile(n.path, []byte(lock), 0o600)
	}
}

func (n *lockNote) erase() {
	if n.ours() {
		_ = os.Remove(n.path) // A token that stays opens nothing.
	}
}

func (n *lockNote) close() {
	if n.ours() {
		_ = n.alive.Close()
	}
}
