package drainer

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// snapshotTimeout is for all the lists of a large cluster that has answered once.
const snapshotTimeout = time.Minute

// Snapshot lists, for a plan, what taking nodes away depends on. It does not wait for a cluster that is down.
func Snapshot(ctx context.Context, client *kube.Client) (s drain.Snapshot, err error) {
	if s.Nodes, err = kubenode.TryList(ctx, client); err != nil {
		return s, client.Explain("list the Nodes", err)
	}
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	if err := listVolumes(ctx, client, &s); err != nil {
		return s, client.Explain("list the PersistentVolumes and their claims", err)
	}
	pods, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return s, client.Explain("list the pods", err)
	}
	s.Pods = pods.Items
	// A drain works without the right to list budgets, and so does its plan.
	if budgets, err := client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{}); err == nil {
		s.Budgets = budgets.Items
	}
	return s, nil
}

// listVolumes asks for the claims only where a local volume needs them.
func listVolumes(ctx context.Context, client *kube.Client, s *drain.Snapshot) error {
	volumes, err := client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if s.Volumes = volumes.Items; !s.HasLocalVolumes() {
		return nil
	}
	claims, err := client.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err == nil {
		s.Claims = claims.Items
	}
	return err
}
