package kube

import (
	"cmp"
	"net/http"

	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	storagev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"
)

// apiGroups has the clients of the API groups that the provider calls. client-go's Clientset would link
// those of all the others into the provider, and into every test binary.
type apiGroups struct {
	apps         *appsv1.AppsV1Client
	coordination *coordinationv1.CoordinationV1Client
	core         *corev1.CoreV1Client
	policy       *policyv1.PolicyV1Client
	storage      *storagev1.StorageV1Client
}

func newAPIGroups(config *rest.Config, client *http.Client) (g apiGroups, _ error) {
	var errs [5]error
	g.apps, errs[0] = appsv1.NewForConfigAndClient(config, client)
	g.coordination, errs[1] = coordinationv1.NewForConfigAndClient(config, client)
	g.core, errs[2] = corev1.NewForConfigAndClient(config, client)
	g.policy, errs[3] = policyv1.NewForConfigAndClient(config, client)
	g.storage, errs[4] = storagev1.NewForConfigAndClient(config, client)
	return g, cmp.Or(errs[:]...)
}

func (g *apiGroups) AppsV1() appsv1.AppsV1Interface                         { return g.apps }
func (g *apiGroups) CoordinationV1() coordinationv1.CoordinationV1Interface { return g.coordination }
func (g *apiGroups) CoreV1() corev1.CoreV1Interface                         { return g.core }
func (g *apiGroups) PolicyV1() policyv1.PolicyV1Interface                   { return g.policy }
func (g *apiGroups) StorageV1() storagev1.StorageV1Interface                { return g.storage }
