package sdn_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pve/sdn"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
)

// TestMain keeps the notes of SDN locks out of the user's own cache folder.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "sdn-home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	for _, name := range []string{"HOME", "XDG_CACHE_HOME"} {
		if err := os.Setenv(name, home); err != nil {
			panic(err)
		}
	}
	m.Run()
}

const (
	zones       = "/cluster/sdn/zones"
	vnets       = "/cluster/sdn/vnets"
	controllers = "/cluster/sdn/controllers"
	prodSubnet  = vnets + "/prod/subnets/prod-10.50.0.0-24"
)

// network has the resource's defaults, and then the edits.
func network(name, cidr string, edits ...func(*sdn.Network)) sdn.Network {
	n := sdn.Network{Name: name, CIDR: netip.MustParsePrefix(cidr), SNAT: true}
	for _, edit := range edits {
		edit(&n)
	}
	n.EveryHost = n.Hosts == nil
	return n
}

func prodWith(edit func(*sdn.Network)) sdn.Network { return network("prod", "10.50.0.0/24", edit) }

// runner plans each change before it makes it, as Terraform does.
type runner struct {
	t       *testing.T
	service sdn.Service
}

func start(t *testing.T, options ...testenv.Option) (*testenv.Sim, runner) {
	sim := testenv.Start(t, options...)
	return sim, runner{t, service(t, sim)}
}

func (r runner) plan(want sdn.Network) *inprocess.Result {
	return inprocess.Try(r.t, func(ctx context.Context) error {
		_, err := r.service.Plan(ctx, want, "")
		return err
	})
}

func (r runner) create(want sdn.Network) *inprocess.Result { return r.write(want, r.service.Create) }

func (r runner) update(want sdn.Network) *inprocess.Result { return r.write(want, r.service.Update) }

func (r runner) write(want sdn.Network, write func(context.Context, sdn.Network) (sdn.Network, error)) *inprocess.Result {
	return inprocess.Try(r.t, func(ctx context.Context) error {
		planned, err := r.service.Plan(ctx, want, "")
		if err == nil {
			planned.EveryHost = want.EveryHost
			_, err = write(ctx, planned.Network)
		}
		return err
	})
}

func (r runner) planDestroy(name string) *inprocess.Result {
	return inprocess.Try(r.t, func(ctx context.Context) error { return r.service.PlanDelete(ctx, name) })
}

func (r runner) destroy(name string) *inprocess.Result {
	return inprocess.Try(r.t, func(ctx context.Context) error {
		if err := r.service.PlanDelete(ctx, name); err != nil {
			return err
		}
		return r.service.Delete(ctx, name)
	})
}

// expectEmptyPlan wants a refresh to find what a plan asks for.
func (r runner) expectEmptyPlan(want sdn.Network) *inprocess.Result {
	r.t.Helper()
	return inprocess.Run(r.t, func(ctx context.Context) error {
		found, err := r.service.Read(ctx, want.Name)
		if err != nil || found == nil {
			return fmt.Errorf("the refresh found no network: %w", err)
		}
		planned, err := r.service.Plan(ctx, want, "")
		planned.EveryHost = found.EveryHost
		if err == nil && fmt.Sprint(*found) != fmt.Sprint(planned.Network) {
			return fmt.Errorf("the plan goes from %+v to %+v", *found, planned.Network)
		}
		return err
	})
}

// everything is all of SDN, applied and staged.
func everything(sim *testenv.Sim) string {
	paths := []string{controllers, zones, vnets}
	var staged []struct{ VNet string }
	sim.API.Get(&staged, vnets)
	for _, row := range staged {
		paths = append(paths, vnets+"/"+row.VNet+"/subnets")
	}
	var lines []string
	for _, path := range paths {
		var rows []map[string]json.RawMessage
		sim.API.Get(&rows, path, "pending=1")
		for _, row := range rows {
			line, _ := json.Marshal(row)
			lines = append(lines, string(line))
		}
	}
	return strings.Join(lines, "\n")
}

// unchanged fails if action leaves SDN different, or locked.
func unchanged(t *testing.T, sim *testenv.Sim, action func()) {
	t.Helper()
	before := everything(sim)
	action()
	if after := everything(sim); after != before {
		t.Fatalf("SDN changed from\n%s\nto\n%s", before, after)
	}
	wantUnlocked(sim)
}

// wantUnlocked makes a write without the lock's token, and takes it back.
func wantUnlocked(sim *testenv.Sim) {
	sim.API.Do(http.MethodPost, zones, "zone=probe", "type=simple")
	sim.API.Do(http.MethodDelete, zones+"/probe")
}

// wantApplied compares settings of an object, which must have nothing pending.
func wantApplied(t *testing.T, sim *testenv.Sim, path string, settings ...string) {
	t.Helper()
	var got map[string]testenv.Text
	sim.API.Get(&got, path, "pending=1")
	for _, setting := range append(settings, "state=") {
		if key, want, _ := strings.Cut(setting, "="); string(got[key]) != want {
			t.Errorf("%s has %s=%s; want %q", path, key, got[key], want)
		}
	}
}

func wantOnlyTheController(t *testing.T, sim *testenv.Sim) {
	t.Helper()
	if left := everything(sim); strings.Contains(left, "\n") || !strings.Contains(left, `"asn"`) || strings.Contains(left, `"state"`) {
		t.Fatalf("SDN holds\n%s\nwant only the controller", left)
	}
}

func applySDN(sim *testenv.Sim) { sim.API.Do(http.MethodPut, "/cluster/sdn") }
