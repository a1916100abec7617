package openssh

import (
	"crypto"
	"crypto/ed25519"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"terraform-provider-pve/internal/test/testenv/await"
)

// Key is a key pair, with the text of its two files.
type Key struct {
	Private, Public string
	Signer          ssh.Signer
}

// NewKey makes an Ed25519 key.
func NewKey(t testing.TB) Key {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	return keyOf(t, private)
}

func keyOf(t testing.TB, private crypto.PrivateKey) Key {
	t.Helper()
	block, err := ssh.MarshalPrivateKey(private, "")
	must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	return Key{Private: string(pem.EncodeToMemory(block)), Public: string(ssh.MarshalAuthorizedKey(signer.PublicKey())), Signer: signer}
}

// StartAgent runs an ssh-agent that holds keys in that order, and returns its SSH_AUTH_SOCK.
func StartAgent(t testing.TB, keys ...Key) string {
	t.Helper()
	socket := filepath.Join(PublicDir(t), "agent")
	process := exec.CommandContext(t.Context(), program(t, "ssh-agent"), "-D", "-a", socket)
	must(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	var conn net.Conn
	await.For(t, "ssh-agent to listen", func() bool {
		var err error
		conn, err = new(net.Dialer).DialContext(t.Context(), "unix", socket)
		return err == nil
	})
	defer conn.Close()
	client := agent.NewClient(conn)
	for _, key := range keys {
		private, err := ssh.ParseRawPrivateKey([]byte(key.Private))
		must(t, err)
		must(t, client.Add(agent.AddedKey{PrivateKey: private}))
	}
	return socket
}

// PublicDir is a temporary directory that every account can enter, unlike t.TempDir's.
func PublicDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "openssh-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}
