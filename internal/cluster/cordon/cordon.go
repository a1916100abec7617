// Package cordon cordons and uncordons Nodes, and never lifts a cordon that is someone else's.
//
// An annotation tells a run's cordon from an operator's, and names the run. A cordon made under the
// Lease lasts as long as that does, so the next holder lifts it. Any other has a second word in its
// annotation, which its run keeps changing. A snapshot's cordon outlasts its run, and has an annotation of its own.
package cordon

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/lease"
)

// runAnnotation is "true" on the cordons of release 0.1.0, which reads as a run that is over.
const runAnnotation = "terraform-provider-pve/cordoned"

// Owner makes and lifts one run's cordons in one cluster. It is safe for concurrent use.
type Owner struct {
	lock *lease.Lock

	mu sync.Mutex
	// renewing holds the Nodes whose cordons this run renews, and others follows those that other runs renew.
	renewing map[string]int
	others   map[string]*lease.Heartbeat
}

func NewOwner(lock *lease.Lock) *Owner {
	return &Owner{lock: lock, renewing: map[string]int{}, others: map[string]*lease.Heartbeat{}}
}

// Cordon takes over a cordon that another run has left, and leaves an operator's as it is.
func (o *Owner) Cordon(ctx context.Context, node *kubenode.Handle) error {
	return node.With(ctx, "cordon", func(ctx context.Context, found *corev1.Node) error {
		if IsByOperator(found) {
			return nil
		}
		node.Log(ctx, "Cordoning the Node")
		return patch(ctx, node.Client, found, o.annotation(node.Name), "true")
	})
}

// annotation returns the JSON value for this run's cordon of a Node.
func (o *Owner) annotation(name string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.renewing[name] > 0 {
		return strconv.Quote(o.lock.RunID + " " + rand.Text()[:8])
	}
	return strconv.Quote(o.lock.RunID)
}

func parseAnnotation(node *corev1.Node) (runID string, renewed bool) {
	runID, _, renewed = strings.Cut(node.Annotations[runAnnotation], " ")
	return runID, renewed
}

// KeepRenewing shows other runs, until stop, that a cordon which is made without the Lease is in use.
func (o *Owner) KeepRenewing(ctx context.Context, node kubenode.Handle) (stop func()) {
	o.countRenewing(node.Name, 1)
	stopRenewing := lease.KeepRenewing(ctx, func(ctx context.Context) error {
		found, err := node.TryGet(ctx)
		if found == nil {
			return err
		}
		if runID, _ := parseAnnotation(found); runID != o.lock.RunID || !found.Spec.Unschedulable {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
		defer cancel()
		return patch(ctx, node.Client, found, o.annotation(node.Name), "true")
	})
	return func() {
		stopRenewing()
		o.countRenewing(node.Name, -1)
	}
}

// countRenewing counts, since a VM and its cleanup resource can retire one Node at once.
func (o *Owner) countRenewing(name string, more int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.renewing[name] += more
}

// IsByLiveRun reports whether another run has cordoned the Node, and may still be at work.
func (o *Owner) IsByLiveRun(node *corev1.Node) bool {
	switch runID, renewed := parseAnnotation(node); {
	case !IsByProvider(node), runID == o.lock.RunID:
		return false
	case !renewed:
		return o.lock.WasTakenOver()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.others[node.Name] == nil {
		o.others[node.Name] = &lease.Heartbeat{}
	}
	return !o.others[node.Name].Stopped(node.Annotations[runAnnotation])
}

// NoteOutage restarts the wait for other runs' cordons to lapse, since those runs cannot renew them now.
func (o *Owner) NoteOutage() {
	o.mu.Lock()
	defer o.mu.Unlock()
	clear(o.others)
}

// Restore makes the Node as schedulable as it was before its drain: it lifts the cordon of this run or
// of one that is over. A rebuild makes a new Node, so an operator's cordon may have to be put back.
func (o *Owner) Restore(ctx context.Context, node *kubenode.Handle, operatorHadCordoned bool) error {
	if node.Client == nil {
		return nil
	}
	return node.With(ctx, "uncordon", func(ctx context.Context, found *corev1.Node) error {
		switch {
		case operatorHadCordoned && !found.Spec.Unschedulable:
			return patch(ctx, node.Client, found, "null", "true")
		case IsByProvider(found) && !o.IsByLiveRun(found):
			node.Log(ctx, "Uncordoning the Node")
			return patch(ctx, node.Client, found, "null", "null")
		}
		return nil
	})
}

// Undo is Restore after a failure. It works after Ctrl-C too, and its own failure is only a warning.
func (o *Owner) Undo(ctx context.Context, node *kubenode.Handle) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), kubenode.MaxOutage/3)
	defer cancel()
	if o.Restore(ctx, node, false) != nil {
		problem.Warn(ctx, problem.New("Node "+node.Name+" may still be cordoned",
			"Uncordoning it failed. If the node is to stay, run `kubectl uncordon %s`.", node.Name))
	}
}

