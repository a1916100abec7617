package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/health"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

const leaseName = "terraform-provider-pve-rollout"

// run is one apply, with a gate of its own and a way to the API server that the test can cut.
type run struct {
	rollout.Cluster
	t     *testing.T
	gates *queue.Set
	// leasesDown cuts off the Leases alone, as a short outage does that ends before the next request.
	down, leasesDown atomic.Bool
	// looks counts its reads of the Lease.
	looks atomic.Int64
}

func (c *cluster) newRun(machines ...*machine) *run {
	r := &run{t: c.t, gates: &queue.Set{}}
	c.viaProxy(func(request *http.Request) bool {
		if request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, leaseName) {
			defer r.looks.Add(1)
		}
		return r.down.Load() || r.leasesDown.Load() && strings.Contains(request.URL.Path, "/leases")
	})
	r.Cluster = rollout.Cluster{Queue: r.gates.For("test"), Client: c.client, Drain: patient}
	r.VMs = func(context.Context) (peers []health.Peer, _ error) {
		for _, m := range machines {
			if c.Node(m.name()) != nil {
				peers = append(peers, health.Peer{Identity: m.node(), ControlPlane: m.roll().ControlPlane})
			}
		}
		return peers, nil
	}
	return r
}

func (m *machine) roll() rollout.Roll {
	return rollout.Roll{Node: m.node(), ControlPlane: strings.HasPrefix(m.name(), "cp-")}
}

func (r *run) mustAcquire(roll rollout.Roll) *rollout.Permit {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), await.Patience)
	defer cancel()
	permit, err := r.Acquire(ctx, roll)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { permit.Release(context.Background(), nil) })
	return permit
}

func inBackground(work func() error) chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return done
}

func (r *run) acquireAndRelease(roll rollout.Roll) error {
	permit, err := r.Acquire(r.t.Context(), roll)
	if err == nil {
		permit.Release(r.t.Context(), nil)
	}
	return err
}

// wantWaiting lets the run look at the Lease some more times.
func (r *run) wantWaiting(done chan error, looks int64) {
	r.t.Helper()
	looks += r.looks.Load()
	await.For(r.t, "the run to look again", func() bool { return r.looks.Load() >= looks || len(done) > 0 })
	if len(done) > 0 {
		r.t.Fatalf("the run did not wait, and got %v", <-done)
	}
}

func wantSuccess(t *testing.T, results ...chan error) {
	t.Helper()
	for _, done := range results {
		await.For(t, "the run to end", func() bool { return len(done) > 0 })
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnOutageDoesNotCountAsHoldingTheLease(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		all := []*machine{c.boot("cp-1"), c.boot("cp-2"), c.boot("cp-3")}
		first, second, third := c.newRun(all...), c.newRun(all...), c.newRun(all...)
		permit := first.mustAcquire(all[0].roll())

		second.leasesDown.Store(true)
		done := inBackground(func() error { return second.acquireAndRelease(all[1].roll()) })
		second.wantWaiting(done, 2)
		second.leasesDown.Store(false)
		second.wantWaiting(done, 2)
		permit.Release(t.Context(), nil)
		wantSuccess(t, done)

		third.leasesDown.Store(true)
		third.Drain = hasty
		wantText(t, third.acquireAndRelease(all[2].roll()), "cannot be reached", "take the Lease")
	})
}

func TestAnOutageOnlyPutsOffTheCheckForAnotherCluster(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		worker := c.boot("w-1")
		r := c.newRun(worker)
		r.PendingClusterCheck = func(context.Context, []corev1.Node) error {
			p := problem.New("Another cluster", "")
			p.Cause = kubenode.ErrOtherCluster
			return p
		}
		wantText(t, r.acquireAndRelease(worker.roll()), "Another cluster")
		wantText(t, r.Retire(t.Context(), rollout.Removal{Node: worker.node(), Machine: worker}), "Another cluster")
		if looks := r.looks.Load(); looks > 0 {
			t.Errorf("the Lease was read %d times", looks)
		}
		worker.wantInService()
	})
}

