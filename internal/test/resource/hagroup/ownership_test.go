package hagroup_test

import (
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

func TestOthersEntriesAreNeitherAdoptedNorTouched(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, ws := start(t, release)
		sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:103", "comment=theirs")
		if usesGroups(sim) {
			sim.API.Do(http.MethodPost, "/cluster/ha/groups", "group=cp-102", "nodes=pve3")
		} else {
			sim.API.Do(http.MethodPost, "/cluster/ha/rules", "rule=cp-102", "type=node-affinity", "nodes=pve3", "resources=vm:103")
		}
		theirServices, theirRules := services(sim), rules(sim)
		ws.Write(group(three)).Try("plan").
			ExpectError("VM 103 is already under HA", "ha-manager remove vm:103").ExpectError("cp-102 is taken", "another name")
		ws.Write(group("vm_ids = [101]")).Apply()
		second := strings.ReplaceAll(group("vm_ids = [101]"), `"cp"`, `"second"`)
		ws.Write(group("vm_ids = [101]") + second).Try("plan").ExpectError("VM 101 is in the HA group cp")
		ws.Write("").Apply()
		if !reflect.DeepEqual(services(sim), theirServices) || !reflect.DeepEqual(rules(sim), theirRules) {
			t.Errorf("Proxmox has %v and %v, want %v and %v", services(sim), rules(sim), theirServices, theirRules)
		}
	})
}

func TestARenameThatWouldFailIsRefusedBeforeAnyVMLeavesHA(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	config := group("vm_ids = [101, 102]")
	ws.Write(config).Apply()
	sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:103")
	sim.API.Do(http.MethodPost, "/cluster/ha/rules", "rule=new-101", "type=node-affinity", "nodes=pve3", "resources=vm:103")
	ws.Write(strings.Replace(config, `= "cp"`, `= "new"`, 1)).Try("apply").ExpectError("new-101 is taken")
	wantNames(t, services(sim), "vm:101", "vm:102", "vm:103")
	ws.Write(group("vm_ids = [101, 102]", "priorities = { pve1 = 1.5 }")).Try("plan").ExpectError("Invalid priority", "whole number")
}

func TestARuleOfOthersThatNamesAMemberOutlivesTheGroup(t *testing.T) {
	t.Parallel()
	sim, ws := start(t)
	ws.Write(group("vm_ids = [101, 102]", "anti_affinity = true")).Apply()
	sim.API.Do(http.MethodPost, "/cluster/ha/rules", "rule=theirs", "type=resource-affinity", "affinity=negative", "resources=vm:101,vm:102")
	ws.Write(group("vm_ids = [101, 102]")).Try("plan").ExpectError("is in the HA rule theirs")
	ws.Write("").Apply()
	wantNames(t, rules(sim), "theirs")
	wantFields(t, rules(sim)["theirs"], "resources=vm:101,vm:102")
}

func TestAKilledCreateResumesAndLostRepliesAreSurvived(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, ws := start(t, release)
		reached, killed := make(chan struct{}), make(chan struct{})
		posts := 0
		sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/cluster/ha/resources", Times: 2, Before: func() {
			if posts++; posts == 2 {
				close(reached)
				<-killed
			}
		}})
		running := ws.Write(group(three)).Start("apply")
		select {
		case <-reached:
		case <-running.Done():
			t.Fatal(running.Output())
		}
		running.Kill()
		close(killed)
		sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/cluster/ha/(groups|rules)", Times: 1, DropReply: true})
		ws.Apply().ExpectWarning("cp is taken over")
		wantNames(t, services(sim), "vm:101", "vm:102", "vm:103")
		wantNames(t, rules(sim), "cp-101", "cp-102", "cp-103")
		ws.ExpectEmptyPlan()
	})
}

func TestThePrintedImportGivesAnEmptyPlan(t *testing.T) {
	t.Parallel()
	for name, lines := range map[string]string{
		"rotated":  "max_restart = 3",
		"explicit": "hosts = [\"pve1\", \"pve2\"]\npriorities = { pve2 = 5 }\nfailback = true",
		"apart":    "anti_affinity = true",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim, first := start(t)
			config := group("vm_ids = [101, 102]", lines)
			first.Write(config).Apply()
			ws := sim.Workspace(t).Using(testenv.Terraform)
			result := ws.Write(group("vm_ids = [103]")).Try("apply").ExpectError("cp already exists")
			block := regexp.MustCompile(`(?s)import \{.*\}`).FindString(result.Errors[0].Detail)
			ws.Write(config + strings.Replace(block, "NAME", "cp", 1)).Plan().ExpectActions(map[string]string{address: "import"})
			ws.Apply(testenv.PlanFile)
			ws.Destroy()
			wantNames(t, services(sim))
		})
	}
}

func TestReplacingTheGroupRefreshesItsOrdersAndKeepsTheVMsUnderHA(t *testing.T) {
	t.Parallel()
	sim, ws := start(t, testenv.WithHosts(4, 256))
	const early = "lifecycle { create_before_destroy = true }"
	ws.Write(group("vm_ids = [101, 102]", early)).Apply()
	ws.Write(group(three, early)).Apply().ExpectWarning("out of date", "join another on pve3", "pve4 is free", "-replace")
	ws.Apply("-replace=" + address)
	ws.ExpectEmptyPlan().ExpectNoWarnings()
	wantFields(t, rules(sim)["cp-101"], "nodes=pve1:4,pve2:2,pve3:1,pve4:3")

	ws.Write(group(three)).Apply()
	ws.Write(strings.Replace(group(three), `= "cp"`, `= "new"`, 1)).Apply()
	wantNames(t, rules(sim), "new-101", "new-102", "new-103")
	settle(sim)
	wantVM(t, sim, 101, "pve1", "running")
}

func TestAStateThatLostItsGroupToAnotherCannotDestroyIt(t *testing.T) {
	t.Parallel()
	sim, first := start(t)
	first.Write(group(three)).Apply()
	sim.Workspace(t).Write(group(three)).Apply().ExpectWarning("cp is taken over")
	first.Try("apply").ExpectError("VM 101 has been taken over", "state rm")
	first.Destroy()
	wantNames(t, services(sim), "vm:101", "vm:102", "vm:103")
	wantNames(t, rules(sim), "cp-101", "cp-102", "cp-103")
}

func TestAGroupThatOthersHaveJoinedIsKept(t *testing.T) {
	t.Parallel()
	sim, ws := start(t, testenv.WithRelease(8))
	ws.Write(group("vm_ids = [101, 102]")).Apply()
	sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:103", "group=cp-101")
	ws.Destroy().ExpectWarning("Others still use", "cp-101", "vm:103")
	wantNames(t, services(sim), "vm:103")
	wantNames(t, rules(sim), "cp-101")
}
