package lease

import (
	"context"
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

const (
	clusterLabel      = "terraform-provider-pve/cluster"
	controlPlaneLabel = "terraform-provider-pve/control-plane"
	// maxReplacementAge ends the wait for a replacement that has since been dropped from the configuration.
	maxReplacementAge = 24 * time.Hour
)

// Replacements records the nodes that have yet to be created in place of destroyed ones. Until then, which
// may be in a later run, neither Proxmox nor Kubernetes shows that the cluster is a node short.
type Replacements struct {
	API     *kubenode.Handle
	Cluster string
}

// recordable is false for cleanup resources, which name their cluster by a URL: that cannot be a label's value.
func (r Replacements) recordable() bool {
	return r.API.Client != nil && len(content.IsLabelValue(r.Cluster)) == 0
}

// Add records that a node is missing. A failure is only a warning.
func (r Replacements) Add(ctx context.Context, name string, controlPlane bool) {
	if !r.recordable() {
		return
	}
	record := metav1.ObjectMeta{
		Name:   gate.ReplacementLeasePrefix + name,
		Labels: map[string]string{clusterLabel: r.Cluster, controlPlaneLabel: strconv.FormatBool(controlPlane)},
	}
	err := r.API.Retry(ctx, "create the Lease "+record.Name, func(ctx context.Context) error {
		_, err := r.API.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Create(ctx, &coordinationv1.Lease{ObjectMeta: record}, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) { // The Lock has warned of missing rights.
			return nil
		}
		return err
	})
	if err != nil {
		problem.Warn(ctx, problem.New("Other runs do not know that "+name+" is missing", "Let this apply create it before you start another: %w", err))
	}
}

// Remove tries once to delete a record. Missing deletes those that are left behind.
func (r Replacements) Remove(ctx context.Context, name string) {
	if !r.recordable() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, kubenode.ProbeTimeout)
	defer cancel()
	_ = r.API.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(ctx, gate.ReplacementLeasePrefix+name, metav1.DeleteOptions{})
}

// Missing returns, by name, whether each node that is still missing is a control plane. It skips the
// names for which isPeer is true: the old VM or the new one exists, and is counted as such.
func (r Replacements) Missing(ctx context.Context, isPeer func(name string) bool) (map[string]bool, error) {
	if !r.recordable() {
		return nil, nil
	}
	var list *coordinationv1.LeaseList
	err := r.API.Retry(ctx, "list the Leases", func(ctx context.Context) (err error) {
		list, err = r.API.Client.CoordinationV1().Leases(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: clusterLabel + "=" + r.Cluster})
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
	for _, record := range list.Items {
		name := strings.TrimPrefix(record.Name, gate.ReplacementLeasePrefix)
		if isPeer(name) {
			continue
		}
		_, err := r.API.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if registered := err == nil; registered || time.Since(record.CreationTimestamp.Time) > maxReplacementAge {
			r.Remove(ctx, name)
		} else {
			missing[name] = record.Labels[controlPlaneLabel] == "true"
		}
	}
	return missing, nil
}
