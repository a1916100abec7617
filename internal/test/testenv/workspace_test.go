package testenv_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

const providerIDs = `
resource "terraform_data" "id" {
  for_each = toset(["a"])
  input    = { ids = [provider::pve::provider_id("dc", %d)] }
}
output "ids" { value = terraform_data.id["a"].input.ids }
`

func TestAWorkspaceReadsPlansStateAndErrors(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		const address = `terraform_data.id["a"]`
		ws := testenv.NewWorkspace(t).Using(cli).Writef(providerIDs, 100)
		ws.Apply().ExpectNoWarnings()
		ws.ExpectEmptyPlan()
		if got := ws.Resource(address).Get("input.value.ids.0").String(); got != "proxmox://dc/100" {
			t.Errorf("state holds %q", got)
		}
		if got := ws.Output("ids").String(); got != `["proxmox://dc/100"]` {
			t.Errorf("the output is %s", got)
		}

		change := ws.Writef(providerIDs, 101).Plan().ExpectActions(map[string]string{address: "update"}).Change(address)
		if change.After.Get("input.ids.0").String() != "proxmox://dc/101" || !change.AfterUnknown.Get("output").Bool() {
			t.Errorf("change = %+v", change)
		}

		ws.Try("import", "terraform_data.missing", "x").ExpectError("terraform_data.missing")
		ws.Write(`output "a" { value = var.absent }`)
		ws.Try("plan").ExpectError("undeclared input variable", "value = var.absent")
		ws.Try("validate").ExpectError("undeclared input variable")
	})
}

func TestAWorkspaceInheritsNoSettings(t *testing.T) {
	for _, name := range []string{"PVE_ENDPOINT", "PROXMOX_VE_ENDPOINT", "PM_API_URL", "KUBECONFIG", "TF_VAR_a", "HTTPS_PROXY"} {
		t.Setenv(name, "ambient")
	}
	ws := testenv.NewWorkspace(t).Write(`
resource "terraform_data" "env" {
  provisioner "local-exec" { command = "env >env.txt" }
}`)
	ws.Apply()
	if env := ws.ReadFile("env.txt"); strings.Contains(env, "=ambient") || !strings.Contains(env, "TF_IN_AUTOMATION=1") {
		t.Errorf("the CLI's environment is:\n%s", env)
	}
}

func TestAKilledApplySavesNothing(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t)
	arrived, hold := make(chan struct{}), make(chan struct{})
	defer close(hold)
	sim.Inject(pvesim.Fault{Method: http.MethodPost, Path: "^/pools", Times: 1, Before: func() { close(arrived) }, Hold: hold})
	ws := sim.Workspace(t).Write(`resource "pve_pool" "a" { name = "a" }`)
	apply := ws.Start("apply")
	select {
	case <-arrived:
	case <-apply.Done():
		t.Fatal(apply.Wait())
	}
	apply.Kill()
	if result := apply.Wait(); result.ExitCode == 0 || len(ws.Addresses()) > 0 {
		t.Errorf("state holds %v after %s", ws.Addresses(), result)
	}
}

func TestOutsideChangesShowInTheVM(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		sim.API.Clone(9001, 120, "stranger", "full=1")
		sim.API.Power(120, "start")
		slot, volume := sim.API.AttachCSIVolume(120, "ceph-vm")
		sim.API.Migrate(120, "pve2")
		if vm := sim.API.VMNamed("stranger"); vm.Host != "pve2" || vm.Status != "running" || slot != "scsi1" || vm.Option(slot, "") != volume {
			t.Errorf("%s is in %s of %+v", volume, slot, vm)
		}
		sim.TakeDown("pve2")
		if vm := sim.API.VM(120); vm.Status != "unknown" {
			t.Errorf("on a dead host: %+v", vm)
		}
		sim.BringUp("pve2")
		sim.API.DeleteVM(120)
		if vms, volumes := sim.API.VMs(), sim.API.Volumes("pve1", "ceph-vm"); len(vms) > 0 || !slices.Contains(volumes, volume) {
			t.Errorf("left %v and %v", vms, volumes)
		}
	})
}

func TestAPoolTokenSeesOnlyItsPool(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithPoolToken("prod"))
	sim.API.Clone(9001, 120, "stranger")
	scoped := sim.API.As(sim.TokenOf("prod"))
	scoped.Clone(9001, 121, "ours", "pool=prod")
	if names := scoped.VMNames(); !slices.Equal(names, []string{"ours"}) {
		t.Errorf("the token sees %v", names)
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, cli := range []testenv.CLI{testenv.Tofu, testenv.Terraform} {
		b.Run(string(cli), func(b *testing.B) {
			ws := testenv.NewWorkspace(b).Using(cli).Writef(providerIDs, 100)
			for b.Loop() {
				ws.Plan()
			}
		})
	}
}
