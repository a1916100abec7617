package rollout

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A replaced node is in neither Proxmox nor Kubernetes until its successor is created, which may be
// in a later run. A Lease stands for it meanwhile. All of this is best effort: within one run the
// gate remembers by itself.
const (
	vacancyPrefix = "terraform-provider-pve-awaited-"
	vacancyLabel  = "terraform-provider-pve/cluster"
	roleLabel     = "terraform-provider-pve/control-plane"
	// vacancyLife ends the wait for a successor that has since been dropped from the configuration.
	vacancyLife = 24 * time.Hour
)

func (m *member) openVacancy(ctx context.Context, successor string, controlPlane bool) {
	if m.client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	vacancy := metav1.ObjectMeta{Name: vacancyPrefix + successor, Labels: map[string]string{vacancyLabel: m.cluster.Gate.name, roleLabel: strconv.FormatBool(controlPlane)}}
	_, _ = m.client.CoordinationV1().Leases(metav1.NamespaceSystem).Create(ctx, &coordinationv1.Lease{ObjectMeta: vacancy}, metav1.CreateOptions{})
}

func (m *member) closeVacancy(ctx context.Context, name string) {
	if m.client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_ = m.client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(ctx, vacancyPrefix+name, metav1.DeleteOptions{})
}

// vacancies returns the successors that are still missing, and closes those that are not.
func (m *member) vacancies(ctx context.Context, peers []Peer) map[string]bool {
	if m.client == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	list, err := m.client.CoordinationV1().Leases(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: vacancyLabel + "=" + m.cluster.Gate.name})
	if err != nil {
		return nil
	}
	missing := map[string]bool{}
	for _, vacancy := range list.Items {
		name := strings.TrimPrefix(vacancy.Name, vacancyPrefix)
		if slices.ContainsFunc(peers, named(name)) {
			continue // The VM that is being replaced, or its successor, and counted as a peer either way.
		}
		if _, err := m.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); err == nil || time.Since(vacancy.CreationTimestamp.Time) > vacancyLife {
			m.closeVacancy(ctx, name)
		} else {
			missing[name] = vacancy.Labels[roleLabel] == "true"
		}
	}
	return missing
}

// Creating tells the gate of a node that is being made, so that it is waited for and not taken for
// one that is down. It never blocks.
func (c Cluster) Creating(ctx context.Context, name string) (done func(error)) {
	g := c.Gate
	g.update(func() { g.starting[name] = true })
	return func(err error) {
		succeeds := false
		g.update(func() {
			_, awaited := g.awaited[name]
			_, vacant := g.vacant[name]
			succeeds = awaited || vacant
			if err == nil {
				g.booting[name] = time.Now().Add(bootPatience)
				delete(g.awaited, name)
				delete(g.vacant, name)
			} else if succeeds && g.failed == "" {
				g.failed = name
			}
			delete(g.starting, name)
		})
		if succeeds && err == nil {
			c.member(Node{}).closeVacancy(ctx, name)
		}
	}
}
