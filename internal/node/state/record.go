package state

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/seedupload"
)

// Record is what no attribute shows: what the node was built from, and what was last applied.
// It is stored as JSON in Terraform's private state, so fields may be added but not changed.
type Record struct {
	// Format is 0 in a record that was lost. OpenTofu drops private state when a provider dies mid-call.
	Format int `json:"format"`
	// Key signs the digests. It is kept in an attribute, and so is never lost.
	Key string `json:"-"`
	// Recovered tells that the record was lost and made again from the attributes, which lack write-only data.
	Recovered bool `json:"recovered,omitempty"`

	// Template is empty when what the node was built from is not known.
	Template   string `json:"template"`
	TemplateID string `json:"template_id"`
	// CloudInit is a keyed digest, so that write-only data cannot be guessed from it.
	CloudInit string `json:"cloud_init"`
	Revision  string `json:"revision,omitempty"`
	// Parts is CloudInit input by input, and Inputs is what Revision was made from. Release 0.1.0 wrote neither.
	Parts  Digests `json:"parts,omitempty"`
	Inputs Digests `json:"inputs,omitempty"`
	// Version is the Kubernetes on the boot disk, or empty where bootstrap has not told.
	Version string `json:"version,omitempty"`
	// Built is the mark's Built: the RebuildID of the last rebuild.
	Built string `json:"built,omitempty"`
	// Earlier is what the node's former boot disks were built from, by Built, for a rollback to one.
	Earlier map[string]Baseline `json:"earlier,omitempty"`
	// Imported is true until the first apply after an import.
	Imported bool `json:"imported,omitempty"`

	InPlace
	// Roll is the kind of the roll that the mark had under way.
	Roll mark.RollKind `json:"roll,omitempty"`

	// Registered tells that a refresh has seen the node's Node.
	Registered bool `json:"registered,omitempty"`

	Applied  spec.Layout `json:"applied"`
	Snippets *Snippets   `json:"snippets,omitempty"`
	// GrownIn is the run of the VM during which its boot disk grew.
	GrownIn *Process `json:"grown_in,omitempty"`
	// MTUs is nil unless a NIC takes its MTU from a managed VNet.
	MTUs *InheritedMTUs `json:"mtus,omitempty"`
	// Uploads is the mark's list, for when someone deletes the VM.
	Uploads seedupload.List `json:"uploads,omitempty"`
}

const recordFormat = 1

// NewRecord returns an empty record with a new key.
func NewRecord() Record { return Record{Format: recordFormat, Key: strings.ToLower(rand.Text())} }

// Recover makes a lost record again from the attributes, which hold the configuration last applied. Losing it must
// not outdate a node, or a killed apply would have every waiting node rebuilt.
func (n *Node) Recover(outdated bool, reason, runs string) {
	r := &n.Record
	if r.Format != 0 || n.UUID == "" {
		return
	}
	r.Format, r.Applied, r.Imported = recordFormat, n.Spec.Layout, n.Spec.Template == ""
	if onlyOlder := reason == versionChange(runs, n.Spec.Bootstrap.Version); (!outdated || onlyOlder) && !r.Imported {
		r.SetBuiltFrom(n.Spec, "")
	}
	r.Recovered, r.Version = true, cmp.Or(runs, r.Version)
}

// SetBuiltFrom records a spec as what the node was built from.
func (r *Record) SetBuiltFrom(desired spec.Node, templateID string) {
	r.Recovered, r.Version = false, desired.Bootstrap.Version
	r.Template, r.TemplateID, r.CloudInit, r.Revision = desired.Template, templateID, r.Digest(desired), desired.CloudInit.Revision
	r.InPlace = InPlace{Keys: KeysDigest(desired.CloudInit.SSHKeys), Told: toldBy(desired)}
	r.NoteInputs(desired)
	r.noteManaged(desired)
}

// FollowBootDisk updates the record if the mark names another boot disk: after a rollback, or a rebuild whose
// state was not saved.
func (r *Record) FollowBootDisk(built string, swapped bool) {
	if r.Recovered && r.Built == "" && !swapped {
		r.Built = built
	}
	if built != "" && built != r.Built {
		r.ChangeDisk(built)
	}
}

