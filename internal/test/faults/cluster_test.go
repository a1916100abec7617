package faults

import (
	"fmt"
	"regexp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// addSecretUser makes a Node, and a workload of someone else's that reads the Secret.
func addSecretUser(r *rig) {
	labels := map[string]string{"app": "user"}
	reads := corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "token"}}}
	must(r.kube.Client.CoreV1().Nodes().Create(r.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w-1"}}, metav1.CreateOptions{}))
	must(r.kube.Client.AppsV1().Deployments("default").Create(r.t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "user"},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "pause", EnvFrom: []corev1.EnvFromSource{reads}}}},
		}},
	}, metav1.CreateOptions{}))
}

// clusterObjects has the workload's generation, so that one restart too few or too many shows.
func clusterObjects(r *rig) (lines []string) {
	ctx, client, all := r.t.Context(), r.kube.Client, metav1.ListOptions{}
	for _, secret := range must(client.CoreV1().Secrets("default").List(ctx, all)).Items {
		lines = append(lines, fmt.Sprintf("Secret %s: %q %v", secret.Name, secret.Data, secret.Annotations))
	}
	for _, class := range must(client.StorageV1().StorageClasses().List(ctx, all)).Items {
		lines = append(lines, fmt.Sprint("StorageClass ", class.Name, class.Parameters))
	}
	for _, d := range must(client.AppsV1().Deployments("default").List(ctx, all)).Items {
		lines = append(lines, fmt.Sprint("Deployment ", d.Name, " in generation ", d.Generation))
	}
	for _, node := range must(client.CoreV1().Nodes().List(ctx, all)).Items {
		lines = append(lines, fmt.Sprintf("Node %s: teardown=%q", node.Name, node.Annotations["terraform-provider-pve/teardown"]))
	}
	return lines
}

const clusterNode = `resource "pve_k8s_node_vm" "w" {
	cluster  = "test"
	name     = "w-1"
	hosts    = ["pve1"]
	vm_id    = 301
	template = "ubuntu-shared"
	wait_for = "running"
}
`

func k8sCluster(version string) string {
	return clusterNode + fmt.Sprintf(`resource "pve_k8s_cluster" "one" {
	name       = "test"
	kubernetes = { kubeconfig = file("kubeconfig") }
	manifests = {
		secret = { content = "{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {k: %s}}" }
		class  = { content = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: test, parameters: {k: %[1]s}}" }
	}
}
`, version)
}

var _ = register(scenario{
	name: "cluster", resource: "pve_k8s_cluster", observe: clusterObjects,
	noise: []*regexp.Regexp{regexp.MustCompile(`(claim=)\w+`)},
	arrange: func(r *rig) {
		r.kube = kubeenv.Start(r.t)
		r.ws.WriteFile("kubeconfig", interceptKubernetes(r))
		addSecretUser(r)
	},
	steps: []step{
		{name: "node", config: clusterNode, given: true},
		{name: "create", config: k8sCluster("one")},
		{name: "update", config: k8sCluster("two")},
		{name: "delete", config: clusterNode},
		{name: "create-again", config: k8sCluster("two")},
	},
})
