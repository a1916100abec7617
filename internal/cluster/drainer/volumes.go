package drainer

import (
	"context"
	"slices"
	"strings"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// waitForDetach lets the CSI driver detach while it can still find the VM and the Node. Without
// them it cannot detach, and the pods wait for their volumes on their new nodes.
func (d *Drainer) waitForDetach(ctx context.Context, kubeletRuns bool, deadline time.Time) error {
	var left []string
	err := wait.Until(ctx, func(ctx context.Context) (done bool, err error) {
		if left, err = d.attachedVolumes(ctx); len(left) == 0 || err != nil {
			return true, err
		}
		d.Node.Log(ctx, "Waiting for its volumes to detach")
		// A detach waits for the unmount, which only a running kubelet does.
		found, err := d.Node.Get(ctx)
		kubeletRuns = kubeletRuns && kubenode.KubeletReports(found)
		return !kubeletRuns || time.Now().After(deadline), err
	})
	switch names := strings.Join(left, ", "); {
	case len(left) == 0 || err != nil || d.Teardown:
		return err
	case !kubeletRuns || d.Forced || d.Policy.Force:
		problem.Warn(ctx, problem.New("Volumes were still attached to Node "+d.Node.Name,
			"They are %s. Their data is kept. If their pods do not start elsewhere, delete the Node's VolumeAttachments.", names))
		return nil
	default:
		return problem.New("Volumes did not detach from Node "+d.Node.Name,
			"After %s it still has VolumeAttachments for %s.\n\nThe machine keeps running. Look at the CSI controller's log and run again. To go on regardless, %s",
			d.Policy.Timeout, names, d.howToOverride(`drain.on_timeout = "force"`))
	}
}

// attachedVolumes leaves out those of DaemonSet pods, which stay as their pods do.
func (d *Drainer) attachedVolumes(ctx context.Context) (volumes []string, err error) {
	err = d.Node.Retry(ctx, "list the VolumeAttachments", func(ctx context.Context) error {
		volumes = nil
		list, err := d.Node.Client.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		attachments := slices.DeleteFunc(list.Items, func(a storagev1.VolumeAttachment) bool { return a.Spec.NodeName != d.Node.Name })
		if len(attachments) == 0 {
			return nil
		}
		staying, err := d.daemonSetVolumes(ctx)
		for _, a := range attachments {
			name := a.Name
			if a.Spec.Source.PersistentVolumeName != nil {
				name = *a.Spec.Source.PersistentVolumeName
			}
			if !staying[name] {
				volumes = append(volumes, name)
			}
		}
		return err
	})
	return volumes, err
}

func (d *Drainer) daemonSetVolumes(ctx context.Context) (map[string]bool, error) {
	pods, err := d.allPods(ctx)
	if err != nil {
		return nil, err
	}
	staying := map[string]bool{}
	for _, p := range pods.Items {
		if owner := metav1.GetControllerOf(&p); owner == nil || owner.Kind != "DaemonSet" {
			continue
		}
		for _, volume := range p.Spec.Volumes {
			name := p.Name + "-" + volume.Name // An ephemeral volume's claim.
			if volume.PersistentVolumeClaim != nil {
				name = volume.PersistentVolumeClaim.ClaimName
			} else if volume.Ephemeral == nil {
				continue
			}
			claim, err := d.Node.Client.CoreV1().PersistentVolumeClaims(p.Namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil && !apierrors.IsNotFound(err) {
				return nil, err
			}
			staying[claim.Spec.VolumeName] = true
		}
	}
	return staying, nil
}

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
