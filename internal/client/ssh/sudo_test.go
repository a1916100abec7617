package ssh_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/need"
	"terraform-provider-pve/internal/test/testenv/openssh"
)

func TestSudoWorksUnderAnyNoisyLoginShell(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t)
	const noise = "echo Welcome to the lab\n"
	for shell, startup := range map[string]string{"dash": ".profile", "bash": ".bashrc", "zsh": ".zshenv", "tcsh": ".tcshrc", "fish": ".config/fish/config.fish"} {
		t.Run(shell, func(t *testing.T) {
			if _, ok := need.System(t, shell); !ok {
				return
			}
			cfg := configFor(server)
			cfg.Username = server.AddUser(t, openssh.Account{Sudo: true, Shell: shell, Files: map[string]string{startup: noise}})
			wantDelivery(t, newClient(t, cfg))
		})
	}
}

func TestRootSurvivesANoisyLoginScript(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t, "Subsystem sftp echo Welcome; exec "+openssh.SFTPServer)
	wantDelivery(t, newClient(t, configFor(server)))
}

func TestRefusedSudoPrintsALineThatCuresIt(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t)
	cfg := configFor(server)
	cfg.Username = server.AddUser(t, openssh.Account{})
	err := check(t, cfg)
	wantProblem(t, err, "sudo on pve1 refuses", "a password is required", cfg.Username+" ALL=(root) NOPASSWD: "+openssh.SFTPServer)

	server.AddSudoers(t, err.Error()[strings.LastIndex(err.Error(), "\n\n"):])
	wantDelivery(t, newClient(t, cfg))
}

func TestAccountWithoutAShellIsExplained(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t)
	cfg := configFor(server)
	cfg.Username = server.AddUser(t, openssh.Account{Sudo: true, Shell: "nologin"})
	wantProblem(t, check(t, cfg), "SFTP does not start on pve1", "account is currently not available", "login shell")
}

func TestAServersAccountsAreUnknownToTheMachine(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t)
	cfg := configFor(server)
	cfg.Username = server.AddUser(t, openssh.Account{Sudo: true})
	wantDelivery(t, newClient(t, cfg))
	files, err := filepath.Glob("/etc/sudoers.d/*")
	must(t, err)
	for _, file := range append(files, "/etc/passwd") {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), cfg.Username) {
			t.Errorf("%s names %s", file, cfg.Username)
		}
	}
}
