package node

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/ownership"
	"terraform-provider-pve/internal/pve/seedupload"
)

// mark says in a VM's description whose node it is. The description is the only free text that
// the clone call can set, so no VM of ours ever exists unmarked.
type mark struct {
	// ID ties the mark to its VM: a copy made by hand carries it along, but under another id.
	ID            int
	Cluster, Name string
	ClusterID     string
	Role          Role
	Group         string
	// Claim is new for each create, so that one which resumes a VM takes it from any earlier state.
	Claim string
	// Unfinished holds until a Terraform state knows of the VM.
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
	// Teardown tells that the cluster is being destroyed, and Headless that its control plane has been.
	Teardown, Headless bool
	// Firewall tells that the VM may have rules of ours, for a state that was not saved after they were written.
	Firewall bool
	Growth   growth
	// Built names what the last rebuild used, for a state that was not saved after it.
	Built string
	// Distribution and Version are what the node runs, as far as bootstrap has told.
	Distribution, Version string
	Part                  part
	Roll                  rollMark
	// Uploads lists the seed images that may lie on a host.
	Uploads seedupload.List
}

var markLine = regexp.MustCompile(`(?m)^pve-k8s/v1 (\S+)[ \t\r]*$`)

func (m mark) kubernetesName() string { return cmp.Or(m.NodeName, m.Name) }

// describing returns the mark brought up to date with a spec.
func (m mark) describing(s Spec) mark {
	m.Cluster, m.Name, m.Role, m.Group = s.Cluster, s.Name, s.Role, s.group()
	m.ClusterID, m.OwnKubernetes, m.Stopped, m.NodeName = s.ClusterID, s.OwnKubernetes, !s.Started, s.NodeName
	m.GuestAddress = s.GuestAddress
	m.Firewall = m.Firewall || s.Firewall != nil
	return m
}

// after returns a description made of the user's text and the mark.
func (m mark) after(text string) string {
	fields := url.Values{
		"id": {strconv.Itoa(m.ID)}, "cluster": {m.Cluster}, "name": {m.Name},
		"role": {string(m.Role)}, "group": {m.Group}, "claim": {m.Claim},
	}
	if m.Unfinished {
		fields.Set("unfinished", strconv.Itoa(m.Template))
	}
	m.fields().Write(fields)
	return strings.TrimSpace(text + "\n\npve-k8s/v1 " + fields.Encode())
}

// splitDescription parts the user's text from the mark of VM id, which is nil if there is none.
func splitDescription(description string, id int) (string, *mark) {
	matches := markLine.FindAllStringSubmatchIndex(description, -1)
	if matches == nil {
		return normalizeDescription(description), nil
	}
	// Ours is written last, whatever the user's text imitates.
	last := matches[len(matches)-1]
	fields, err := url.ParseQuery(description[last[2]:last[3]])
	if err != nil || fields.Get("id") != strconv.Itoa(id) {
		return normalizeDescription(description), nil
	}
	m := &mark{
		ID: id, Cluster: fields.Get("cluster"), Name: fields.Get("name"),
		Role: Role(fields.Get("role")), Group: fields.Get("group"), Claim: fields.Get("claim"),
		Unfinished: fields.Has("unfinished"),
	}
	m.fields().Read(fields)
	if volume := fields.Get("upload"); volume != "" { // Release 0.1.0 noted only a rebuild's, on the roll's host.
		m.Uploads = m.Uploads.With(m.Roll.Host, volume)
	}
	m.Template, _ = strconv.Atoi(fields.Get("unfinished"))
	return normalizeDescription(strings.TrimSpace(description[:last[0]]) + description[last[1]:]), m
}

func (m *mark) fields() ownership.Fields {
	r := &m.Roll
	return ownership.Fields{
		Flags: map[string]*bool{
			"kubernetes": &m.OwnKubernetes, "stopped": &m.Stopped, "teardown": &m.Teardown, "headless": &m.Headless, "firewall": &m.Firewall,
			"failed": &m.Failed, "down": &r.Down, "cordoned": &r.Departure.Cordoned, "donor": &r.Donor, "swapped": &r.Swapped,
		},
		Texts: map[string]*string{
			"cluster-id": &m.ClusterID, "node": &m.NodeName, "built": &m.Built, "roll": (*string)(&r.Kind), "boot": &r.Departure.BootID,
			"host": &r.Host, "target": &r.Target, "old": &r.Old, "uploads": (*string)(&m.Uploads),
			"distribution": &m.Distribution, "version": &m.Version, "part": (*string)(&m.Part), "next": &r.Version, "address": &m.GuestAddress, "taints": &r.Departure.Taints,
		},
		Numbers: map[string]*int64{
			"pid": &r.PID, "size": &r.DiskMiB, "since": &r.Since, "wait": &r.WaitSeconds,
			"grown-in": &m.Growth.PID, "grown-from": &m.Growth.FromMiB,
		},
	}
}

// remark changes the VM's mark, and reads the VM again.
func (m *Machine) remark(ctx context.Context, change func(*mark)) error {
	err := m.edit(ctx, func() (proxmox.Settings, error) {
		if m.mark == nil {
			return nil, fmt.Errorf("the mark has been removed from the notes of VM %d; apply again to restore it", m.at.ID)
		}
		changed := *m.mark
		change(&changed)
		return proxmox.Settings{"description": changed.after(m.text)}, nil
	})
	if err != nil {
		return err
	}
	return m.reload(ctx)
}
