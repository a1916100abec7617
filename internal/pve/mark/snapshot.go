package mark

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Snapshot is the mark of one VM's snapshot in a set that was taken together. It holds all that an import needs,
// and all that a run needs after one that was killed.
type Snapshot struct {
	Set string
	// VMs are the set's, and ControlPlanes those of them that were control planes.
	VMs, ControlPlanes []int
	TakenAt            int64
	// Finished is written once every VM has its snapshot.
	Finished bool

	// Built, Off and Cordoned are about this VM: its last rebuild, whether it was stopped, and
	// whether its Node's cordon is ours.
	Built         string
	Off, Cordoned bool

	// These are values of rollback_count: the last that was begun, the last that this VM's disks were reverted for,
	// and the last that was completed.
	Begun, Reverted, Rollbacks int64
}

// Reverting tells that a rollback has begun, and that not all of the VMs are known to have gone back.
func (m Snapshot) Reverting() bool { return m.Begun != m.Reverted }

var snapshotLine = regexp.MustCompile(`(?m)^pve-k8s-snapshot/v1 (\S+)[ \t\r]*$`)

func (m *Snapshot) fields() optionalFields {
	return optionalFields{
		Flags:   map[string]*bool{"finished": &m.Finished, "off": &m.Off, "cordoned": &m.Cordoned},
		Texts:   map[string]*string{"built": &m.Built},
		Numbers: map[string]*int64{"taken": &m.TakenAt, "begun": &m.Begun, "reverted": &m.Reverted, "rollbacks": &m.Rollbacks},
	}
}

func (m *Snapshot) lists() map[string]*[]int {
	return map[string]*[]int{"vms": &m.VMs, "planes": &m.ControlPlanes}
}

// Description returns the snapshot's whole description, which ends with the mark.
func (m Snapshot) Description() string {
	values := url.Values{"set": {m.Set}}
	m.fields().write(values)
	for name, value := range m.lists() {
		if len(*value) > 0 {
			values.Set(name, strings.ReplaceAll(strings.Trim(fmt.Sprint(*value), "[]"), " ", "."))
		}
	}
	return "Managed by Terraform. Roll back with rollback_count, so that all of the VMs go back together.\n\npve-k8s-snapshot/v1 " + values.Encode()
}

// ReadSnapshot returns nil for a snapshot that is someone else's.
func ReadSnapshot(description string) *Snapshot {
	values := parseLine(snapshotLine, description)
	if values.Get("set") == "" {
		return nil
	}
	m := &Snapshot{Set: values.Get("set")}
	m.fields().read(values)
	for name, value := range m.lists() {
		for text := range strings.SplitSeq(values.Get(name), ".") {
			if id, err := strconv.Atoi(text); err == nil {
				*value = append(*value, id)
			}
		}
	}
	return m
}
