package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

// Change is what applying a spec would do to a node.
type Change struct {
	Outdated       bool
	OutdatedReason string
	// Hardware tells that pending_changes and instance_type may change.
	Hardware bool
	// Addresses tells that the node's MACs or addresses may change.
	Addresses bool
	// Roll tells that the node may go down and come back, and Rebuild that it is then on a new disk.
	Roll, Rebuild bool
	// Upgrade tells that it is upgraded in place. Outdated is then about what is left after that.
	Upgrade bool
	// Restart tells that its VM may be restarted, also after an upgrade.
	Restart bool
	// GuestEdits are made through the guest agent. GuestEditsLeft tells that some cannot be.
	GuestEdits     []GuestEdit
	GuestEditsLeft bool
	// Version is what the node runs before the change.
	Version string
	// HeldBack tells that rollout.upgrade = false keeps it there.
	HeldBack bool
	// Replace names the attributes whose edits need a new node.
	Replace []string
}

// PredictChange compares a node with a spec, without asking Proxmox.
func PredictChange(before Node, desired spec.Node) Change {
	was, now := before.Spec, desired.Settings.KeepingSizesOf(before.Spec.Settings)
	if before.Record.TakesAsBaseline(desired) {
		before.Record.SetBuiltFrom(desired, "")
	}
	before.Record.assumeTold(was)
	networks := !slices.Equal(was.Networks, now.Networks)
	restart := now.NeedsRestart(was.Attributes) || was.DiskMiB != now.DiskMiB
	before.Spec = desired
	edited := restart || networks || was.Started != now.Started || !maps.Equal(was.DataDisks, now.DataDisks)
	unfinished := before.MidRoll() || before.HasUploadLeft() || before.WasUntainted() || before.HasCordonLeft()
	needed := before.NeededRoll()
	change := Change{
		Addresses: networks || now.Started && !was.Started, Hardware: edited || unfinished,
		Rebuild: needed == mark.Rebuild, Upgrade: needed == mark.Upgrade, Version: before.Record.Version, HeldBack: before.HeldBack(),
	}
	reboots := restart && was.Started && desired.Rollout.Reboot
	change.Roll = needed != "" || now.Started && (reboots || before.ResumesRoll())
	change.Restart = reboots || desired.Rollout.Reboot && len(before.AwaitingRestart()) > 0
	if change.Upgrade {
		before.Record.NoteUpgraded(was, desired)
	}
	change.Outdated, change.OutdatedReason = before.Outdated(), before.OutdatedReason()
	return change
}

// ResumesRoll tells that a roll has not finished, and that the node's rollout still allows one of its kind.
func (n *Node) ResumesRoll() bool {
	if n.Record.Roll == mark.Upgrade {
		return n.MidRoll() && n.Spec.Rollout.Upgrade
	}
	return n.MidRoll() && (n.Spec.Rollout.Reboot || n.Spec.Rollout.Rebuild)
}

// NeededRoll returns the roll that is due and that the node's rollout allows, if any. A node that is meant to be
// off waits until it is started.
func (n *Node) NeededRoll() mark.RollKind {
	policy := n.Spec.Rollout
	switch {
	case !n.Spec.Started:
	case policy.Rebuild && n.Outdated() && !n.HeldBack() && !ptr.Deref(n.Spec.Protection, false):
		return mark.Rebuild
	case n.UpgradeDue():
		return mark.Upgrade
	case policy.Reboot && len(n.AwaitingRestart()) > 0:
		return mark.Reboot
	}
	return ""
}

// These entries of Pending are not the names of attributes.
const (
	// pendingRoll is there while the mark has an unfinished roll.
	pendingRoll = "rollout"
	// pendingUpload is there while the mark lists a seed that is still on a host.
	pendingUpload = "cloud_init_upload"
	// PendingUntaint is there while the mark says that the create failed although the node has registered.
	PendingUntaint = "failed_create"
	// PendingCordon is there while the Node has the cordon of a run that was killed in its drain.
	PendingCordon = "cordon"
	// pendingMTU is there while the VM runs with an MTU that its VNet has since changed.
	pendingMTU = "mtu"
)

// MidRoll tells that a roll of the node has not finished.
func (n *Node) MidRoll() bool { return slices.Contains(n.Pending, pendingRoll) }

// HasUploadLeft tells that an uploaded seed has yet to be erased.
func (n *Node) HasUploadLeft() bool { return slices.Contains(n.Pending, pendingUpload) }

// HasCordonLeft tells that the Node has yet to be uncordoned, although it has no roll.
func (n *Node) HasCordonLeft() bool { return slices.Contains(n.Pending, PendingCordon) }

// WasUntainted tells that a node whose create failed has registered after all. If it gets an update, the user has
// untainted it.
func (n *Node) WasUntainted() bool { return slices.Contains(n.Pending, PendingUntaint) }

// AwaitingRestart is the part of Pending that a restart of the VM would settle.
func (n *Node) AwaitingRestart() []string {
	return slices.DeleteFunc(slices.Clone(n.Pending), func(name string) bool {
		return name == pendingRoll || name == pendingUpload || name == PendingUntaint || name == PendingCordon
	})
}

