package state

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/nodemeta"
	"terraform-provider-pve/internal/cluster/version"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

// InPlace is the part of a Record about what has changed on a node since its first boot. A revision covers all inputs of
// a first boot, so the digests of its inputs have to show that an edit touched only those that change in place.
type InPlace struct {
	// Edited tells that the boot disk is no longer as a first boot left it.
	Edited bool `json:"edited,omitempty"`
	// Mixed tells that Inputs and Parts have taken such edits while others were outstanding, and so belong to no Revision.
	Mixed bool `json:"mixed,omitempty"`
	// OutdatedFirst tells that the node was outdated before its version was raised, so that an upgrade does not explain it all.
	OutdatedFirst bool `json:"outdated_first,omitempty"`
	// Begun is the version of an upgrade that the mark shows to be under way or done, while Version is an older one.
	Begun string `json:"begun,omitempty"`
	// Keys is the KeysDigest of the login keys that the guest has.
	Keys string `json:"keys,omitempty"`
	// Managed names the inputs that the Kubernetes API has taken over, at a time when their first values were known.
	Managed []string `json:"managed,omitempty"`
	// Dropped are the keys of the labels and taints that were taken off the Node with the UID NodeUID.
	Dropped []string `json:"dropped,omitempty"`
	NodeUID string   `json:"node_uid,omitempty"`
	// LabelsOnce tells that the guest sets its first labels only when it registers.
	LabelsOnce bool `json:"labels_once,omitempty"`
	// Told is nil until the first update of a node that an earlier release made.
	Told *Told `json:"told,omitempty"`
	// DroppedNICs are the MACs of the NICs that have left the configuration, and wait for a rebuild.
	DroppedNICs []string `json:"dropped_nics,omitempty"`
}

// GuestEdit is an input of a first boot that the guest agent can also change.
type GuestEdit string

// Their values are their names among the inputs of a revision.
const (
	Keys        GuestEdit = "ssh_keys"
	TimeServers GuestEdit = "ntp"
	Mounts      GuestEdit = "mount_path"
)

// isInput allows for a name such as the module's network.ntp.
func (e GuestEdit) isInput(name string) bool {
	return name[strings.LastIndex(name, ".")+1:] == string(e)
}

// KeysDigest needs no secret, since the keys are public.
func KeysDigest(keys []string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(keys)), "\n"))))
}

// managedInputs has the inputs that a spec sets through the Kubernetes API.
func managedInputs(m nodemeta.Metadata) map[string]bool {
	return map[string]bool{"labels": m.Labels != nil, "taints": m.Taints != nil, "schedulable": m.Schedulable != nil}
}

// changedInputs names the inputs of a first boot that a spec has changed, less those that need no guest: the version
// and what is Managed are followed by themselves. known is false if something has changed that cannot be named.
func (r Record) changedInputs(desired spec.Node) (names []string, known bool) {
	switch revision := desired.CloudInit.Revision; {
	case desired.CloudInit.Undecided, r.isBuiltWith(desired):
		return nil, true
	case revision != "" && r.Revision != "":
		inputs := r.digests(desired.CloudInit.RevisionInputs)
		names, known = inputs.changedSince(r.Inputs), inputs != nil && r.Inputs != nil
	case !r.Recovered: // That never saw the write-only data.
		names, known = r.partDigests(desired).changedSince(r.Parts), r.Parts != nil
	}
	// After an edit in place, the digests can all be right while the revision is an older one.
	known = known && (len(names) > 0 || r.Mixed)
	managed := managedInputs(desired.Metadata)
	return slices.DeleteFunc(names, func(name string) bool {
		removed := name != "schedulable" && desired.CloudInit.RevisionInputs[name] == ""
		return slices.Contains(r.Managed, name) && (managed[name] || removed) || name == "kubernetes_version" && r.Version != "" && desired.Bootstrap.Version != ""
	}), known
}

// Revise takes a spec as what the node was built from, if it differs only in what needs no guest.
func (r *Record) Revise(ctx context.Context, before, desired spec.Node) {
	r.assumeTold(before)
	if r.Keys == "" {
		r.Keys = r.firstKeys(before)
	}
	r.OutdatedFirst = r.wasOutdated(before) && !r.SameVersion(desired)
	_, known := r.changedInputs(desired)
	wasCurrent := r.Revision != "" && r.Revision == before.CloudInit.Revision && desired.CloudInit.Revision != ""
	if !known && wasCurrent && r.Inputs == nil && maps.Equal(managedInputs(before.Metadata), managedInputs(desired.Metadata)) && desired.Metadata.Differs(before.Metadata) {
		WarnOfHiddenEdits(ctx, desired, "labels or taints")
		r.accept(desired)
	}
	r.noteManaged(desired)
	if r.SameCloudInit(desired) {
		r.accept(desired)
	}
}

