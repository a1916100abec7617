package rollout

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// cordonAnnotation tells a run's cordon from an operator's, and names the run. A cordon made under
// the Lease lasts as long as that does, so the next holder lifts it. Any other has a second word,
// which its run keeps changing. Release 0.1.0 wrote "true", which reads as a run that is over.
const cordonAnnotation = "terraform-provider-pve/cordoned"

// cordon takes over a cordon that another run has left.
func (m *member) cordon(ctx context.Context) error {
	return m.withNode(ctx, "cordon", func(ctx context.Context, found *corev1.Node) error {
		if found.Spec.Unschedulable && !cordonedByUs(found) {
			return nil
		}
		m.log(ctx, "Cordoning the Node")
		return m.patchCordon(ctx, found, m.cluster.Queue.cordonValue(m.renewsCordon), "true")
	})
}

func (g *Gate) cordonValue(renewed bool) string {
	if renewed {
		return strconv.Quote(g.id + " " + rand.Text()[:8])
	}
	return strconv.Quote(g.id)
}

func cordonOwner(node *corev1.Node) (id string, renewed bool) {
	id, _, renewed = strings.Cut(node.Annotations[cordonAnnotation], " ")
	return id, renewed
}

// keepCordon shows other runs, until stop, that the node's cordon is in use.
func (m *member) keepCordon(ctx context.Context) (stop func()) {
	m.renewsCordon = true
	g, own := m.cluster.Queue, m.cluster.member(m.node)
	return keepRenewing(ctx, func(ctx context.Context) error {
		found, err := own.peek(ctx)
		if found == nil {
			return err
		}
		if id, _ := cordonOwner(found); id != g.id || !found.Spec.Unschedulable {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
		defer cancel()
		return own.patchCordon(ctx, found, g.cordonValue(true), "true")
	})
}

// cordonInUse tells that a cordon of ours is another run's, which may be alive.
func (g *Gate) cordonInUse(node *corev1.Node) bool {
	switch id, renewed := cordonOwner(node); {
	case id == g.id:
		return false
	case !renewed:
		return g.lease.lost.Load()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cordons[node.Name] == nil {
		g.cordons[node.Name] = &heartbeat{}
	}
	return !g.cordons[node.Name].stopped(node.Annotations[cordonAnnotation])
}

func (g *Gate) mayUncordon(node *corev1.Node) bool { return cordonedByUs(node) && !g.cordonInUse(node) }

// uncordon lifts the cordon of this run, or of one that is over. It outlasts ctx so that it does so after Ctrl-C too.
func (m *member) uncordon(ctx context.Context) {
	if m.client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxOutage/3)
	defer cancel()
	err := m.withNode(ctx, "uncordon", func(ctx context.Context, found *corev1.Node) error {
		if !m.cluster.Queue.mayUncordon(found) {
			return nil
		}
		m.log(ctx, "Uncordoning the Node")
		return m.patchCordon(ctx, found, "null", "null")
	})
	if err != nil {
		problem.Warn(ctx, problem.New("Node "+m.node.Name+" may still be cordoned",
			"Uncordoning it failed. If the node is to stay, run `kubectl uncordon %s`.", m.node.Name))
	}
}

// patchCordon fails with a conflict if the Node has changed since it was read.
func (m *member) patchCordon(ctx context.Context, node *corev1.Node, annotation, unschedulable string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:%s}},"spec":{"unschedulable":%s}}`,
		node.ResourceVersion, cordonAnnotation, annotation, unschedulable)
	return patchNode(ctx, m.client, node.Name, patch)
}

// cordonedByUs also asks who set the field: `kubectl uncordon` leaves our annotation behind, and
// it must not make the next person's cordon ours.
func cordonedByUs(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, cordonAnnotation) && !cordonedByAnother(node)
}

func cordonedByAnother(node *corev1.Node) bool {
	setByAnother := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != kube.FieldManager && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
	}
	return slices.ContainsFunc(node.ManagedFields, setByAnother)
}
