package daytwo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/kubesim/etcd"
	"terraform-provider-pve/internal/test/testenv/await"
)

// provenEtcd is a stackedEtcd that can grow, and that proves its quorum whenever a member stops: the
// rest must take a write before any later boot is played. Only the goroutine of events uses its fields.
type provenEtcd struct {
	*stackedEtcd
	boots  map[string]string // of the guests that run, by hostname
	joined map[string]bool   // whether the disk holds a member's data
	losses chan string
}

func (w *world) proveEtcd(most int) *provenEtcd {
	e := &provenEtcd{stackedEtcd: w.stackEtcd(), boots: map[string]string{}, joined: map[string]bool{}, losses: make(chan string, 1)}
	w.power.observers[len(w.power.observers)-1] = e
	for _, m := range e.Members {
		e.joined[m.Name] = true
	}
	for len(e.Members) < most {
		name := fmt.Sprint("cp-", len(e.Members))
		e.installs[name] = "none"
		if err := e.Expect(name); err != nil {
			w.t.Fatal(err)
		}
	}
	return e
}

func (e *provenEtcd) Stopped(vm guest.VM) {
	m := e.member(vm.Hostname)
	if m == nil {
		return
	}
	e.events <- func() {
		if delete(e.boots, m.Name); m.Process != nil {
			m.Process.Kill()
		}
		if len(e.losses) == 0 && !e.takesWrite() {
			e.losses <- m.Name
		}
	}
}

func (e *provenEtcd) takesWrite() bool {
	for began := time.Now(); time.Since(began) < await.Patience && e.t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
		if e.call(func(ctx context.Context, c *clientv3.Client) error {
			_, err := c.Put(ctx, "key", "value")
			return err
		}) == nil {
			return true
		}
	}
	return false
}

func (e *provenEtcd) Booted(vm guest.VM) {
	m := e.member(vm.Hostname)
	if m == nil {
		return
	}
	e.events <- func() {
		install, known := e.installs[m.Name]
		e.installs[m.Name], e.boots[m.Name] = vm.InstallID, vm.BootID
		switch {
		case !known: // A founder, which runs already.
		case install == vm.InstallID && e.joined[m.Name]:
			_ = e.Run(m, "--initial-cluster-state=existing") // A member that does not start fails the step.
		default:
			e.joined[m.Name] = false
			e.retry(vm, func(ctx context.Context, c *clientv3.Client) error { return e.join(ctx, c, vm) })
		}
	}
}

// join goes by way of a learner, as kubeadm does. It fails while the old member is still listed.
func (e *provenEtcd) join(ctx context.Context, c *clientv3.Client, vm guest.VM) error {
	m := e.member(vm.Hostname)
	// An earlier attempt may have timed out and taken effect, so the list decides.
	_, refusal := c.MemberAddAsLearner(ctx, []string{m.PeerURL})
	list, err := c.MemberList(ctx)
	if err != nil {
		return err
	}
	var peers []string
	var id uint64
	for _, listed := range list.Members {
		if listed.IsLearner && listed.Name == "" && listed.PeerURLs[0] == m.PeerURL {
			id = listed.ID
		}
		peer := e.Members[slices.IndexFunc(e.Members, func(m *etcd.Member) bool { return m.PeerURL == listed.PeerURLs[0] })]
		peers = append(peers, peer.Name+"="+peer.PeerURL)
	}
	if id == 0 {
		return errors.Join(errors.New("not added"), refusal)
	}
	e.joined[m.Name] = true
	e.enter(m, "--initial-cluster="+strings.Join(peers, ","))
	e.retry(vm, func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.MemberPromote(ctx, id)
		return err
	})
	return nil
}

// retry lets other events pass between its attempts, and ends with the guest's boot.
func (e *provenEtcd) retry(vm guest.VM, attempt func(context.Context, *clientv3.Client) error) {
	time.AfterFunc(500*time.Millisecond, func() {
		e.events <- func() {
			if e.boots[vm.Hostname] == vm.BootID && e.call(attempt) != nil {
				e.retry(vm, attempt)
			}
		}
	})
}

// expectQuorumHeld waits for the stops so far to be played.
func (e *provenEtcd) expectQuorumHeld() {
	e.t.Helper()
	played := make(chan struct{})
	e.events <- func() { close(played) }
	<-played
	if len(e.losses) > 0 {
		e.t.Fatalf("etcd lost its quorum when %s stopped", <-e.losses)
	}
}

func (e *provenEtcd) awaitVoters(want []string) {
	e.t.Helper()
	await.For(e.t, fmt.Sprint("etcd's members to be the voters ", want), func() bool {
		var names []string
		return e.call(func(ctx context.Context, c *clientv3.Client) error {
			list, err := c.MemberList(ctx)
			if err != nil {
				return err
			}
			for _, m := range list.Members {
				names = append(names, m.Name+map[bool]string{true: " (learner)"}[m.IsLearner])
			}
			return nil
		}) == nil && slices.Equal(slices.Sorted(slices.Values(names)), want)
	})
}

func (e *provenEtcd) awaitAnswers(names []string) {
	e.t.Helper()
	for _, name := range names {
		await.For(e.t, "the etcd member "+name+" to know its leader", func() bool {
			var status *clientv3.StatusResponse
			return e.call(func(ctx context.Context, c *clientv3.Client) (err error) {
				status, err = c.Status(ctx, e.member(name).ClientURL)
				return err
			}) == nil && status.Leader != 0
		})
	}
}
