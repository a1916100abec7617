// Package cloudinitenv has cloud-init's own code read a seed. All tests of a binary share one Python, which ends with it.
package cloudinitenv

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
)

//go:embed guest.py
var program string

// Guest is what cloud-init would do with a seed.
type Guest struct {
	InstanceID, Hostname, Region, Zone, ENI, Netplan string
	FQDN, Password                                   string
	// Boothooks has the file of each, by name.
	Boothooks                map[string]string
	Users, Packages, Scripts []string
	Keys                     map[string][]string
}

// python answers one question at a time.
type python struct {
	mu      sync.Mutex
	input   io.Writer
	answers *bufio.Reader
}

var shared = sync.OnceValues(func() (*python, error) {
	// The system's Python is the one that has cloud-init's modules.
	command := exec.Command("/usr/bin/python3", "-c", program)
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &python{input: input, answers: bufio.NewReader(output)}, command.Start()
})

func (p *python) ask(root string) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, err := fmt.Fprintln(p.input, root); err != nil {
		return nil, err
	}
	return p.answers.ReadBytes('\n')
}

// Consume reads the seed in root/seed/nocloud, and fills root as cloud-init fills /var/lib/cloud. A warning fails the test.
func Consume(t testing.TB, root string) Guest {
	t.Helper()
	p, err := shared()
	expect.NoError(t, err)
	line, err := p.ask(root)
	expect.NoError(t, err)
	var answer struct {
		Guest
		Failure  string
		Warnings []string
	}
	if err := json.Unmarshal(line, &answer); err != nil {
		t.Fatalf("cloud-init printed %q: %v", line, err)
	}
	if answer.Failure != "" {
		t.Fatalf("cloud-init failed:\n%s", answer.Failure)
	}
	if len(answer.Warnings) > 0 {
		t.Errorf("cloud-init warns: %q", answer.Warnings)
	}
	return answer.Guest
}
