package mark

import (
	"cmp"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pve/seedupload"
)

// Node is the mark of a node's VM. It lives in the description because that is the only free text that the clone
// request can set, so no VM of ours ever exists unmarked.
type Node struct {
	// ID ties the mark to its VM: a copy made by hand carries it along, but under another id.
	ID            int
	Cluster, Name string
	ClusterID     string
	Role          Role
	Group         string
	// Claim is new for each create, so a create that resumes a VM takes it away from any earlier state.
	Claim string
	// Unfinished is true until the create returns the VM to Terraform.
	Unfinished bool
	// Failed tells that its create failed, so that it may never have had a Node.
	Failed bool
	// Template is the id of the template that an unfinished VM was cloned from.
	Template      int
	OwnKubernetes bool
	// Stopped tells that the VM is meant to be off.
	Stopped bool
	// NodeName is set when the Node is not named as the VM is.
	NodeName string
	// GuestAddress is the first NIC's, where Proxmox is not told of it.
	GuestAddress string
	// Teardown tells that the cluster is being destroyed, and ControlPlaneGone that its control planes have been.
	Teardown, ControlPlaneGone bool
	// Firewall tells that the VM may have rules of ours, for a state that was not saved after they were written.
	Firewall bool
	Growth   Growth
	// Built identifies the last rebuild (see state.Record.RebuildID), for a state that was not saved after it.
	Built string
	// Distribution and Version are what the node runs, or empty without the bootstrap attribute.
	Distribution, Version string
	BootstrapRole         BootstrapRole
	Roll                  Roll
	// Uploads lists the cloud-init images that may still be on a host's storage.
	Uploads seedupload.List
}

var nodeLine = regexp.MustCompile(`(?m)^pve-k8s/v1 (\S+)[ \t\r]*$`)

// Description returns a description made of the user's text and the mark.
func (m Node) Description(text string) string {
	fields := url.Values{
		"id": {strconv.Itoa(m.ID)}, "cluster": {m.Cluster}, "name": {m.Name},
		"role": {string(m.Role)}, "group": {m.Group}, "claim": {m.Claim},
	}
	if m.Unfinished {
		fields.Set("unfinished", strconv.Itoa(m.Template))
	}
	m.fields().write(fields)
	return strings.TrimSpace(text + "\n\npve-k8s/v1 " + fields.Encode())
}

// ReadNode splits the description of VM id into the user's text and the mark, which is nil if there is none.
func ReadNode(description string, id int) (string, *Node) {
	matches := nodeLine.FindAllStringSubmatchIndex(description, -1)
	if matches == nil {
		return NormalizeNotes(description), nil
	}
	// Ours is written last, whatever the user's text imitates.
	last := matches[len(matches)-1]
	fields, err := url.ParseQuery(description[last[2]:last[3]])
	if err != nil || fields.Get("id") != strconv.Itoa(id) {
		return NormalizeNotes(description), nil
	}
	m := &Node{
		ID: id, Cluster: fields.Get("cluster"), Name: fields.Get("name"),
		Role: Role(fields.Get("role")), Group: fields.Get("group"), Claim: fields.Get("claim"),
		Unfinished: fields.Has("unfinished"),
	}
	m.fields().read(fields)
	if volume := fields.Get("upload"); volume != "" { // Release 0.1.0 noted only a rebuild's, on the roll's host.
		m.Uploads = m.Uploads.With(m.Roll.Host, volume)
	}
	m.Template, _ = strconv.Atoi(fields.Get("unfinished"))
	return NormalizeNotes(strings.TrimSpace(description[:last[0]]) + description[last[1]:]), m
}

func (m *Node) fields() optionalFields {
	r := &m.Roll
	return optionalFields{
		Flags: map[string]*bool{
			"kubernetes": &m.OwnKubernetes, "stopped": &m.Stopped, "teardown": &m.Teardown, "headless": &m.ControlPlaneGone, "firewall": &m.Firewall,
			"failed": &m.Failed, "down": &r.Drained, "cordoned": &r.Prior.Cordoned, "donor": &r.Donor, "swapped": &r.Swapped,
		},
		Texts: map[string]*string{
			"cluster-id": &m.ClusterID, "node": &m.NodeName, "built": &m.Built, "roll": (*string)(&r.Kind), "boot": &r.Prior.BootID,
			"host": &r.Host, "target": &r.Target, "old": &r.Old, "uploads": (*string)(&m.Uploads),
			"distribution": &m.Distribution, "version": &m.Version, "part": (*string)(&m.BootstrapRole), "next": &r.Version, "address": &m.GuestAddress, "taints": &r.Prior.Taints,
		},
		Numbers: map[string]*int64{
			"pid": &r.PID, "size": &r.DiskMiB, "since": &r.Since, "wait": &r.WaitSeconds,
			"grown-in": &m.Growth.PID, "grown-from": &m.Growth.FromMiB,
		},
	}
}

// KubernetesName is the name of the Node object.
func (m Node) KubernetesName() string { return cmp.Or(m.NodeName, m.Name) }

// ClusterRef is the cluster that the mark names.
func (m Node) ClusterRef() Cluster { return Cluster{m.Cluster, m.ClusterID} }

// Joined tells that the node's create succeeded and, if it is a control plane, that it was seen to join.
func (m Node) Joined() bool { return m.BootstrapRole == Settled && !m.Unfinished && !m.Failed }

// FailedCreate tells whether the VM's create failed. Release 0.1.0 wrote no Failed flag, and showed it only by a
// BootstrapRole left on a finished control plane.
func (m Node) FailedCreate() bool {
	return m.Failed || !m.Unfinished && !m.Stopped && (m.BootstrapRole == Initialises || m.BootstrapRole == Joins)
}

// NormalizeNotes drops the white space that Proxmox or an editor may drop.
func NormalizeNotes(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t\r")
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
