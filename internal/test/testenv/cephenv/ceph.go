// Package cephenv runs a real Ceph on loopback for tests: one monitor, and two OSDs in memory, which
// are the fewest on which a pool with min_size 2 serves.
package cephenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

const osds = 2

const configuration = `[global]
fsid = %[1]s
mon host = %[2]s
public addr = 127.0.0.1
cluster addr = 127.0.0.1
public network = 127.0.0.0/8
keyring = %[3]s/keyring
run dir = %[3]s
crash dir = %[3]s
admin socket =
log file =
mon cluster log file = /dev/null
mon data = %[3]s/mon
mon data avail crit = 0
mon allow pool delete = true
mon max pg per osd = 10000
paxos propose interval = 0.05
paxos min wait = 0.01
osd data = %[3]s/osd$id
osd objectstore = memstore
osd crush chooseleaf type = 0
osd pool default size = 2
`

// Cluster is a running Ceph.
type Cluster struct {
	// Config is the path for CEPH_CONF, with which commands act as the administrator.
	Config string
	FSID   string
	// Monitor is the address of protocol v1.
	Monitor string

	group *daemon.Group
}

// Installed reports whether Start can run. If not, the test has failed or its gap is noted.
func Installed(t testing.TB) bool {
	t.Helper()
	for _, program := range []string{"ceph-mon", "ceph-osd", "ceph", "rbd"} {
		if _, ok := need.System(t, program); !ok {
			return false
		}
	}
	return true
}

// Start runs Ceph until the test ends. It takes seconds, so let subtests share it.
func Start(t testing.TB) *Cluster {
	t.Helper()
	group, err := daemon.NewGroup("ceph-")
	must(t, err)
	t.Cleanup(func() { must(t, group.Close()) })
	ports, err := group.Ports(2)
	must(t, err)
	c := &Cluster{Config: filepath.Join(group.Dir, "ceph.conf"), FSID: uuid.NewString(), Monitor: fmt.Sprintf("127.0.0.1:%d", ports[0]), group: group}
	addresses := fmt.Sprintf("[v2:127.0.0.1:%d,v1:%s]", ports[1], c.Monitor)
	must(t, os.WriteFile(c.Config, fmt.Appendf(nil, configuration, c.FSID, addresses, group.Dir), 0o600))

	keyring, monmap := filepath.Join(group.Dir, "keyring"), filepath.Join(group.Dir, "monmap")
	c.Run(t, "ceph-authtool", "-C", keyring, "-g", "-n", "mon.", "--cap", "mon", "allow *")
	c.Run(t, "ceph-authtool", keyring, "-g", "-n", "client.admin", "--cap", "mon", "allow *", "--cap", "osd", "allow *", "--cap", "mgr", "allow *")
	for id := range osds {
		c.Run(t, "ceph-authtool", keyring, "-g", "-n", fmt.Sprint("osd.", id), "--cap", "mon", "allow profile osd", "--cap", "osd", "allow *")
	}
	c.Run(t, "monmaptool", "--create", "--fsid", c.FSID, "--addv", "a", addresses, monmap)
	c.Run(t, "ceph-mon", "--mkfs", "-i", "a", "--monmap", monmap, "--keyring", keyring)
	c.await(t, c.serve(t, "ceph-mon", "a"), "fsid", c.FSID)
	var last *daemon.Process
	for id := range osds {
		name, osdUUID := strconv.Itoa(id), uuid.NewString()
		must(t, os.Mkdir(filepath.Join(group.Dir, "osd"+name), 0o700))
		c.Run(t, "ceph", "osd", "create", osdUUID, name)
		c.Run(t, "ceph-osd", "-i", name, "--mkfs", "--osd-uuid", osdUUID)
		last = c.serve(t, "ceph-osd", name)
	}
	c.await(t, last, "osd stat", fmt.Sprint(osds, " up"))
	return c
}

func (c *Cluster) serve(t testing.TB, program, id string) *daemon.Process {
	t.Helper()
	process, err := c.group.Start(program, "-f", "-c", c.Config, "-i", id)
	must(t, err)
	return process
}

func (c *Cluster) await(t testing.TB, process *daemon.Process, command, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), await.Patience)
	defer cancel()
	must(t, process.Await(ctx, func(context.Context) error {
		output, _ := c.Command("ceph", append(strings.Fields(command), "--connect-timeout", "10")...).CombinedOutput()
		if !strings.Contains(string(output), want) {
			return fmt.Errorf("ceph %s: %s", command, output)
		}
		return nil
	}))
}

// Command prepares one of Ceph's programs to act on this cluster.
func (c *Cluster) Command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(context.Background(), program, args...)
	command.Env = []string{"CEPH_CONF=" + c.Config, "PATH=/usr/bin:/bin"}
	c.group.Adopt(command)
	return command
}

// Run runs a command that must succeed, and returns its standard output.
func (c *Cluster) Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	command := c.Command(program, args...)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

var must = expect.NoError
