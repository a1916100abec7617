//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// runPod leaves a pod on the worker, for scale-down to evict. It finds the worker by its pool's
// label and reaches the API server through kube-proxy, and its log comes back through the kubelet.
func (c *cluster) runPod() {
	ctx, labels := c.t.Context(), map[string]string{"app": "probe"}
	probe := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			NodeSelector:                  map[string]string{"example.com/pool": "general"},
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{{
				Name: "probe", Image: "registry.k8s.io/pause:3.6", // The guests' one image has busybox too.
				Command: []string{"busybox", "sh", "-c",
					"until busybox nc -w 5 $KUBERNETES_SERVICE_HOST 443 -e busybox true; do busybox sleep 2; done; echo reached; exec catatonit -P"},
			}},
		}},
	}}
	_, err := c.kube.AppsV1().Deployments("default").Create(ctx, probe, metav1.CreateOptions{})
	must(c.t, err)
	eventually(c.t, "the pod to reach a Service", func() error {
		pods, err := c.kube.CoreV1().Pods("default").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + worker})
		if err != nil || len(pods.Items) == 0 {
			return fmt.Errorf("there is no pod on the worker (error: %w)", err)
		}
		log, err := c.kube.CoreV1().Pods("default").GetLogs(pods.Items[0].Name, &corev1.PodLogOptions{}).DoRaw(ctx)
		if err == nil && !strings.Contains(string(log), "reached") {
			err = fmt.Errorf("its log is %q", log)
		}
		return err
	})
}
