package ha_test

import (
	"context"
	"net/http"
	"reflect"
	"testing"

	"terraform-provider-pve/internal/pve/ha"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
)

func TestOthersEntriesAreNeitherAdoptedNorTouched(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, s := start(t, release)
		sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:103", "comment=theirs")
		if usesGroups(sim) {
			sim.API.Do(http.MethodPost, "/cluster/ha/groups", "group=cp-102", "nodes=pve3")
		} else {
			sim.API.Do(http.MethodPost, "/cluster/ha/rules", "rule=cp-102", "type=node-affinity", "nodes=pve3", "resources=vm:103")
		}
		theirServices, theirRules := services(sim), rules(sim)
		s.plan(group(101, 102, 103)).ExpectError("VM 103 is already under HA", "ha-manager remove vm:103").ExpectError("cp-102 is taken", "another name")
		s.apply(group(101))
		newState(t, sim).plan(named("second", group(101))).ExpectError("VM 101 is in the HA group cp")
		s.destroy()
		if !reflect.DeepEqual(services(sim), theirServices) || !reflect.DeepEqual(rules(sim), theirRules) {
			t.Errorf("Proxmox has %v and %v, want %v and %v", services(sim), rules(sim), theirServices, theirRules)
		}
	})
}

func TestARuleOfOthersThatNamesAMemberOutlivesTheGroup(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	s.apply(keptApart(group(101, 102)))
	sim.API.Do(http.MethodPost, "/cluster/ha/rules", "rule=theirs", "type=resource-affinity", "affinity=negative", "resources=vm:101,vm:102")
	s.plan(group(101, 102)).ExpectError("is in the HA rule theirs")
	s.destroy()
	wantNames(t, rules(sim), "theirs")
	wantFields(t, rules(sim)["theirs"], "resources=vm:101,vm:102")
}

func TestACreateThatWasCutShortResumesAndLostRepliesAreSurvived(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, s := start(t, release)
		three := group(101, 102, 103)
		// As when the provider is killed, no write follows the second entry and no state is saved.
		ctx, kill := context.WithCancel(t.Context())
		sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/cluster/ha/resources", Times: 1})
		sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/cluster/ha/resources", Times: 1, After: kill})
		_, _ = ha.Apply(ctx, s.api, ha.Change{Want: three})
		wantNames(t, services(sim), "vm:101", "vm:102")

		sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/cluster/ha/(groups|rules)", Times: 1, DropReply: true})
		s.apply(three).ExpectWarning("cp is taken over")
		wantNames(t, services(sim), "vm:101", "vm:102", "vm:103")
		wantNames(t, rules(sim), "cp-101", "cp-102", "cp-103")
		s.expectEmptyPlan()
	})
}

func TestAStateThatLostItsGroupToAnotherCannotDestroyIt(t *testing.T) {
	t.Parallel()
	sim, first := start(t)
	three := group(101, 102, 103)
	first.apply(three)
	newState(t, sim).apply(three).ExpectWarning("cp is taken over")
	first.tryApply(three).ExpectError("VM 101 has been taken over", "state rm")
	first.plan(three).ExpectSuccess() // A destroy makes this plan first.
	first.destroy()
	wantNames(t, services(sim), "vm:101", "vm:102", "vm:103")
	wantNames(t, rules(sim), "cp-101", "cp-102", "cp-103")
}

func TestAGroupThatOthersHaveJoinedIsKept(t *testing.T) {
	t.Parallel()
	sim, s := start(t, testenv.WithRelease(8))
	s.apply(group(101, 102))
	sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:103", "group=cp-101")
	s.plan(group(101, 102)).ExpectSuccess() // A destroy makes this plan first.
	s.destroy().ExpectWarning("Others still use", "cp-101", "vm:103")
	wantNames(t, services(sim), "vm:103")
	wantNames(t, rules(sim), "cp-101")
}

func TestAGroupThatDoesNotExistCannotBeImported(t *testing.T) {
	t.Parallel()
	_, s := start(t)
	inprocess.Try(t, func(ctx context.Context) error {
		_, err := ha.Import(ctx, s.api, "nothing")
		return err
	}).ExpectError("There is no HA group nothing")
}