// patch takes JSON values. It fails with a conflict if the Node has changed since it was read.
func patch(ctx context.Context, client *kube.Client, node *corev1.Node, annotation, unschedulable string) error {
	return kubenode.Patch(ctx, client, node.Name, fmt.Appendf(nil,
		`{"metadata":{"resourceVersion":%q,"annotations":{%q:%s}},"spec":{"unschedulable":%s}}`,
		node.ResourceVersion, runAnnotation, annotation, unschedulable))
}

// IsByProvider reports whether any run has cordoned the Node. It also asks who set the field:
// `kubectl uncordon` leaves our annotation behind, which must not make the next person's cordon ours.
func IsByProvider(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, runAnnotation) && !setByOtherManager(node)
}

// IsByOperator reports whether the Node has a cordon that no run may lift.
func IsByOperator(node *corev1.Node) bool { return node.Spec.Unschedulable && !IsByProvider(node) }

func setByOtherManager(node *corev1.Node) bool {
	return slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != kube.FieldManager && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
	})
}

// snapshotsAnnotation names the snapshots that keep a Node cordoned from one run to another. It takes
// the place of runAnnotation, so that a roll treats the cordon as an operator's and leaves it.
const snapshotsAnnotation = "terraform-provider-pve/cordoned-for-snapshots"

// KeepForSnapshot hands a drained Node's cordon over to a snapshot. It reports false for an operator's cordon, which it leaves.
func KeepForSnapshot(ctx context.Context, node *kubenode.Handle, snapshot string) (ours bool, err error) {
	err = node.With(ctx, "cordon", func(ctx context.Context, found *corev1.Node) error {
		snapshots := snapshotsOf(found)
		if ours = IsByProvider(found) || len(snapshots) > 0 && !setByOtherManager(found); !ours {
			return nil
		}
		snapshots = slices.Compact(slices.Sorted(slices.Values(append(snapshots, snapshot))))
		return patchSnapshots(ctx, node.Client, found, snapshots, "true")
	})
	return ours, err
}

// ReleaseFromSnapshot uncordons the Node, after Ctrl-C too, unless another snapshot or an operator needs the cordon.
// ours is KeepForSnapshot's answer, needed after a rebuild, whose new Node gets the cordon without the annotation.
func ReleaseFromSnapshot(ctx context.Context, node *kubenode.Handle, snapshot string, ours bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), kubenode.MaxOutage)
	defer cancel()
	return node.With(ctx, "uncordon", func(ctx context.Context, found *corev1.Node) error {
		if !ours && !slices.Contains(snapshotsOf(found), snapshot) {
			return nil
		}
		others := slices.DeleteFunc(snapshotsOf(found), func(name string) bool { return name == snapshot })
		unschedulable := "null"
		if found.Spec.Unschedulable && (len(others) > 0 || setByOtherManager(found)) {
			unschedulable = "true"
		}
		return patchSnapshots(ctx, node.Client, found, others, unschedulable)
	})
}

func snapshotsOf(node *corev1.Node) []string {
	return strings.Fields(node.Annotations[snapshotsAnnotation])
}

// patchSnapshots fails with a conflict if the Node has changed since it was read.
func patchSnapshots(ctx context.Context, client *kube.Client, node *corev1.Node, snapshots []string, unschedulable string) error {
	names := "null"
	if len(snapshots) > 0 {
		names = strconv.Quote(strings.Join(snapshots, " "))
	}
	return kubenode.Patch(ctx, client, node.Name, fmt.Appendf(nil,
		`{"metadata":{"resourceVersion":%q,"annotations":{%q:%s,%q:null}},"spec":{"unschedulable":%s}}`,
		node.ResourceVersion, snapshotsAnnotation, names, runAnnotation, unschedulable))
}
