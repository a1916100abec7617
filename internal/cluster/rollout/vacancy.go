package rollout

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/gate"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// A replaced node is in neither Proxmox nor Kubernetes until its successor is created, which may be
// in a later run. A Lease stands for it meanwhile. Within one run the gate remembers by itself.
const (
	vacancyLabel = "terraform-provider-pve/cluster"
	roleLabel    = "terraform-provider-pve/control-plane"
	// vacancyLife ends the wait for a successor that has since been dropped from the configuration.
	vacancyLife = 24 * time.Hour
)

// recordsVacancies is false at the gate of cleanups, whose name is a URL and so cannot be a label's value.
func (m *member) recordsVacancies() bool {
	return m.client != nil && len(content.IsLabelValue(m.cluster.Queue.name)) == 0
}

func (m *member) openVacancy(ctx context.Context, successor string, controlPlane bool) {
	if !m.recordsVacancies() {
		return
	}
	vacancy := metav1.ObjectMeta{Name: gate.VacancyPrefix + successor, Labels: map[string]string{vacancyLabel: m.cluster.Queue.name, roleLabel: strconv.FormatBool(controlPlane)}}
	err := m.call(ctx, "create the Lease "+vacancy.Name, func(ctx context.Context) error {
		_, err := m.client.CoordinationV1().Leases(metav1.NamespaceSystem).Create(ctx, &coordinationv1.Lease{ObjectMeta: vacancy}, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) { // The gate has warned of missing rights.
			return nil
		}
		return err
	})
	if err != nil {
		problem.Warn(ctx, problem.New("Other runs do not know that "+successor+" is missing", "Let this apply create it before you start another: %w", err))
	}
}

func (m *member) closeVacancy(ctx context.Context, name string) {
	if !m.recordsVacancies() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	_ = m.client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(ctx, gate.VacancyPrefix+name, metav1.DeleteOptions{})
}

// vacancies returns the successors that are still missing, and closes those that are not.
func (m *member) vacancies(ctx context.Context, peers []Peer) (map[string]bool, error) {
	if !m.recordsVacancies() {
		return nil, nil
	}
	var list *coordinationv1.LeaseList
	err := m.call(ctx, "list the Leases", func(ctx context.Context) (err error) {
		list, err = m.client.CoordinationV1().Leases(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: vacancyLabel + "=" + m.cluster.Queue.name})
		if apierrors.IsForbidden(err) {
			list, err = &coordinationv1.LeaseList{}, nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	missing := map[string]bool{}
	for _, vacancy := range list.Items {
		name := strings.TrimPrefix(vacancy.Name, gate.VacancyPrefix)
		if slices.ContainsFunc(peers, named(name)) {
			continue // The VM that is being replaced, or its successor, and counted as a peer either way.
		}
		if _, err := m.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); err == nil || time.Since(vacancy.CreationTimestamp.Time) > vacancyLife {
			m.closeVacancy(ctx, name)
		} else {
			missing[name] = vacancy.Labels[roleLabel] == "true"
		}
	}
	return missing, nil
}

// NoteStarting tells the gate of a node that is being made or started, so that it is waited for and not taken for
// one that is down. It never blocks.
func (c Cluster) NoteStarting(ctx context.Context, name string) (done func(error)) {
	g := c.Queue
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
			c.member(kubenode.Identity{}).closeVacancy(ctx, name)
		}
	}
}