func TestAnOutageAdmitsOnlyWhatMayEndIt(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		stopped, resumed := c.boot("cp-1"), c.boot("cp-2")
		first, second := c.newRun(), c.newRun()
		second.VMs = func(context.Context) ([]health.Peer, error) {
			return []health.Peer{
				{Identity: stopped.node(), ControlPlane: true, WhyDown: "stopped", Off: true},
				{Identity: resumed.node(), ControlPlane: true, WhyDown: "unfinished", ResumeRoll: func(context.Context) (bool, error) { return false, nil }},
			}, nil
		}
		second.Etcd.External = true
		other := first.mustAcquire(c.boot("w-1").roll())
		second.down.Store(true)
		second.mustAcquire(stopped.roll()).Release(t.Context(), nil)
		permit := second.mustAcquire(resumed.roll())

		// Its VM runs, so taking it down again needs the Lease after all.
		second.down.Store(false)
		done := inBackground(func() error { _, err := permit.Drain(t.Context(), resumed, false); return err })
		second.wantWaiting(done, 2)
		resumed.wantInService()
		other.Release(t.Context(), nil)
		wantSuccess(t, done)
	})
}

func TestAHolderThatCannotProveItsLeaseTakesNothingDown(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		one, two := c.boot("w-1"), c.boot("w-2")
		cutOff, overtaken, next := c.newRun(one, two), c.newRun(one, two), c.newRun(one, two)
		cutOff.Drain = hasty
		permit := cutOff.mustAcquire(one.roll())
		cutOff.leasesDown.Store(true)
		_, err := permit.Drain(t.Context(), one, false)
		wantText(t, err, "renew the Lease")
		wantText(t, permit.LeaveEtcd(t.Context()), "renew the Lease")
		one.wantInService()
		// The outage of a lone control plane's restart costs it nothing.
		cutOff.leasesDown.Store(false)
		if err := permit.LeaveEtcd(t.Context()); err != nil {
			t.Fatal(err)
		}
		permit.Release(t.Context(), nil)

		c.guard("w-1")
		permit = overtaken.mustAcquire(one.roll())
		done := inBackground(func() error { _, err := permit.Drain(t.Context(), one, false); return err })
		c.awaitCordon("w-1")
		c.inRealTime(func() {
			expect.NoError(c.owner, c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(c.owner.Context(), leaseName, metav1.DeleteOptions{}))
		})
		next.mustAcquire(two.roll())
		wantText(t, <-done, "Another run has taken over", "w-1 was not taken down")
		one.wantInService()
	})
}

func TestMissingReplacementsThatCannotBeReadAdmitNoNode(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		m := c.boot("w-1")
		r := c.newRun(m)
		c.viaProxy(func(r *http.Request) bool {
			return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/leases")
		})
		r.Client, r.Drain = c.client, hasty
		wantText(t, r.acquireAndRelease(m.roll()), "Could not list the Leases")
	})
}

func TestCredentialsThatMayNotWriteLeasesStillRoll(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	user, err := c.Authority.Issue("roller", "rollers")
	kubeconfig, configErr := c.KubeconfigFor(user)
	name := metav1.ObjectMeta{Name: "roller"}
	_, roleErr := rbacclient.NewForConfigOrDie(c.Config).ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{
		ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get", "list"}}},
	}, metav1.CreateOptions{})
	_, bindingErr := rbacclient.NewForConfigOrDie(c.Config).ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "roller"}},
	}, metav1.CreateOptions{})
	if err := errors.Join(err, configErr, roleErr, bindingErr); err != nil {
		t.Fatal(err)
	}
	r := c.newRun(m)
	c.connect(kube.Access{Kubeconfig: kubeconfig})
	r.Client = c.client
	ctx, warnings := problem.Collect(t.Context())
	permit, err := r.Acquire(ctx, m.roll())
	if err != nil {
		t.Fatal(err)
	}
	permit.Release(ctx, nil)
	wantText(t, warnings.List(), "Other runs are not kept out of this roll")
}

