package kubeenv

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/test/testenv/await"
)

// Namespace is where the helpers put workloads.
const Namespace = metav1.NamespaceDefault

// PodOption changes the pods of a workload.
type PodOption func(*corev1.PodSpec)

// OnNode lets the pods run on one node only.
func OnNode(name string) PodOption {
	return func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{corev1.LabelHostname: name} }
}

// WithEmptyDir gives the pods local data.
func WithEmptyDir(spec *corev1.PodSpec) {
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
}

// AsCNI makes the pods those of a CNI: they need none themselves, run on every Node and write its configuration.
func AsCNI(spec *corev1.PodSpec) {
	spec.HostNetwork, spec.Tolerations = true, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "cni", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/etc/cni/net.d"}}})
}

func template(app string, options []PodOption) corev1.PodTemplateSpec {
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector(app).MatchLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "pause"}}},
	}
	for _, option := range options {
		option(&pod.Spec)
	}
	return pod
}

func selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// Deployment makes one whose pods have the label app, and returns when they are Ready.
func (c *Cluster) Deployment(app string, replicas int32, options ...PodOption) {
	c.t.Helper()
	_, err := c.Client.AppsV1().Deployments(Namespace).Create(c.t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: selector(app), Template: template(app, options)},
	}, metav1.CreateOptions{})
	c.must(err)
	c.AwaitPods(app, int(replicas))
}

// DaemonSet makes one, and returns when every Node has a Ready pod of it.
func (c *Cluster) DaemonSet(app string, options ...PodOption) {
	c.t.Helper()
	_, err := c.Client.AppsV1().DaemonSets(Namespace).Create(c.t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec:       appsv1.DaemonSetSpec{Selector: selector(app), Template: template(app, options)},
	}, metav1.CreateOptions{})
	c.must(err)
	c.AwaitPods(app, len(c.NodeNames()))
}

// Pod makes a pod that no controller owns, and returns when it is Ready.
func (c *Cluster) Pod(app string, options ...PodOption) {
	c.t.Helper()
	pod := template(app, options)
	pod.Name = app
	_, err := c.Client.CoreV1().Pods(Namespace).Create(c.t.Context(), &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, metav1.CreateOptions{})
	c.must(err)
	c.AwaitPods(app, 1)
}

// Budget makes a disruption budget named app, and returns when its status counts the Ready pods.
func (c *Cluster) Budget(app string, minAvailable int32) {
	c.t.Helper()
	budgets := c.Client.PolicyV1().PodDisruptionBudgets(Namespace)
	_, err := budgets.Create(c.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector(app), MinAvailable: new(intstr.FromInt32(minAvailable))},
	}, metav1.CreateOptions{})
	c.must(err)
	await.For(c.t, "the status of budget "+app, func() bool {
		budget, err := budgets.Get(c.t.Context(), app, metav1.GetOptions{})
		c.must(err)
		return budget.Status.ObservedGeneration == budget.Generation && int(budget.Status.CurrentHealthy) == c.readyPods(app)
	})
}

// DeleteBudget removes what Budget made.
func (c *Cluster) DeleteBudget(app string) {
	c.t.Helper()
	c.must(c.Client.PolicyV1().PodDisruptionBudgets(Namespace).Delete(c.t.Context(), app, metav1.DeleteOptions{}))
}

// Pods lists the pods with the label app, terminating ones too.
func (c *Cluster) Pods(app string) []corev1.Pod {
	c.t.Helper()
	pods, err := c.Client.CoreV1().Pods(Namespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
	c.must(err)
	return pods.Items
}

// PodsByNode counts the pods with the label app on each node. Unbound ones count under "".
func (c *Cluster) PodsByNode(app string) map[string]int {
	c.t.Helper()
	counts := map[string]int{}
	for _, pod := range c.Pods(app) {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

// AwaitPods returns when exactly n pods with the label app are Ready and not terminating.
func (c *Cluster) AwaitPods(app string, n int) {
	c.t.Helper()
	await.For(c.t, "the pods of "+app, func() bool { return c.readyPods(app) == n })
}

func (c *Cluster) readyPods(app string) int {
	c.t.Helper()
	n := 0
	for _, pod := range c.Pods(app) {
		if pod.DeletionTimestamp == nil && kubesim.PodReady(&pod) {
			n++
		}
	}
	return n
}
