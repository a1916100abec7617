package guest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// System plays the programs that the provider runs through a guest agent. It knows each by its name and its
// arguments, and runs none. It lies on the boot disk, so a copy must not see later changes.
type System struct {
	// Version is empty until an upgrade in place.
	Version           string
	Keys, TimeServers []string
	ForgotLabels      bool
	Upgrade           Upgrade
	// Files are those written through the agent.
	Files map[string]string
	// Mounts has the path of each data disk that was mounted in place, by serial.
	Mounts map[string]string

	// bootstrapped tells that the first-boot data is the provider's.
	bootstrapped bool
}

// Upgrade is the job's status. Its State is empty while there is none.
type Upgrade struct {
	State, Version, Detail string
	// halfDone tells that an installation has failed, and was not undone.
	halfDone bool
}

// UpgradeBehaviour is how a guest's upgrades go. With the zero value they succeed.
type UpgradeBehaviour struct {
	// DownloadFailure, CheckFailure and Failure are the causes with which those steps give up.
	DownloadFailure, CheckFailure, Failure string
	// Stuck keeps a Failure from being undone, and Running keeps the installation at work until the behaviour is changed.
	Stuck, Running bool
}

// Result is how a command ended.
type Result struct {
	Exit           int
	Output, Errors string
}

// NewSystem is a boot disk after its first boot.
func NewSystem(metaData, userData []byte) System {
	var meta struct {
		Keys []string `json:"public-keys"`
	}
	_ = yaml.Unmarshal(metaData, &meta) // cloud-init carries on without a broken document.
	return System{Keys: meta.Keys, bootstrapped: bytes.Contains(userData, []byte("unpack /etc/pve-k8s/distribution "))}
}

// MountPaths returns where the provider's program mounts each data disk, by serial.
func (v VM) MountPaths() map[string]string {
	paths := disksIn(string(v.UserData) + string(v.VendorData))
	maps.Copy(paths, v.System.Mounts)
	return paths
}

// disksIn reads the table of the program that mounts data disks.
func disksIn(program string) map[string]string {
	_, table, _ := strings.Cut(program, "<<'END_OF_DISKS'\n")
	table, _, _ = strings.Cut(table, "END_OF_DISKS")
	paths := map[string]string{}
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) >= 3 {
			paths[fields[0]] = fields[2]
		}
	}
	return paths
}

// inUse are the directories in which a running node has files.
var inUse = []string{"/var/lib/containerd", "/var/lib/kubelet", "/var/lib/rancher"}

func (s *System) mount(program string) (result Result) {
	mounts := map[string]string{}
	maps.Copy(mounts, s.Mounts)
	for serial, path := range disksIn(program) {
		if mounts[serial] != path && slices.Contains(inUse, path) {
			result.Output += "occupied " + serial + "\n"
		} else {
			mounts[serial] = path
		}
	}
	s.Mounts = mounts
	return result
}

// Run takes a command of the form `/bin/bash -c SCRIPT NAME ARGUMENT...`.
func (s *System) Run(command []string, input string) Result {
	const nameAt = 3
	if len(command) <= nameAt {
		return notPlayed
	}
	switch name, arguments := command[nameAt], command[nameAt+1:]; {
	case name == "pve-k8s-upgrade" && len(arguments) > 0:
		return s.request(arguments[0], arguments[1:], input)
	case input == "": // The program is on standard input.
	case name == "pve-k8s-keys" && len(arguments) == 2:
		text, err := base64.URLEncoding.DecodeString(arguments[0])
		if err != nil {
			return Result{Exit: 1, Errors: err.Error()}
		}
		s.Keys = strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	case name == "pve-k8s-time":
		s.TimeServers = slices.Clone(arguments)
	case name == "pve-k8s-disks":
		return s.mount(input)
	case name == "pve-k8s-labels":
		s.ForgotLabels = true
	default:
		return notPlayed
	}
	return Result{}
}

var notPlayed = Result{Exit: 127, Errors: "A simulated guest plays only the provider's own programs.\n"}

func (s *System) request(verb string, arguments []string, program string) Result {
	u := &s.Upgrade
	switch {
	case u.busy():
	case verb == "download" && len(arguments) == 4 && program != "":
		if !s.bootstrapped {
			return Result{Output: "refused " + arguments[1] + "\nThe guest has not finished a first boot from pve_k8s_bootstrap.\n"}
		}
		if u.State != "installed" || u.Version != arguments[1] {
			*u = Upgrade{State: "downloading", Version: arguments[1], halfDone: u.halfDone}
		}
	case verb == "check" && u.State == "downloaded":
		u.State = "checking"
	case verb == "install" && u.State == "checked":
		u.State = "installing"
	case verb == "clear" && u.halfDone:
		u.State, u.Detail = "stuck", cmp.Or(u.Detail, "An attempt to finish its upgrade was cut off.")
	case verb == "clear", verb == "abandon":
		*u = Upgrade{}
	}
	if u.State == "" {
		return Result{}
	}
	return Result{Output: fmt.Sprintf("%s %s\n%s\n", u.State, u.Version, u.Detail)}
}

func (u Upgrade) busy() bool { return strings.HasSuffix(u.State, "ing") }

// Work ends the step that the upgrade is at, and tells whether that restarted the kubelet.
func (s *System) Work(b UpgradeBehaviour) (restarted bool) {
	u := &s.Upgrade
	end := func(succeeded, failed, cause string) {
		if u.State, u.Detail = succeeded, cause; cause != "" {
			u.State = failed
		}
	}
	switch {
	case u.State == "downloading":
		end("downloaded", "refused", b.DownloadFailure)
	case u.State == "checking":
		end("checked", "refused", b.CheckFailure)
	case u.State != "installing" || b.Running:
	case b.Stuck:
		end("installed", "stuck", b.Failure)
		u.halfDone = b.Failure != ""
	default:
		u.halfDone = false
		if end("installed", "undone", b.Failure); b.Failure == "" {
			s.Version = u.Version
		}
		return true
	}
	return false
}