// firstKeys is Keys for a record of an earlier release. That changed no key in place, so those last applied may never have reached the guest.
func (r Record) firstKeys(before spec.Node) string {
	const name = string(Keys)
	if r.Parts != nil && r.Parts[name] != r.partDigests(before)[name] || r.Parts == nil && r.Revision != before.CloudInit.Revision {
		return mark.UnknownKeys
	}
	return KeysDigest(before.CloudInit.SSHKeys)
}

// wasOutdated tells that the spec last applied had another revision, for another reason than its version.
func (r Record) wasOutdated(before spec.Node) bool {
	return r.Revision != before.CloudInit.Revision && (r.OutdatedFirst || r.SameVersion(before))
}

// WarnOfHiddenEdits is for an edit in place that explains a new revision whose inputs are not known.
func WarnOfHiddenEdits(ctx context.Context, desired spec.Node, edit string) {
	problem.Warn(ctx, problem.At("cloud_init", "Other edits of the first-boot data in "+desired.Cluster+" would go unnoticed",
		"Nothing shows which inputs of %s have changed, so the edit of its %s is taken to be the only one. Make any other edit in an apply of its own. "+
			"From the next apply on, cloud_init.revision_inputs_wo tells them apart, which the module sets.", desired.Name, edit))
}

// noteManaged takes an input over while the first boot's value is still the spec's, or if it had none. Otherwise
// a label of the first boot could stay on the Node for good.
func (r *Record) noteManaged(desired spec.Node) {
	inputs := r.digests(desired.CloudInit.RevisionInputs)
	for name, managed := range managedInputs(desired.Metadata) {
		hadNone := r.Inputs[name] == "" && name != "schedulable"
		if managed && r.Inputs != nil && inputs != nil && (r.Inputs[name] == inputs[name] || hadNone) && !slices.Contains(r.Managed, name) {
			r.Managed = slices.Sorted(slices.Values(append(slices.Clone(r.Managed), name)))
		}
	}
}

// accept records that the node has all of a spec's first-boot data.
func (r *Record) accept(desired spec.Node) {
	if byRevision := r.Revision != "" && desired.CloudInit.Revision != ""; r.Recovered || !byRevision {
		r.CloudInit, r.Recovered = r.Digest(desired), false
	}
	r.Revision, r.Mixed = desired.CloudInit.Revision, false
	r.NoteInputs(desired)
	r.noteManaged(desired)
}

// HidesEdits tells that a new version has changed the first-boot data, and that nothing shows what else has.
func (r Record) HidesEdits(desired spec.Node) bool {
	names, known := r.changedInputs(desired)
	withoutRevision := r.Revision == "" || desired.CloudInit.Revision == ""
	return !known || withoutRevision && slices.Equal(names, []string{"user_data"})
}

// NoteUpgraded records that the node runs the spec's version. before is the spec last applied.
func (r *Record) NoteUpgraded(before, desired spec.Node) {
	if r.HidesEdits(desired) && !r.wasOutdated(before) {
		r.accept(desired)
	}
	r.Version, r.Edited = desired.Bootstrap.Version, true
}

// FollowKubelet notes a version that a rollback to a snapshot has brought back.
func (r *Record) FollowKubelet(reported string) {
	runs, known := version.Parse(reported)
	if recorded, ok := version.Parse(r.Version); r.Edited && known && ok && runs.Compare(recorded) < 0 {
		if recorded.Build == 0 && runs.Build == 1 { // As the user writes it.
			runs.Build = 0
		}
		r.Version = runs.String()
	}
}

// NoteNewer records a version that the node has reached, although no spec names it any more.
func (r *Record) NoteNewer(reached string) {
	if version.Newer(reached, r.Version) {
		r.Version, r.Edited = reached, true
	}
}

// noteBegun keeps a killed apply, whose state was never saved, from hiding how far it got.
func (r *Record) noteBegun(mk mark.Node) {
	if r.Begun = mk.Version; mk.Roll.Kind == mark.Upgrade {
		r.Begun = mk.Roll.Version
	}
	if !version.Newer(r.Begun, r.Version) {
		r.Begun = ""
	}
}

