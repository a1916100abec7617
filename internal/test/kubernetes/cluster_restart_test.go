package kubernetes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"terraform-provider-pve/internal/test/testenv/await"
)

var tokenReference = corev1.LocalObjectReference{Name: "token"}

func tokenSecret(data string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {" + data + "}}"
}

func mounts(spec *corev1.PodSpec) {
	spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: tokenReference.Name}}}}
}

// generations counts the changes to each workload, the first being its creation.
func (w clusterRig) generations() map[string]int64 {
	all, apps := map[string]int64{}, w.Client.AppsV1()
	for _, d := range orPanic(apps.Deployments("default").List(w.t.Context(), metav1.ListOptions{})).Items {
		all[d.Name] = d.Generation
	}
	for _, d := range orPanic(apps.DaemonSets("default").List(w.t.Context(), metav1.ListOptions{})).Items {
		all[d.Name] = d.Generation
	}
	for _, s := range orPanic(apps.StatefulSets("default").List(w.t.Context(), metav1.ListOptions{})).Items {
		all[s.Name] = s.Generation
	}
	return all
}

func TestAChangedSecretRestartsThePodsThatUseItAndNoOthers(t *testing.T) {
	w := startCluster(t)
	w.Boot("w-1")
	workload := func(kind, name, container, pod string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}},
 template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: c, image: pause, %s}], %s}}}}`, kind, name, container, pod)
	}
	ours := []string{
		workload("DaemonSet", "env", "env: [{name: K, valueFrom: {secretKeyRef: {name: token, key: k}}}]", ""),
		workload("StatefulSet", "from", "", "initContainers: [{name: i, image: pause, envFrom: [{secretRef: {name: token}}]}]"),
		workload("DaemonSet", "projected", "", "volumes: [{name: v, projected: {sources: [{secret: {name: token}}]}}]"),
		workload("DaemonSet", "unrelated", "envFrom: [{secretRef: {name: other}}]", ""),
	}
	apply := func(secret string) { w.write(inline("all", append(ours, secret)...)).Apply() }
	apply(tokenSecret("k: one, old: x"))
	w.Deployment("helm", 1, mounts)
	w.Pod("bare", mounts)
	before := w.Pods("helm")[0].UID

	apply(tokenSecret("old: x, k: 'one'"))
	w.expect("after no change", len(w.Pods("helm")), 1)
	unchanged := w.generations()
	w.expect("after no change", []int64{unchanged["env"], unchanged["from"], unchanged["projected"]}, "[1 1 1]")

	w.write(inline("all", append(ours, tokenSecret("k: one"))...)).Apply().ExpectWarning("Pod default/bare still runs with an old Secret")
	await.For(t, "a new pod", func() bool { pods := w.Pods("helm"); return len(pods) == 1 && pods[0].UID != before })
	restarted := w.generations()
	w.expect("after a change", []int64{restarted["env"], restarted["from"], restarted["projected"], restarted["unrelated"]}, "[2 2 2 1]")
	w.ws.ExpectEmptyPlan()

	apply(tokenSecret("k: 'one'"))
	w.expect("after applying the restarted workloads again", w.generations(), restarted)
}

func TestAKilledApplyDoesNotLoseARestart(t *testing.T) {
	w := startCluster(t)
	w.Boot("w-1")
	var hold, held atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(orPanic(url.Parse(w.Config.Host)))
	proxy.Transport = orPanic(rest.TransportFor(w.Config))
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if hold.Load() && strings.HasSuffix(in.URL.Path, "/deployments") {
			held.Store(true)
			<-in.Context().Done()
			return
		}
		proxy.ServeHTTP(out, in)
	}))
	defer server.Close()
	access := fmt.Sprintf(`kubernetes = { kubeconfig = %q }`, `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
 users: [{name: c, user: {token: none}}], clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, server: "`+server.URL+`"}}]}`)
	w.write(inline("s", tokenSecret("k: one")), access).Apply()
	w.Deployment("helm", 1, mounts)
	before := w.Pods("helm")[0].UID

	hold.Store(true)
	apply := w.write(inline("s", tokenSecret("k: two")), access).Start("apply", "-lock=false")
	await.For(t, "the restart to begin", held.Load)
	apply.Kill()
	apply.Wait()
	hold.Store(false)
	w.expect("the Secret", string(orPanic(w.Client.CoreV1().Secrets("default").Get(t.Context(), "token", metav1.GetOptions{})).Data["k"]), "two")

	w.ws.Apply()
	await.For(t, "a new pod", func() bool { pods := w.Pods("helm"); return len(pods) == 1 && pods[0].UID != before })
	w.ws.ExpectEmptyPlan()
}
