package ssh_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/test/testenv/need"
	"terraform-provider-pve/internal/test/testenv/openssh"
)

func TestArgumentsStayTextUnderAnyLoginShell(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t)
	words := []string{"", "a b", "it's", `"q"`, "$(echo x)", "`echo x`", "$HOME", "a;echo x", "a|b&", `\`, `a\\'b\`, "!!", "!x", "*", "~", "=ls", "{a,b}", "#", "%self", "ü"}
	for _, shell := range []string{"dash", "bash", "zsh", "tcsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			if _, ok := need.System(t, shell); !ok {
				return
			}
			cfg := configFor(server)
			cfg.Username = server.AddUser(t, openssh.Account{Shell: shell})
			server.AddSudoers(t, cfg.Username+" ALL=(root) NOPASSWD: /usr/bin/printf")
			output, err := newClient(t, cfg).Run(t.Context(), host, "printf", append([]string{"<%s>"}, words...)...)
			must(t, err)
			if want := "<" + strings.Join(words, "><") + ">"; string(output) != want {
				t.Errorf("got  %s\nwant %s", output, want)
			}
		})
	}
}

func TestRefusedCommandPrintsALineThatCuresIt(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t)
	cfg := configFor(server)
	cfg.Username = server.AddUser(t, openssh.Account{})
	client := newClient(t, cfg)
	_, err := client.Run(t.Context(), host, "id", "-u")
	wantProblem(t, err, "sudo on pve1 refuses", cfg.Username+" ALL=(root) NOPASSWD: /usr/bin/id")

	server.AddSudoers(t, err.Error()[strings.LastIndex(err.Error(), "\n\n"):])
	if output, err := client.Run(t.Context(), host, "id", "-u"); err != nil || string(output) != "0\n" {
		t.Errorf("got %q, %v; want root's id", output, err)
	}
}

func TestCommandsFailWithoutTheirOutput(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	client := newClient(t, configFor(openssh.Start(t)))
	_, err := client.Run(t.Context(), host, "cat", tempFile(t, "the-secret"), t.TempDir())
	if exit, ok := errors.AsType[*ssh.ExitError](err); !ok || exit.Status != 1 || !strings.Contains(exit.Stderr, "directory") || strings.Contains(err.Error(), "the-secret") {
		t.Errorf("got %v, want status 1 with standard error alone", err)
	}
	if _, err := client.Run(t.Context(), host, "yes"); err == nil || !strings.Contains(err.Error(), "more than 16 MiB") {
		t.Errorf("endless output gave %v", err)
	}
	if _, err := client.Run(t.Context(), host, "echo", "a\nb"); err == nil || !strings.Contains(err.Error(), "control character") {
		t.Errorf("a newline gave %v", err)
	}
}

func TestManyCommandsShareAConnectionAndOutliveItsLoss(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server := openssh.Start(t)
	client := newClient(t, configFor(server))
	for round := 1; round <= 2; round++ {
		var running sync.WaitGroup
		for range 15 {
			running.Go(func() {
				if _, err := client.Run(t.Context(), host, "true"); err != nil {
					t.Error(err)
				}
			})
		}
		running.Wait()
		if got := server.Connections(); got != round {
			t.Errorf("sshd accepted %d connections, want %d", got, round)
		}
		server.DropConnections()
	}
}
