package cordon

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
)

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
