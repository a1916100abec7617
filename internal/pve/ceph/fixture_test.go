package ceph_test

import (
	"context"
	"fmt"
	"testing"

	"terraform-provider-pve/internal/pve/ceph"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const pools = "/nodes/pve2/ceph/pool"

var (
	keepsPool   = ceph.Spec{Name: "k8s", Pool: "k8s"}
	deletesPool = ceph.Spec{Name: "k8s", Pool: "k8s", DeletePool: true}
)

// session is a login to Ceph, and the key of the client that it made last.
type session struct {
	t     *testing.T
	admin *ceph.Admin
	key   string
}

func start(t *testing.T, options ...testenv.Option) (*testenv.Sim, *session) {
	t.Helper()
	sim := testenv.Start(t, append(options, testenv.WithSSH())...)
	return sim, logIn(t, sim, sim.Env())
}

func logIn(t *testing.T, sim *testenv.Sim, env map[string]string) *session {
	t.Helper()
	cluster, err := ceph.Find(t.Context(), inprocess.Client(t, sim))
	expect.NoError(t, err)
	admin, err := cluster.LogIn(t.Context(), inprocess.SSH(t, env))
	expect.NoError(t, err)
	return &session{t: t, admin: admin}
}

func (s *session) create(spec ceph.Spec) *inprocess.Result {
	return inprocess.Try(s.t, func(ctx context.Context) error {
		client, _, err := s.admin.Create(ctx, spec)
		if err == nil {
			s.key = client.Key
		}
		return err
	})
}

func (s *session) update(spec ceph.Spec) *inprocess.Result {
	return inprocess.Try(s.t, func(ctx context.Context) error {
		_, err := s.admin.Update(ctx, spec, s.key)
		return err
	})
}

func (s *session) destroy(spec ceph.Spec) *inprocess.Result {
	return inprocess.Try(s.t, func(ctx context.Context) error { return s.admin.Delete(ctx, spec, s.key) })
}

// expectAsCreated wants a refresh to find the client's key, and the caps for its pool.
func (s *session) expectAsCreated(spec ceph.Spec) {
	s.t.Helper()
	client, err := s.admin.Client(s.t.Context(), spec.Name)
	expect.NoError(s.t, err)
	expect.Equal(s.t, "the client", fmt.Sprint(client), fmt.Sprint(&ceph.Client{Key: s.key, Caps: ceph.Caps(spec.Pool)}))
}

func (s *session) ownsPool(spec ceph.Spec) bool {
	s.t.Helper()
	pool, err := s.admin.Pool(s.t.Context(), spec.Pool)
	expect.NoError(s.t, err)
	owned, err := s.admin.Owns(s.t.Context(), spec.Name, pool)
	expect.NoError(s.t, err)
	return owned
}

func runCeph(t *testing.T, sim *testenv.Sim, args ...string) string {
	t.Helper()
	result := sim.RunCeph("ceph", args...)
	if result.Exit != 0 {
		t.Fatalf("ceph %q: %s", args, result.Stderr)
	}
	return result.Stdout
}

func hasClient(sim *testenv.Sim, name string) bool {
	return sim.RunCeph("ceph", "auth", "get", "client."+name).Exit == 0
}

// settings is "size/min_size/autoscaling", or empty for a pool that is missing.
func settings(sim *testenv.Sim, name string) string {
	var list []map[string]testenv.Text
	sim.API.Get(&list, pools)
	for _, pool := range list {
		if string(pool["pool_name"]) == name {
			return fmt.Sprintf("%s/%s/%s", pool["size"], pool["min_size"], pool["pg_autoscale_mode"])
		}
	}
	return ""
}
