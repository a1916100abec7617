package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"terraform-provider-pve/internal/testenv/kubeenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// interceptKubernetes puts a proxy before a real API server, at which writes meet faults.
func interceptKubernetes(r *rig) {
	r.kube = kubeenv.Start(r.t)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(r.kube.Config.Host)))
	proxy.Transport = must(rest.TransportFor(r.kube.Config))
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		var fault kind
		if in.Method != http.MethodGet && !in.URL.Query().Has("dryRun") {
			fault = r.aside.meet(in.Method, in.URL.Path)
		}
		switch fault {
		case "":
			proxy.ServeHTTP(out, in)
		case refused: // With a status that is not waited out.
			http.Error(out, "refused by the sweep", http.StatusBadRequest)
		default:
			if proxy.ServeHTTP(httptest.NewRecorder(), in); fault == killed {
				r.killProvider()
			}
			panic(http.ErrAbortHandler)
		}
	}))
	r.t.Cleanup(server.Close)
	r.ws.WriteFile("kubeconfig", `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
 users: [{name: c, user: {token: none}}], clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, server: "`+server.URL+`"}}]}`)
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
		interceptKubernetes(r)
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