func TestARollLeavesTheCordonOfARemovalInAnotherRun(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		leaving, staying := c.boot("w-1"), c.boot("w-2")
		c.guard("w-1")
		// The removal has to make this cordon its own.
		c.patchNode("w-1", kube.FieldManager, cordonBy("true"))
		remover, roller := c.newRun(leaving, staying), c.newRun(leaving, staying)
		removed := inBackground(func() error {
			return remover.Retire(t.Context(), rollout.Removal{Node: leaving.node(), Machine: leaving})
		})
		owners := map[string]bool{"true": true}
		awaitNewValue := func() {
			await.For(t, "the cordon to be renewed", func() bool {
				before := len(owners)
				owners[c.Node("w-1").Annotations["terraform-provider-pve/cordoned"]] = true
				return len(owners) > before
			})
		}
		awaitNewValue()

		rolled := inBackground(func() error { return roller.acquireAndRelease(staying.roll()) })
		roller.wantWaiting(rolled, 3)
		awaitNewValue()
		if err := roller.RestoreCordon(t.Context(), leaving.node(), mark.PriorState{}); err != nil || !c.Node("w-1").Spec.Unschedulable {
			t.Fatalf("error %v; want w-1 still cordoned", err)
		}
		// The kubelets work in real time, which a drain on the fake clock would not wait for.
		c.inRealTime(func() {
			expect.NoError(c.owner, c.Client.CoreV1().Pods(kubeenv.Namespace).Delete(c.owner.Context(), c.Pods("db")[0].Name, metav1.DeleteOptions{}))
			await.For(c.owner, "the pod to go", func() bool { return c.PodsByNode("db")["w-1"] == 0 })
		})
		wantSuccess(t, removed, rolled)
	})
}

func cordonBy(owner string) string {
	return fmt.Sprintf(`{"metadata":{"annotations":{"terraform-provider-pve/cordoned":%q}},"spec":{"unschedulable":true}}`, owner)
}

func TestTheNextRunLiftsTheCordonsOfKilledOnes(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		all := []*machine{c.boot("w-1"), c.boot("by-release-0-1-0"), c.boot("by-a-roll"), c.boot("by-a-removal")}
		for i, owner := range []string{"true", "KILLED", "KILLED 7"} {
			c.patchNode(all[i+1].name(), kube.FieldManager, cordonBy(owner))
		}
		c.newRun(all...).mustAcquire(all[0].roll())
		for _, m := range all {
			m.wantInService()
		}
	})
}

func TestAReplacementWaitsForALateSuccessorIfThatCanGetASlot(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		one, two := c.boot("w-1"), c.boot("w-2")
		r := c.newRun(one, two)
		replace := func(r *run, m *machine) error {
			return r.Retire(t.Context(), rollout.Removal{Node: m.node(), Machine: m, Successor: m.name()})
		}
		if err := replace(r, one); err != nil {
			t.Fatal(err)
		}
		serial := c.newRun(one, two)
		serial.gates.Parallelism = 1
		wantText(t, replace(serial, two), "w-2 waits for the replacement of w-1")
		if looks := serial.looks.Load(); looks > 3 {
			t.Errorf("the call that has the only slot looked %d times", looks)
		}

		done := inBackground(func() error { return replace(r, two) })
		r.wantWaiting(done, 12) // It takes a second for each look, or three for each renewal.
		created := r.NoteStarting(t.Context(), "w-1")
		one.replace("w-1")
		created(nil)
		wantSuccess(t, done)
	})
}

func TestControlPlanesEndTogetherHoweverLateTheLastCallComes(t *testing.T) {
	withFakeClock(t, func(t *testing.T, c *cluster) {
		one, two := c.boot("cp-1"), c.boot("cp-2")
		r := c.newRun(one, two)
		remove := func(m *machine, edit bool) error {
			return r.Retire(t.Context(), rollout.Removal{Node: m.node(), Machine: m, ControlPlane: true, Edit: edit})
		}
		wantText(t, remove(one, true), "No way to take cp-1 out of etcd")

		done := inBackground(func() error { return remove(one, false) })
		select {
		case err := <-done:
			t.Fatalf("the first call did not wait, and got %v", err)
		case <-time.After(50 * time.Second):
		}
		wantSuccess(t, inBackground(func() error { return remove(two, false) }), done)
	})
}

func TestANodeOnADeadHostBlocksARollUnderItsPredecessorsNameToo(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	c.Stop(c.Boot("w-2"))
	cluster := rollout.Cluster{Queue: new(queue.Set).For("test"), Client: c.client, VMs: func(context.Context) ([]health.Peer, error) {
		return []health.Peer{{Identity: m.node()}, {Identity: kubenode.Identity{Name: "predecessor"}, HostDown: true, WhyDown: "its host is down"}}, nil
	}}
	permit, err := cluster.Acquire(t.Context(), rollout.Roll{Node: m.node()})
	if err == nil {
		permit.Release(t.Context(), nil)
	}
	wantText(t, err, "w-1 cannot go down while w-2 is down")
}
