package drainer

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
)

// pod is a pod that has to leave the node.
type pod struct {
	*corev1.Pod
	// refusal is the API server's reason for last refusing to remove it.
	refusal string
}

func (p pod) name() string { return p.Namespace + "/" + p.Name }

func (p pod) terminating() bool { return p.DeletionTimestamp != nil }

func (p pod) active() bool {
	return !p.terminating() && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
}

func (p pod) unmanaged() bool { return metav1.GetControllerOf(p.Pod) == nil }

func (p pod) hasEmptyDir() bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil })
}

// listPods returns the pods that a drain removes.
func (d *Drainer) listPods(ctx context.Context) (pods []pod, err error) {
	err = d.Node.Retry(ctx, "list the pods of Node "+d.Node.Name, func(ctx context.Context) error {
		list, err := d.allPods(ctx)
		if err != nil {
			return err
		}
		// After any other error the DaemonSet counts as present, so its pod stays.
		daemonSetIsGone := func(namespace, name string) bool {
			_, err := d.Node.Client.AppsV1().DaemonSets(namespace).Get(ctx, name, metav1.GetOptions{})
			return apierrors.IsNotFound(err)
		}
		for _, p := range list.Items {
			if drain.Removes(&p, daemonSetIsGone) {
				pods = append(pods, pod{Pod: &p})
			}
		}
		return nil
	})
	return pods, err
}

// allPods lists the Node's pods, those that a drain leaves included.
func (d *Drainer) allPods(ctx context.Context) (*corev1.PodList, error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", d.Node.Name).String()
	return d.Node.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: onNode})
}

// stillOnNode returns the current state of those pods that have not gone.
func (d *Drainer) stillOnNode(ctx context.Context, pods []pod) (left []pod, err error) {
	err = d.Node.Retry(ctx, "list the pods of Node "+d.Node.Name, func(ctx context.Context) error {
		list, err := d.allPods(ctx)
		if err != nil {
			return err
		}
		for _, current := range list.Items {
			if i := slices.IndexFunc(pods, func(p pod) bool { return p.UID == current.UID }); i >= 0 {
				left = append(left, pod{Pod: &current, refusal: pods[i].refusal})
			}
		}
		return nil
	})
	return left, err
}

// checkPolicy refuses, before any pod is evicted, a drain that would lose what the policy protects.
func (d *Drainer) checkPolicy(pods []pod) error {
	if d.skipsChecks() {
		return nil
	}
	var errs []error
	refuse := func(attribute, what string, protected func(pod) bool) {
		found := slices.DeleteFunc(slices.Clone(pods), func(p pod) bool { return !p.active() || !protected(p) })
		if len(found) > 0 {
			errs = append(errs, problem.At(attribute, "Node "+d.Node.Name+" has pods "+what,
				"Draining would lose them:\n%s\n\nMove or delete these pods, or %s",
				drain.Bullets(found, pod.name), d.howToOverride(attribute+" = true")))
		}
	}
	if !d.Policy.DeleteUnmanagedPods {
		refuse("drain.delete_unmanaged_pods", "that no controller would recreate", pod.unmanaged)
	}
	if !d.Policy.DeleteEmptyDirData {
		refuse("drain.delete_emptydir_data", "with data in emptyDir volumes", pod.hasEmptyDir)
	}
	return errors.Join(errs...)
}
