// Package inplace has the programs that change a running node, as commands for its guest agent. Each carries its
// whole text, so that it also works on a node that an earlier release built.
//
// An upgrade is a job in the guest, which the provider moves on and asks about (upgrade.go). The rest end at once.
package inplace

import (
	"cmp"
	"embed"
	"encoding/base64"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
)

//go:embed guest
var guest embed.FS

// Command is a program with its arguments, and its standard input. Running one twice does no harm.
type Command struct {
	Arguments []string
	Input     string
}

// runInput runs the script on standard input, which so can read its own text.
const runInput = `exec /bin/bash -c "$(cat)" "$0" "$@"`

// command hands the arguments to bash as its own, so that none is ever read as code.
func command(launcher, name, input string, arguments ...string) Command {
	return Command{append([]string{"/bin/bash", "-c", launcher, name}, arguments...), input}
}

// join leaves the comments out, since Proxmox takes only 64 KiB in a request.
func join(programs ...[]distro.Program) string {
	var text strings.Builder
	for _, program := range slices.Concat(programs...) {
		for line := range strings.Lines(program.Text) {
			if !strings.HasPrefix(strings.TrimSpace(line), "# ") {
				text.WriteString(line)
			}
		}
	}
	return text.String()
}

// MaxKeysKiB is how much of SSH keys fits into one request beside the program.
const MaxKeysKiB = 40

// SetKeys makes these the login keys that the provider has given the node, and leaves other keys alone.
func SetKeys(keys []string, username string) Command {
	return command(`exec python3 - "$@"`, "pve-k8s-keys", distro.ReadPrograms(guest, "keys.py")[0].Text,
		base64.URLEncoding.EncodeToString([]byte(strings.Join(keys, "\n")+"\n")), cmp.Or(username, "-")) // Proxmox may drop an empty argument.
}

// SetTimeServers gives a node those of new user data.
func SetTimeServers(userData string) Command {
	program := join(firstboot.Library("common.sh", "packages.sh", "host.sh"), distro.ReadPrograms(guest, "time.sh"))
	return command(runInput, "pve-k8s-time", program, strings.Fields(firstboot.Setting(userData, "ntp"))...)
}

// MountDisks mounts disks at paths that are empty, and prints "occupied SERIAL" for each of the others.
func MountDisks(mounts []cloudinit.Mount) Command {
	return command(runInput, "pve-k8s-disks", cloudinit.MountScript(mounts), "running")
}

// ForgetLabels keeps a node from setting its first labels again when it starts.
func ForgetLabels(facts distro.Facts) Command {
	return command(runInput, "pve-k8s-labels", "set -euo pipefail\n"+join(firstboot.Library("common.sh"), facts.ForgetLabels))
}
