package rollout

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/cluster/kubenode"
)

// windowAnnotation names the snapshots that keep a Node cordoned from one run to another. It stands
// in place of cordonAnnotation, so that a roll treats the cordon as an operator's and leaves it.
const windowAnnotation = "terraform-provider-pve/cordoned-for-snapshots"

// DrainForSnapshot drains a node in its turn and leaves it cordoned. It tells whether the cordon is ours.
func (c Cluster) DrainForSnapshot(ctx context.Context, r Roll, machine Machine, window string) (ours bool, err error) {
	turn, err := c.Acquire(ctx, r)
	if err != nil {
		return false, err
	}
	defer turn.Release(ctx, nil) // The node stays up, so a failure is no reason to stop a roll.
	m := turn.member
	if _, err := turn.ticket.vacate(ctx, machine); err != nil {
		return false, err
	}
	err = m.withNode(ctx, "cordon", func(ctx context.Context, found *corev1.Node) error {
		open := windows(found)
		if ours = cordonedByUs(found) || len(open) > 0 && !cordonedByAnother(found); !ours {
			return nil
		}
		return m.patchWindows(ctx, found, slices.Compact(slices.Sorted(slices.Values(append(open, window)))), "true")
	})
	if err != nil {
		m.uncordon(ctx)
	}
	return ours, err
}

// UncordonAfterSnapshot lifts a window's cordon, after Ctrl-C too, unless someone else needs it. ours is
// OpenWindow's answer, for a rebuild, whose new Node gets the cordon without the annotation.
func (c Cluster) UncordonAfterSnapshot(ctx context.Context, node kubenode.Identity, window string, ours bool) error {
	m := c.member(node)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxOutage)
	defer cancel()
	return m.withNode(ctx, "uncordon", func(ctx context.Context, found *corev1.Node) error {
		if !ours && !slices.Contains(windows(found), window) {
			return nil
		}
		others, unschedulable := slices.DeleteFunc(windows(found), func(name string) bool { return name == window }), "null"
		if found.Spec.Unschedulable && (len(others) > 0 || cordonedByAnother(found)) {
			unschedulable = "true"
		}
		return m.patchWindows(ctx, found, others, unschedulable)
	})
}

func windows(node *corev1.Node) []string {
	return strings.Fields(node.Annotations[windowAnnotation])
}

// patchWindows fails with a conflict if the Node has changed since it was read.
func (m *member) patchWindows(ctx context.Context, node *corev1.Node, open []string, unschedulable string) error {
	names := "null"
	if len(open) > 0 {
		names = strconv.Quote(strings.Join(open, " "))
	}
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:%s,%q:null}},"spec":{"unschedulable":%s}}`,
		node.ResourceVersion, windowAnnotation, names, cordonAnnotation, unschedulable)
	return patchNode(ctx, m.client, node.Name, patch)
}
