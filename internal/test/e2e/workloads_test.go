//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	namespace = metav1.NamespaceDefault
	busybox   = "mirror.test/pause:1" // Every image of the mirror has busybox.
)

func busyboxPod(script string) corev1.PodSpec {
	return corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(1)),
		Containers:                    []corev1.Container{{Name: "main", Image: busybox, Command: []string{"busybox", "sh", "-c", script}}},
	}
}

// deployWeb starts two servers that answer with their pod's name. They find the workers by their
// pool's label, and a drain has to respect their budget.
func (c *cluster) deployWeb() {
	ctx, name, labels := c.t.Context(), metav1.ObjectMeta{Name: "web"}, map[string]string{"app": "web"}
	selector := &metav1.LabelSelector{MatchLabels: labels}
	pod := busyboxPod("busybox hostname >/index.html; exec busybox httpd -f -h /")
	pod.NodeSelector = map[string]string{"example.com/pool": "general"}
	_, err := c.kube.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{ObjectMeta: name, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)), Selector: selector, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
	}}, metav1.CreateOptions{})
	must(c.t, err)
	_, err = c.kube.CoreV1().Services(namespace).Create(ctx, &corev1.Service{ObjectMeta: name, Spec: corev1.ServiceSpec{
		Selector: labels, Ports: []corev1.ServicePort{{Port: 80}},
	}}, metav1.CreateOptions{})
	must(c.t, err)
	_, err = c.kube.PolicyV1().PodDisruptionBudgets(namespace).Create(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: name, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: selector, MinAvailable: new(intstr.FromInt(1)),
	}}, metav1.CreateOptions{})
	must(c.t, err)
}

// expectTraffic has a pod on another node than a server's ask that server, and then their Service.
func (c *cluster) expectTraffic() {
	server := c.runningServer()
	names := c.guests.names()
	from := names[len(names)-1]
	if from == server.Spec.NodeName {
		from = names[len(names)-2]
	}
	answers := strings.Fields(c.runPod(from, "for host in "+server.Status.PodIP+
		" $WEB_SERVICE_HOST; do until busybox timeout 5 busybox wget -qO- $host 2>/dev/null; do busybox sleep 1; done; done"))
	if len(answers) != 2 || answers[0] != server.Name || !strings.HasPrefix(answers[1], "web-") {
		c.t.Errorf("from %s, %s on %s and its Service answered %q", from, server.Name, server.Spec.NodeName, answers)
	}
}

func (c *cluster) runningServer() (server corev1.Pod) {
	eventually(c.t, "a server to run", func() error {
		pods, err := c.kube.CoreV1().Pods(namespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: "app=web", FieldSelector: "status.phase=Running"})
		if err != nil || len(pods.Items) != 2 {
			return fmt.Errorf("not both run (error: %w)", err)
		}
		server = pods.Items[0]
		return nil
	})
	return server
}

// runPod returns what a script printed. That comes back through the kubelet.
func (c *cluster) runPod(node, script string) string {
	ctx, pods := c.t.Context(), c.kube.CoreV1().Pods(namespace)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "client-"}, Spec: busyboxPod(script)}
	pod.Spec.NodeName, pod.Spec.RestartPolicy = node, corev1.RestartPolicyNever
	pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	must(c.t, err)
	eventually(c.t, "a pod on "+node+" to finish", func() error {
		now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil && now.Status.Phase != corev1.PodSucceeded {
			err = fmt.Errorf("its status is %v", now.Status)
		}
		return err
	})
	log, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
	must(c.t, err)
	must(c.t, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}))
	return string(log)
}
