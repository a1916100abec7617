package kubernetes

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/test/reattach"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
)

func mayDoAnything(t *testing.T, kubeconfig string) (bool, error) {
	t.Helper()
	review, err := authorizationclient.NewForConfigOrDie(restConfig(t, kubeconfig)).SelfSubjectAccessReviews().Create(t.Context(),
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"},
		}}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// expectAccess tries the credentials that are in state.
func (p bundlePlane) expectAccess(t *testing.T, ws *testenv.Workspace) {
	t.Helper()
	state := ws.Resource(secretsAddress)
	if allowed, err := mayDoAnything(t, state.Get("kubeconfig").String()); !allowed {
		t.Fatalf("the kubeconfig is not an administrator's: %v", err)
	}
	client, err := etcd.New(etcd.Access{
		CACertificate: state.Get("etcd.ca_certificate").String(), ClientCertificate: state.Get("etcd.client_certificate").String(),
		ClientKey: state.Get("etcd.client_key").String(), Endpoints: []string{p.etcdURL},
	}, nil)
	must(t, err)
	if members, err := client.Members(t.Context()); len(members) != 1 {
		t.Fatalf("etcd lists %v: %v", members, err)
	}
}

func TestKubeadmServersAcceptTheCredentialsAndOnlyTheLatestToken(t *testing.T) {
	t.Parallel()
	p, ws := newBundlePlane(t), reattach.Provider(t, testenv.NewWorkspace(t))
	ws.Write(secretsConfig("kubeadm", p.endpoint)).Apply().ExpectNoWarnings()
	before, kubeconfig := storedBundle(t, ws), secretsAttribute(ws, "kubeconfig")
	admin := p.start(t, before, kubeconfig)
	p.expectAccess(t, ws)

	publish := func() {
		_, err := admin.CoreV1().Secrets("kube-system").Patch(t.Context(), "bootstrap-token-"+before.Token[:6], types.ApplyPatchType,
			[]byte(secretsAttribute(ws, "join_manifest")), metav1.PatchOptions{FieldManager: "test"})
		must(t, err)
	}
	joins := func(token string) bool {
		c := rest.AnonymousClientConfig(restConfig(t, kubeconfig))
		c.BearerToken = token
		review, err := authenticationclient.NewForConfigOrDie(c).SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		return err == nil && slices.Contains(review.Status.UserInfo.Groups, "system:bootstrappers:kubeadm:default-node-token")
	}
	publish()
	await.For(t, "the token to be accepted", func() bool { return joins(before.Token) })

	planned := ws.Write(secretsConfig("kubeadm", p.endpoint, `token_rotation = "1"`)).Plan().Change(secretsAddress).After.Get("bundle").String()
	ws.Apply(testenv.PlanFile)
	after, want := storedBundle(t, ws), before
	if want.Token = after.Token; after != want || after.Encode() != planned || secretsAttribute(ws, "kubeconfig") != kubeconfig {
		t.Fatal("more than the token changed, or not as planned")
	}
	publish()
	await.For(t, "the new token to take the old one's place", func() bool { return joins(after.Token) && !joins(before.Token) })
	ws.ExpectEmptyPlan()
}

func TestServersWithK3sCASplitAcceptTheCredentialsThroughRenewalsThatTouchNoVM(t *testing.T) {
	t.Parallel()
	const node = "pve_k8s_node_vm.one"
	p, sim := newBundlePlane(t), testenv.Start(t)
	ws := reattach.Provider(t, sim.Workspace(t))
	ws.Write(secretsConfig("k3s", p.endpoint)).Apply()
	b := storedBundle(t, ws)
	p.start(t, b, secretsAttribute(ws, "kubeconfig"))
	p.expectAccess(t, ws)
	withNode := fmt.Sprintf(`resource "pve_k8s_node_vm" "one" {
		cluster    = "prod"
		name       = "w-1"
		template   = "ubuntu-shared"
		wait_for   = "running"
		kubernetes = { kubeconfig = pve_k8s_secrets.this.kubeconfig }
		etcd       = merge(pve_k8s_secrets.this.etcd, { endpoints = [%q] })
	}`, p.etcdURL)
	ws.Write(secretsConfig("k3s", p.endpoint) + withNode).Apply()

	// Six years pass without an apply.
	old, err := b.Issue(time.Now().AddDate(-6, 0, 0), 1825*24*time.Hour)
	must(t, err)
	if _, err := mayDoAnything(t, old.Kubeconfig); !apierrors.IsUnauthorized(err) {
		t.Fatalf("an expired kubeconfig got %v", err)
	}
	current, _ := json.Marshal(secretsAttribute(ws, "kubeconfig"))
	expired, _ := json.Marshal(old.Kubeconfig)
	ws.WriteFile("terraform.tfstate", strings.ReplaceAll(ws.ReadFile("terraform.tfstate"), string(current), string(expired)))

	applyQuietly := func() {
		if writes := sim.WritesDuring(func() { ws.Apply(testenv.PlanFile) }); len(writes) > 0 || storedBundle(t, ws) != b {
			t.Fatalf("new certificates changed the bundle or wrote %v", writes)
		}
		if ws.Resource(node).Get("kubernetes.kubeconfig").String() != secretsAttribute(ws, "kubeconfig") {
			t.Fatal("the node keeps an old kubeconfig")
		}
		p.expectAccess(t, ws)
	}
	plan := ws.Plan().ExpectActions(map[string]string{node: "update"})
	plan.ExpectWarning("are being renewed", "apply once before you remove")
	planned := plan.Change(node).After.Get("kubernetes.kubeconfig").String()
	if applyQuietly(); secretsAttribute(ws, "kubeconfig") != planned {
		t.Fatal("the apply did not store the planned kubeconfig")
	}
	ws.ExpectEmptyPlan().ExpectNoWarnings()

	plan = ws.Write(secretsConfig("k3s", p.endpoint, "client_certificate_days = 30") + withNode).Plan()
	unknown := plan.ExpectActions(map[string]string{secretsAddress: "update", node: "update"}).Change(node).AfterUnknown
	if !unknown.Get("kubernetes.kubeconfig").Bool() || unknown.Get("vm_id").Bool() || unknown.Get("host").Bool() {
		t.Fatalf("unknown until apply: %s", unknown)
	}
	applyQuietly()
	if ws.Destroy(); len(sim.API.VMs()) > 0 {
		t.Fatal("the VM is left")
	}
}
