package manifests

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
)

// restartedFor, on a pod template, holds the marks of the Secrets that last restarted it.
const restartedFor = "terraform-provider-pve/restarted-for.v1"

type workload struct {
	Ref
	pod corev1.PodSpec
	// rolls is whether a change of its template replaces all its pods.
	rolls bool
	// lags is whether it has pods of an older template, or has yet to notice the latest.
	lags bool
}

// restart rolls what uses the Secrets of one namespace, given as marks by name, and then takes the
// marks off. Repeating it writes the same templates, and so restarts nothing twice.
func (a api) restart(ctx context.Context, namespace string, marks map[string]string) error {
	if err := mountCA(ctx, a.client, namespace); err != nil {
		return err
	}
	workloads, err := listWorkloads(ctx, a.client, namespace)
	if err != nil {
		return err
	}
	for _, w := range workloads {
		var due, names []string
		for _, name := range secretsOf(w.pod) {
			if marks[name] != "" {
				due, names = append(due, marks[name]), append(names, name)
			}
		}
		if len(due) == 0 {
			continue
		}
		if !w.rolls {
			problem.Warn(ctx, problem.New(fmt.Sprintf("%s still runs with an old Secret", w.Ref),
				"It uses %s, which changed, but does not replace its pods by itself. Restart them.", strings.Join(names, " and ")))
		}
		if w.Kind == "Pod" {
			continue
		}
		patch := fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, restartedFor, strings.Join(due, ","))
		if err := a.merge(ctx, w.Ref, patch); err != nil {
			return err
		}
	}
	for name := range marks {
		if err := a.merge(ctx, Ref{"v1", "Secret", namespace, name}, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, restartDue)); err != nil {
			return err
		}
	}
	return nil
}

func (a api) merge(ctx context.Context, ref Ref, patch string) error {
	kind, err := a.kindOf(ctx, ref)
	if err == nil {
		err = kind.Merge(ctx, ref.Name, patch)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func listWorkloads(ctx context.Context, client *kube.Client, namespace string) ([]workload, error) {
	var all []workload
	add := func(kind, name string, pod corev1.PodSpec, rolls, lags bool) {
		all = append(all, workload{Ref{"apps/v1", kind, namespace, name}, pod, rolls, lags})
	}
	deployments, err := client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, d := range deployments.Items {
		add("Deployment", d.Name, d.Spec.Template.Spec, !d.Spec.Paused,
			d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < d.Status.Replicas)
	}
	daemonSets, err := client.AppsV1().DaemonSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, d := range daemonSets.Items {
		add("DaemonSet", d.Name, d.Spec.Template.Spec, d.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType,
			d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedNumberScheduled < d.Status.CurrentNumberScheduled)
	}
	statefulSets, err := client.AppsV1().StatefulSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, s := range statefulSets.Items {
		update := s.Spec.UpdateStrategy
		partitioned := update.RollingUpdate != nil && update.RollingUpdate.Partition != nil && *update.RollingUpdate.Partition > 0
		add("StatefulSet", s.Name, s.Spec.Template.Spec, update.Type != appsv1.OnDeleteStatefulSetStrategyType && !partitioned,
			s.Status.ObservedGeneration < s.Generation || s.Status.UpdatedReplicas < s.Status.Replicas)
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner == nil || !slices.Contains([]string{"apps/v1", "batch/v1"}, owner.APIVersion) {
			add("Pod", pod.Name, pod.Spec, false, false)
		}
	}
	return all, nil
}

// secretsOf lists, in order, the Secrets that a pod's programs read. A kubelet reads pull secrets anew each time.
func secretsOf(pod corev1.PodSpec) []string {
	var names []string
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				names = append(names, source.Secret.Name)
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, env := range container.Env {
			if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
				names = append(names, env.ValueFrom.SecretKeyRef.Name)
			}
		}
		for _, source := range container.EnvFrom {
			if source.SecretRef != nil {
				names = append(names, source.SecretRef.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