// TakesAsBaseline tells whether a spec is what the node was built from although the record does not say so. That
// holds after an import, and for the spec of a rebuild whose state was not saved.
func (r Record) TakesAsBaseline(desired spec.Node) bool {
	known := r.Template == desired.Template && r.SameCloudInit(desired) && r.SameVersion(desired) && len(r.untold(desired)) == 0
	return r.Template == "" && r.Imported || !known && !r.Edited && r.Built == r.RebuildID(desired)
}

// RebuildID is a short keyed digest of the disk that a rebuild from a spec gives. It goes into the mark.
func (r Record) RebuildID(desired spec.Node) string {
	content := "revision " + desired.CloudInit.Revision
	if desired.CloudInit.Revision == "" {
		content = r.Digest(desired) + strings.Join(desired.EmptyLists(), " ")
	}
	if layout := desired.GuestLayout(); len(layout) > 0 {
		content += fmt.Sprintf(" layout %q", layout)
	}
	if desired.Bootstrap.Version != "" {
		content += " version " + desired.Bootstrap.Version
	}
	return r.sign(fmt.Appendf(nil, "%q %q", desired.Template, content))[:12]
}

func (r Record) sign(text []byte) string {
	mac := hmac.New(sha256.New, []byte(r.Key))
	mac.Write(text)
	return hex.EncodeToString(mac.Sum(nil))
}

// Digest covers what only a first boot can apply. Each input is named and left out when unset, so that one added
// in a later release outdates no node.
func (r Record) Digest(desired spec.Node) string {
	var text []byte
	spec.EachFirstBootInput(desired, func(name string, values []string) { text = fmt.Appendf(text, "%s=%q\n", name, values) })
	return r.sign(text)
}

// Baseline is what one boot disk was built from. Its fields are those of Record.
type Baseline struct {
	Template   string  `json:"template"`
	TemplateID string  `json:"template_id"`
	CloudInit  string  `json:"cloud_init"`
	Revision   string  `json:"revision,omitempty"`
	Recovered  bool    `json:"recovered,omitempty"`
	Version    string  `json:"version,omitempty"`
	Parts      Digests `json:"parts,omitempty"`
	Inputs     Digests `json:"inputs,omitempty"`
	InPlace
}

// ChangeDisk moves the current baseline to Earlier, and takes up that of the disk named built, if it is known.
func (r *Record) ChangeDisk(built string) {
	earlier := map[string]Baseline{} // Copies of a Record share the old map.
	maps.Copy(earlier, r.Earlier)
	if r.Template != "" {
		earlier[cmp.Or(r.Built, FirstDisk)] = Baseline{r.Template, r.TemplateID, r.CloudInit, r.Revision, r.Recovered, r.Version, r.Parts, r.Inputs, r.InPlace}
	}
	b, known := earlier[built]
	if known {
		r.Recovered = b.Recovered
	}
	delete(earlier, built)
	r.Earlier, r.Built, r.Version = earlier, built, b.Version
	r.Template, r.TemplateID, r.CloudInit, r.Revision = b.Template, b.TemplateID, b.CloudInit, b.Revision
	r.Parts, r.Inputs, r.InPlace = b.Parts, b.Inputs, b.InPlace
}

// FirstDisk is the mark's Built once a rollback has brought back the disk that the node was created with. It is no
// spec's RebuildID, so Record.Earlier has to tell what that disk was built from.
const FirstDisk = "first"

// Process is one QEMU process of a VM, from a start to the next stop.
type Process struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

// StillRunning returns the run if it has not ended. A migration starts a new process without a
// restart, and cannot be told from a failover, so it is taken to be the same one.
func (r *Process) StillRunning(host string, power proxmox.Power) *Process {
	if r == nil || !power.Running || r.Host == host && r.PID != power.PID {
		return nil
	}
	return &Process{host, power.PID}
}

// Snippets says where a node's cloud-init files are. Proxmox reads them at every cold start, so
// each host that the VM may reach has a set, but only the first one has the secrets.
type Snippets struct {
	Storage string `json:"storage"`
	// SecretHost has the real user and vendor data. It is empty once the guest has read them.
	SecretHost string `json:"secret_host,omitempty"`
}

// HasSecretSnippets tells that a host still has the node's snippets with their secrets.
func (r Record) HasSecretSnippets() bool { return r.Snippets != nil && r.Snippets.SecretHost != "" }
