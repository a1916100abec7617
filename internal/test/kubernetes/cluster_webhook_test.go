package kubernetes

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"terraform-provider-pve/internal/test/testenv/await"
)

const poolDefinition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`

func TestACustomObjectWaitsForItsDefinitionAndItsWebhook(t *testing.T) {
	w := startCluster(t)
	var up atomic.Bool
	var failures atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(in.Body).Decode(&review) != nil || !up.Load() {
			failures.Add(1)
			out.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(out).Encode(review)
	}))
	defer server.Close()
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	webhook := fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: pools}
webhooks:
- name: pools.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %q, caBundle: %s}
  rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [pools], operations: [CREATE, UPDATE]}]`, server.URL, ca)
	pool := func(name string) string {
		return inline("a", "{apiVersion: example.com/v1, kind: Pool, metadata: {name: "+name+", namespace: lb}}")
	}
	base := pool("first") + inline("b", poolDefinition, "{apiVersion: v1, kind: Namespace, metadata: {name: lb}}")
	w.write(base).Apply()
	w.write(base + inline("c", webhook)).Apply()
	await.For(t, "the API server to take up the webhook", func() bool {
		w.Client.CoreV1().RESTClient().Post().AbsPath("/apis/example.com/v1/namespaces/lb/pools").Param("dryRun", "All").
			SetHeader("Content-Type", "application/json").Body([]byte(`{"apiVersion":"example.com/v1","kind":"Pool","metadata":{"name":"probe"}}`)).Do(t.Context())
		return failures.Swap(0) > 0
	})

	changed := pool("second") + base[len(pool("first")):] + inline("c", webhook)
	apply := w.write(changed).Start("apply")
	await.For(t, "a second try", func() bool { return failures.Load() > 1 })
	up.Store(true)
	apply.Wait().ExpectSuccess()
	for _, name := range []string{"first", "second"} {
		w.ok(w.Client.CoreV1().RESTClient().Get().AbsPath("/apis/example.com/v1/namespaces/lb/pools", name).Do(t.Context()).Error())
	}
}