// PendingChanges lists what waits for a restart, by attribute where there is one. It leaves out the CSI driver's
// volumes.
func PendingChanges(config proxmox.VMConfig, id int, diskGrown bool) []string {
	csiVolumes := map[string]bool{}
	for _, drive := range slices.Concat(config.Current.Drives(), config.Next.Drives()) {
		csiVolumes[drive.Slot] = csiVolumes[drive.Slot] || drive.IsDisk() && drive.Owner() != id
	}
	pending := []string{}
	for _, key := range config.PendingKeys() {
		if name, _ := spec.AttributeOfKey(key); !csiVolumes[key] {
			pending = append(pending, name)
		}
	}
	if diskGrown {
		pending = append(pending, "disk_gib")
	}
	slices.Sort(pending)
	return slices.Compact(pending)
}

// Outdated tells whether the node was built from another template, cloud-init, version or layout than its spec names.
func (n *Node) Outdated() bool {
	return n.Spec.Template != n.Record.Template || !n.Record.SameCloudInit(n.Spec) || !n.Record.SameVersion(n.Spec) || len(n.Record.untold(n.Spec)) > 0
}

// OutdatedReason says why the node is outdated, and is empty if it is not.
func (n *Node) OutdatedReason() string {
	r, desired := n.Record, n.Spec
	if !n.Outdated() {
		return ""
	}
	if r.Template == "" {
		return "what its boot disk was built from is not known"
	}
	var reasons []string
	if !r.SameVersion(desired) {
		reasons = append(reasons, versionChange(r.Version, desired.Bootstrap.Version))
	}
	if desired.Template != r.Template {
		reasons = append(reasons, imageChange(r.Template, desired.Template))
	}
	var edited []string
	if !r.SameCloudInit(desired) {
		edited = r.editedInputs(desired)
	}
	if edited = slices.Compact(slices.Sorted(slices.Values(append(edited, r.untold(desired)...)))); len(edited) > 0 {
		reasons = append(reasons, strings.Join(edited, ", ")+" changed")
	}
	return strings.Join(reasons, "; ")
}

func versionChange(runs, wanted string) string {
	return fmt.Sprintf("Kubernetes %s, wanted %s", runs, wanted)
}

// SameCloudInit tells whether the node has a spec's cloud-init, apart from what is followed by itself.
func (r Record) SameCloudInit(desired spec.Node) bool {
	names, known := r.changedInputs(desired)
	return known && len(names) == 0
}

// isBuiltWith tells whether the node was built with a spec's cloud-init. If both have a revision, that alone decides.
func (r Record) isBuiltWith(desired spec.Node) bool {
	if r.Mixed {
		return false
	}
	if revision := desired.CloudInit.Revision; revision != "" && r.Revision != "" {
		return revision == r.Revision
	}
	for _, d := range []*spec.Document{&desired.CloudInit.UserData, &desired.CloudInit.VendorData} {
		if r.Recovered && strings.HasSuffix(d.Attribute, "_wo") {
			d.Text = ""
		}
	}
	return r.Digest(desired) == r.CloudInit
}

// SameVersion tells whether the node was built with a spec's Kubernetes version, or either is not known.
func (r Record) SameVersion(desired spec.Node) bool {
	return r.Version == "" || desired.Bootstrap.Version == "" || r.Version == desired.Bootstrap.Version
}

// Digests has a keyed digest of each input of a first boot, by the input's name. They say why a node
// is outdated, and whether an edit can be made in place.
type Digests map[string]string

// digestLength is enough to see an edit, and too short to confirm a guess at a secret.
const digestLength = 5

func (r Record) digests(inputs map[string]string) Digests {
	if len(inputs) == 0 {
		return nil
	}
	all := Digests{}
	for name, value := range inputs {
		all[name] = r.sign(fmt.Appendf(nil, "%q %q", name, value))[:digestLength]
	}
	return all
}

// partDigests is Digest for each input separately. It never returns nil, which would mean a record without such
// digests.
func (r Record) partDigests(desired spec.Node) Digests {
	inputs := map[string]string{"": ""}
	spec.EachFirstBootInput(desired, func(name string, values []string) { inputs[name] = fmt.Sprintf("%q", values) })
	return r.digests(inputs)
}

// NoteInputs takes the digests from a spec whose cloud-init is what the node was built from.
func (r *Record) NoteInputs(desired spec.Node) {
	r.Inputs = r.digests(desired.CloudInit.RevisionInputs)
	if r.CloudInit == r.Digest(desired) {
		r.Parts = r.partDigests(desired)
	}
}

// changedSince is empty where either side has no digests.
func (d Digests) changedSince(built Digests) (names []string) {
	if d == nil || built == nil {
		return nil
	}
	both := maps.Clone(d)
	maps.Copy(both, built)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool { return d[name] == built[name] })
}

// imageChange leaves out the hashes that tell two builds of one template apart.
func imageChange(had, wanted string) string {
	had, _, _ = strings.Cut(had, "@")
	wanted, _, _ = strings.Cut(wanted, "@")
	if had == wanted {
		return "the image changed (template " + had + " was built anew)"
	}
	return fmt.Sprintf("the image changed (template %s, wanted %s)", had, wanted)
}

// editedInputs names the cloud-init inputs that changed. It is empty where a new version, which is reported
// separately, explains the change.
func (r Record) editedInputs(desired spec.Node) []string {
	switch names, _ := r.changedInputs(desired); {
	case len(names) > 0, !r.SameVersion(desired):
		return names
	case desired.CloudInit.Revision != "" && r.Revision != "" && len(desired.CloudInit.RevisionInputs) == 0:
		return []string{"cloud_init.revision"}
	}
	return []string{"the first-boot data"}
}
