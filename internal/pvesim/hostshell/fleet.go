// Package hostshell gives each simulated host a real SSH server. Root logs in with a generated
// key and gets SFTP on the directory that stands for the host's "/". No shell ever runs: a
// command is either emulated or not found.
package hostshell

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Hosts is what the servers need to know of the simulator.
type Hosts interface {
	HostRoot(host string) string
	HostDown(host string) bool
}

// Fleet is one SSH server for each host.
type Fleet struct {
	hosts      Hosts
	servers    []*server
	privateKey string

	mu       sync.Mutex
	commands map[string]Command
	onChange func(Change) error
}

// Start listens on a free loopback port for each named host.
func Start(hosts Hosts, names []string) (*Fleet, error) {
	private, client, err := newKey()
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "pvesim")
	if err != nil {
		return nil, err
	}
	f := &Fleet{hosts: hosts, privateKey: string(pem.EncodeToMemory(block)), commands: map[string]Command{}}
	for _, name := range names {
		s, err := f.listen(name, client.PublicKey())
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		f.servers = append(f.servers, s)
	}
	return f, nil
}

func newKey() (ed25519.PrivateKey, ssh.Signer, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	return private, signer, err
}

// Close ends every connection.
func (f *Fleet) Close() error {
	var errs []error
	for _, s := range f.servers {
		errs = append(errs, s.close())
	}
	return errors.Join(errs...)
}

// PrivateKey is root's key on every host, in OpenSSH's format.
func (f *Fleet) PrivateKey() string { return f.privateKey }

// Addresses gives each host's "127.0.0.1:port".
func (f *Fleet) Addresses() map[string]string {
	addresses := map[string]string{}
	for _, s := range f.servers {
		addresses[s.host] = s.address()
	}
	return addresses
}

// KnownHosts is a known_hosts file for those addresses.
func (f *Fleet) KnownHosts() string {
	var text strings.Builder
	for _, s := range f.servers {
		text.WriteString(knownhosts.Line([]string{s.address()}, s.hostKey) + "\n")
	}
	return text.String()
}

// Env writes the key and known_hosts into dir, and returns the provider's PVE_SSH_* variables.
func (f *Fleet) Env(dir string) (map[string]string, error) {
	var addresses []string
	for _, s := range f.servers {
		addresses = append(addresses, s.host+"="+s.address())
	}
	key, known := filepath.Join(dir, "id_ed25519"), filepath.Join(dir, "known_hosts")
	return map[string]string{
		"PVE_SSH_USERNAME":    username,
		"PVE_SSH_PRIVATE_KEY": key,
		"PVE_SSH_KNOWN_HOSTS": known,
		"PVE_SSH_ADDRESSES":   strings.Join(addresses, ","),
	}, errors.Join(os.WriteFile(key, []byte(f.privateKey), 0o600), os.WriteFile(known, []byte(f.KnownHosts()), 0o600))
}
