package node

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pve/seedupload"
)

// Record is what no attribute shows: what the node was built from, and what was last applied.
// It is stored as JSON in Terraform's private state, so fields may be added but not changed.
type Record struct {
	// Format is 0 in a record that was lost. OpenTofu drops private state when a provider dies mid-call.
	Format int `json:"format"`
	// Key is kept in an attribute, and so is never lost.
	Key string `json:"-"`
	// Recovered tells that the baseline was taken from the attributes, which lack write-only data.
	Recovered bool `json:"recovered,omitempty"`

	// Template is empty when what the node was built from is not known.
	Template   string `json:"template"`
	TemplateID string `json:"template_id"`
	// CloudInit is a keyed digest, so that write-only data leaves nothing to look up in a table.
	CloudInit string `json:"cloud_init"`
	Revision  string `json:"revision,omitempty"`
	// Parts is CloudInit part by part, and Inputs is what Revision was made from. 0.1.0 kept neither.
	Parts  Digests `json:"parts,omitempty"`
	Inputs Digests `json:"inputs,omitempty"`
	// Version is the Kubernetes on the boot disk, or empty where bootstrap has not told.
	Version string `json:"version,omitempty"`
	// Built is the mark's word for the last rebuild.
	Built string `json:"built,omitempty"`
	// Earlier is what the node's former boot disks were built from, by Built, for a rollback to one.
	Earlier map[string]Baseline `json:"earlier,omitempty"`
	// Imported holds until the first apply after an import.
	Imported bool `json:"imported,omitempty"`

	// Registered tells that a refresh has seen the node's Node.
	Registered bool `json:"registered,omitempty"`

	Applied  Layout    `json:"applied"`
	Snippets *Snippets `json:"snippets,omitempty"`
	// GrownIn is the run of the VM during which its boot disk grew.
	GrownIn *Run `json:"grown_in,omitempty"`
	// MTUs is nil unless a NIC takes its MTU from a managed VNet.
	MTUs *InheritedMTUs `json:"mtus,omitempty"`
	// Uploads is the mark's list, for when someone deletes the VM.
	Uploads seedupload.List `json:"uploads,omitempty"`
}

// Run is one life of a VM's process.
type Run struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

const recordFormat = 1

func newRecord() Record { return Record{Format: recordFormat, Key: strings.ToLower(rand.Text())} }

// Recover makes up for a lost record from the attributes, which hold the configuration last applied.
// Losing it must not outdate a node, or a killed apply would have every waiting node rebuilt.
func (n *Node) Recover(outdated bool) {
	r := &n.Record
	if r.Format != 0 || n.UUID == "" {
		return
	}
	r.Format, r.Applied, r.Imported = recordFormat, n.Spec.Layout, n.Spec.Template == ""
	if !outdated && !r.Imported {
		r.rebase(n.Spec, "")
	}
	r.Recovered = true
}

// rebase makes a spec what the node was built from.
func (r *Record) rebase(spec Spec, templateID string) {
	r.Recovered, r.Version = false, spec.Bootstrap.Version
	r.Template, r.TemplateID, r.CloudInit, r.Revision = spec.Template, templateID, r.digest(spec), spec.CloudInit.Revision
	r.noteInputs(spec)
}

// noteBuilt follows a VM that tells of another disk: a rollback, or a rebuild that no state was saved after.
func (r *Record) noteBuilt(built string, rebuilding bool) {
	if r.Recovered && r.Built == "" && !rebuilding {
		r.Built = built
	}
	if built != "" && built != r.Built {
		r.changeDisk(built)
	}
}

// takesAsBaseline is true of the configuration at import, and of the one that such a rebuild used.
func (r Record) takesAsBaseline(spec Spec) bool {
	known := r.Template == spec.Template && r.sameCloudInit(spec) && r.sameVersion(spec)
	return r.Template == "" && r.Imported || !known && r.Built == r.target(spec)
}

// target is a short name for what a rebuild from a spec gives. Without the key it tells nothing.
func (r Record) target(spec Spec) string {
	content := "revision " + spec.CloudInit.Revision
	if spec.CloudInit.Revision == "" {
		content = r.digest(spec)
	}
	if spec.Bootstrap.Version != "" {
		content += " version " + spec.Bootstrap.Version
	}
	return r.sign(fmt.Appendf(nil, "%q %q", spec.Template, content))[:12]
}

func (r Record) sign(text []byte) string {
	mac := hmac.New(sha256.New, []byte(r.Key))
	mac.Write(text)
	return hex.EncodeToString(mac.Sum(nil))
}

// digest covers what only a first boot can apply. Each part is named and left out when unset, so
// that a part added in a later release outdates no node.
func (r Record) digest(spec Spec) string {
	var text []byte
	eachFirstBootPart(spec, func(name string, values []string) { text = fmt.Appendf(text, "%s=%q\n", name, values) })
	return r.sign(text)
}

func eachFirstBootPart(spec Spec, visit func(name string, values []string)) {
	add := func(name string, values ...string) {
		if slices.ContainsFunc(values, func(v string) bool { return v != "" }) {
			visit(name, values)
		}
	}
	c := spec.CloudInit
	add("username", c.Username)
	add("ssh_keys", c.SSHKeys...)
	add("user_data", c.UserData.Text)
	add("vendor_data", c.VendorData.Text)
	add("network_data", c.NetworkData.Text)
	add("user_data_volume", c.UserDataVolume)
	add("delivery", string(c.delivery()))
	if spec.DNS != nil {
		add("dns_servers", spec.DNS.Servers...)
		add("dns_search", spec.DNS.Search...)
	}
	for i, n := range spec.Networks {
		add(networkAttribute(i, "mtu"), numberOrNone(n.MTU))
	}
}

func (r Record) sameCloudInit(spec Spec) bool {
	if revision := spec.CloudInit.Revision; revision != "" && r.Revision != "" {
		return revision == r.Revision
	}
	for _, d := range []*Document{&spec.CloudInit.UserData, &spec.CloudInit.VendorData} {
		if r.Recovered && strings.HasSuffix(d.Attribute, "_wo") {
			d.Text = ""
		}
	}
	return r.digest(spec) == r.CloudInit
}

func (r Record) sameVersion(spec Spec) bool {
	return r.Version == "" || spec.Bootstrap.Version == "" || r.Version == spec.Bootstrap.Version
}

// Outdated tells whether the node was built from another template, cloud-init or version than its spec names.
func (n *Node) Outdated() bool {
	return n.Spec.Template != n.Record.Template || !n.Record.sameCloudInit(n.Spec) || !n.Record.sameVersion(n.Spec)
}
