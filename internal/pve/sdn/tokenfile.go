package sdn

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"terraform-provider-pve/internal/client/proxmox"
)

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
func (n *tokenFile) claim() proxmox.SDNLock {
	if n.owner == nil || os.MkdirAll(filepath.Dir(n.path), 0o700) != nil {
		return ""
	}
	if ours, _ := n.owner.TryLock(); !ours {
		return ""
	}
	token, _ := os.ReadFile(n.path)
	return proxmox.SDNLock(token)
}

func (n *tokenFile) ours() bool { return n.owner != nil && n.owner.Locked() }

func (n *tokenFile) write(lock proxmox.SDNLock) {
	// The run before may have let go of the lock and the file since the last look.
	if n.claim(); n.ours() {
		_ = os.WriteFile(n.path, []byte(lock), 0o600)
	}
}

func (n *tokenFile) erase() {
	if n.ours() {
		_ = os.Remove(n.path) // A token that stays opens nothing.
	}
}

func (n *tokenFile) close() {
	if n.ours() {
		_ = n.owner.Close()
	}
}
