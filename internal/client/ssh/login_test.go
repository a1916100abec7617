package ssh_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cryptossh "golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/test/testenv/openssh"
)

func TestPrivateKeyIsTakenInEveryForm(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server, home := openssh.Start(t), t.TempDir()
	key := server.Key.Private
	windows := "\ufeff" + strings.ReplaceAll(key, "\n", "\r\n")
	t.Setenv("HOME", home)
	must(t, os.WriteFile(filepath.Join(home, "id"), []byte(windows), 0o600))
	for name, form := range map[string]string{
		"path":              tempFile(t, key) + "\n",
		"home":              "~/id",
		"BOM and CRLF":      windows,
		"indented":          "\n    " + strings.ReplaceAll(key, "\n", "\n    "),
		"escaped line ends": strings.ReplaceAll(key, "\n", `\n`),
	} {
		t.Run(name, func(t *testing.T) {
			cfg := configFor(server)
			cfg.PrivateKey = form
			must(t, check(t, cfg))
		})
	}
}

func TestUnusablePrivateKeyIsExplainedAndNotShown(t *testing.T) {
	key := openssh.NewKey(t)
	body := strings.Split(key.Private, "\n")[3]
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	encrypted, err := cryptossh.MarshalPrivateKeyWithPassphrase(private, "", []byte("secret"))
	must(t, err)
	for phrase, value := range map[string]string{
		"ssh-add":           string(pem.EncodeToMemory(encrypted)),
		"is a public key":   key.Public,
		"without .pub":      tempFile(t, key.Public),
		"puttygen":          "PuTTY-User-Key-File-3: ssh-ed25519\n" + body,
		"not a whole":       key.Private[:len(key.Private)-40],
		"neither a key nor": body,
	} {
		_, err := ssh.New(ssh.Config{PrivateKey: value}, nil)
		wantProblem(t, err, "ssh.private_key", phrase)
		if strings.Contains(err.Error(), body) {
			t.Errorf("the error shows the key: %v", err)
		}
	}
}

func strangers(t *testing.T, count int) (keys []openssh.Key) {
	for range count {
		keys = append(keys, openssh.NewKey(t))
	}
	return keys
}

func TestLastOfEightAgentKeysWorksAndIsRemembered(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	for _, limit := range []string{"6", "3", "1"} {
		t.Run("MaxAuthTries "+limit, func(t *testing.T) {
			server := openssh.Start(t, "MaxAuthTries "+limit)
			t.Setenv("SSH_AUTH_SOCK", openssh.StartAgent(t, append(strangers(t, 7), server.Key)...))
			cfg := configFor(server)
			cfg.PrivateKey, cfg.Agent, cfg.Addresses["pve2"] = "", nil, server.Address
			client := newClient(t, cfg)
			wantDelivery(t, client)

			before := server.Connections()
			must(t, client.Check(t.Context(), "pve2", t.TempDir()))
			if got := server.Connections() - before; got != 1 {
				t.Errorf("the second host took %d connections", got)
			}
		})
	}
}

func TestExplicitKeyComesBeforeTheAgent(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t, "MaxAuthTries 1")
	t.Setenv("SSH_AUTH_SOCK", openssh.StartAgent(t, strangers(t, 2)...))
	cfg := configFor(server)
	cfg.Agent = new(true)
	must(t, check(t, cfg))
	if got := server.Connections(); got != 1 {
		t.Errorf("%d connections, want 1", got)
	}
}

func TestPasswordIsTriedAfterTheKeys(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	password := rand.Text()
	t.Setenv("SSH_AUTH_SOCK", openssh.StartAgent(t, strangers(t, 6)...))
	for method, settings := range map[string][]string{
		"password":             nil,
		"keyboard-interactive": {"PasswordAuthentication no", "KbdInteractiveAuthentication yes", "UsePAM yes"},
	} {
		t.Run(method, func(t *testing.T) {
			server := openssh.Start(t, settings...)
			user := server.AddUser(t, openssh.Account{Sudo: true, Password: password})
			cfg := configFor(server)
			cfg.Username, cfg.PrivateKey, cfg.Password, cfg.Agent = user, "", password, nil
			wantDelivery(t, newClient(t, cfg))
			if !strings.Contains(server.Log(), "Accepted "+method) {
				t.Errorf("the login was not by %s", method)
			}
		})
	}
}

func TestRefusedLoginNamesWhatWasTried(t *testing.T) {
	if !openssh.Installed(t) {
		return
	}
	server, wrong, held := openssh.Start(t), openssh.NewKey(t), strangers(t, 8)
	t.Setenv("SSH_AUTH_SOCK", openssh.StartAgent(t, held...))
	cfg := configFor(server)
	cfg.Username, cfg.PrivateKey, cfg.Password, cfg.Agent = "no-such-user", wrong.Private, "hunter2", nil
	err := check(t, cfg)
	wantProblem(t, err, "login to pve1 was refused", "no-such-user at "+server.Address, "from ssh.addresses",
		"ssh.private_key "+cryptossh.FingerprintSHA256(wrong.Signer.PublicKey()),
		"agent key "+cryptossh.FingerprintSHA256(held[7].Signer.PublicKey())+", password", "~/.ssh/config")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error shows the password: %v", err)
	}

	t.Setenv("SSH_AUTH_SOCK", "")
	cfg.PrivateKey, cfg.Password = "", ""
	wantProblem(t, check(t, cfg), "Methods tried: none", "SSH_AUTH_SOCK is not set")
}
