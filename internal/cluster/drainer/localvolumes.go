package drainer

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/cluster/drain"
)

// CheckLocalVolumes refuses an erasure that would lose local volumes. It is for before and after the drain.
func (d *Drainer) CheckLocalVolumes(ctx context.Context, e drain.Erasure) error {
	if d.Node.Client == nil || d.skipsChecks() || d.Policy.DeleteLocalVolumes {
		return nil
	}
	var s drain.Snapshot
	err := d.Node.Retry(ctx, "look for local volumes on Node "+d.Node.Name, func(ctx context.Context) error {
		if err := listVolumes(ctx, d.Node.Client, &s); err != nil || !s.HasLocalVolumes() {
			return err
		}
		nodes, err := d.Node.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		pods, err := d.allPods(ctx)
		if err == nil {
			s.Nodes, s.Pods = nodes.Items, slices.Concat(pods.Items, d.evicted)
		}
		return err
	})
	if err != nil {
		return err
	}
	if loss := e.Loss(ctx, s, d.Node.Identity); len(loss.Volumes) > 0 {
		return loss.Refusal(d.howToOverride(drain.LocalVolumesSetting + " = true"))
	}
	return nil
}