// MayHavePassed tells that an upgrade in place has installed a newer version than the spec's, or has begun to.
func (n *Node) MayHavePassed() bool {
	wanted := n.Spec.Bootstrap.Version
	return version.Newer(n.Record.Begun, wanted) || n.Record.Edited && version.Newer(n.Record.Version, wanted)
}

// HeldBack tells that rollout.upgrade = false keeps the node from its spec's version.
func (n *Node) HeldBack() bool { return n.Spec.Rollout.HoldVersion && !n.Record.SameVersion(n.Spec) }

// UpgradeDue tells that the node is to be upgraded in place, unless it is rebuilt.
func (n *Node) UpgradeDue() bool {
	have, known := version.Parse(n.Record.Version)
	want, wanted := version.Parse(n.Spec.Bootstrap.Version)
	return n.Spec.Rollout.Upgrade && known && wanted && !n.Record.SameVersion(n.Spec) && want.Compare(have) >= 0
}

// GuestEdits returns what a spec asks for that the guest lacks.
func (r Record) GuestEdits(desired spec.Node) (edits []GuestEdit) {
	names, _ := r.changedInputs(desired)
	if slices.ContainsFunc(append(r.emptiedOrFilled(desired), names...), Keys.isInput) || r.Keys != "" && r.Keys != KeysDigest(desired.CloudInit.SSHKeys) {
		edits = append(edits, Keys)
	}
	if slices.ContainsFunc(names, TimeServers.isInput) && desired.Bootstrap.Distribution != "" {
		edits = append(edits, TimeServers)
	}
	if len(r.NewMounts(desired)) > 0 && desired.Started {
		edits = append(edits, Mounts)
	}
	return edits
}

// AfterGuestEdits returns the node as it is once they are made.
func (n Node) AfterGuestEdits(edits []GuestEdit) Node {
	r, desired := &n.Record, n.Spec
	for _, edit := range edits {
		r.noteTold(edit, desired)
		if _, known := r.changedInputs(desired); known && edit != Mounts && !r.isBuiltWith(desired) {
			r.Mixed = true
			r.Inputs = r.Inputs.with(r.digests(desired.CloudInit.RevisionInputs), edit.isInput)
			r.Parts = r.Parts.with(r.partDigests(desired), edit.isInput)
		}
		if r.Edited = true; edit == Keys {
			r.Keys = KeysDigest(desired.CloudInit.SSHKeys)
		}
	}
	if len(edits) > 0 && r.SameCloudInit(desired) {
		r.accept(desired)
	}
	return n
}

// with returns d with the chosen entries taken from newer.
func (d Digests) with(newer Digests, chosen func(name string) bool) Digests {
	if d == nil || newer == nil {
		return d
	}
	d = maps.Clone(d)
	maps.DeleteFunc(d, func(name, _ string) bool { return chosen(name) })
	for name, digest := range newer {
		if chosen(name) {
			d[name] = digest
		}
	}
	return d
}

// Facts are those of the node's distribution, and zero without the bootstrap attribute.
func (n *Node) Facts() distro.Facts {
	if d := all.Find(n.Spec.Bootstrap.Distribution); d != nil {
		return d.Facts()
	}
	return distro.Facts{}
}

// LabelsReturn tells that the guest may set its first labels again at each start.
func (n *Node) LabelsReturn() bool { return !n.Record.LabelsOnce && n.Facts().ForgetLabels != nil }

// NoteMetadata records what an edit has taken off a Node.
func (r *Record) NoteMetadata(before, after nodemeta.Metadata, uid string) {
	kept := after.Keys()
	dropped := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Dropped, before.Keys()))))
	r.Dropped, r.NodeUID = slices.DeleteFunc(dropped, func(key string) bool { return slices.Contains(kept, key) }), uid
}

// ObserveNode sets what the node's Node shows, so that drift appears in the plan. What was dropped is ours again
// where the first-boot data has brought it back.
func (n *Node) ObserveNode(found *corev1.Node) {
	var returned []string
	if string(found.UID) != n.Record.NodeUID {
		returned = n.Record.Dropped
		if len(returned) > 0 && !nodemeta.HasAny(found, returned) {
			n.Record.NodeUID = string(found.UID)
		}
	} else if n.LabelsReturn() {
		returned = slices.DeleteFunc(slices.Clone(n.Record.Dropped), func(key string) bool { return strings.Contains(key, ":") })
	}
	// After a lost record, only the old values still show that an edit of the revision was one of labels or taints.
	if !n.Record.Recovered {
		n.Spec.Metadata = n.Spec.Metadata.FoundOn(found, returned)
	}
}
