package permission_test

import (
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// bare is a Proxmox, and a client whose token starts with no privilege.
type bare struct {
	*testenv.Sim
	t   *testing.T
	api *proxmox.Client
}

func start(t *testing.T, options ...testenv.Option) bare {
	sim := testenv.Start(t, append(options, testenv.WithBareToken())...)
	cas := x509.NewCertPool()
	cas.AppendCertsFromPEM([]byte(sim.CACertificate()))
	api, err := proxmox.New(proxmox.Config{Endpoints: []string{sim.URL()}, Token: sim.Token(testenv.BareToken), Trust: proxmox.Trust{CAs: cas}})
	expect.NoError(t, err)
	return bare{sim, t, api}
}

// newPlan is the checker of one run.
func (b bare) newPlan() *permission.Checker {
	return permission.NewChecker(b.api, testenv.BareToken, permission.Error)
}

func (b bare) paste(text string) {
	b.t.Helper()
	b.RunPrintedGrants(&testenv.Result{Errors: []testenv.Diagnostic{{Detail: text}}})
}

// rounds checks and pastes until nothing is missing.
func (b bare) rounds(needs ...permission.Need) int {
	b.t.Helper()
	for round := range 3 {
		err := b.newPlan().Check(b.t.Context(), "do it", needs...)
		if err == nil {
			return round
		}
		b.paste(err.Error())
	}
	b.t.Fatal("the commands lead nowhere")
	return 0
}

// holds asks Proxmox.
func (b bare) holds(path, privilege string) bool {
	b.t.Helper()
	held, err := b.api.Permissions(b.t.Context(), path)
	expect.NoError(b.t, err)
	return held[path].Has(privilege)
}

func need(path, privilege string) permission.Need {
	return permission.Job{When: "Testing", Privileges: []string{privilege}}.On(path)
}

func TestAnOptionalPrivilegeIsPrintedWithTheOthersAndStopsNoPlan(t *testing.T) {
	b, optional := start(t), permission.WatchBoot.On("/vms/*")
	ctx, warnings := problem.Collect(t.Context())
	expect.NoError(t, b.newPlan().Check(ctx, "do it", optional))
	expect.Contains(t, "the warnings", fmt.Sprint(warnings.List()), "Optional: a failure then shows only as a timeout", "pveum acl modify /vms")

	expect.Equal(t, "the rounds", b.rounds(optional, need("/vms/*", "VM.Audit")), 1)
	expect.Equal(t, "the optional privilege is held", b.holds("/vms", "VM.GuestAgent.Audit"), true)
}

func TestABridgeIsGrantedInItsOwnZone(t *testing.T) {
	for name, c := range map[string]struct {
		bridge, path string
		vlan, rounds int
	}{
		"a usual bridge":   {bridge: "vmbr0", path: "/sdn/zones/localnetwork/vmbr0", rounds: 1},
		"any other bridge": {bridge: "lan", path: "/sdn/zones/localnetwork/lan", rounds: 2},
		"a VNet":           {bridge: "guests", path: "/sdn/zones/lab/guests", rounds: 2},
		"a VLAN of a VNet": {bridge: "guests", vlan: 7, path: "/sdn/zones/lab/guests/7", rounds: 2},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t, testenv.WithWorld(func(w *pvesim.World) { w.Hosts[1].Bridges = append(w.Hosts[1].Bridges, pvesim.Bridge{Name: "lan"}) }))
			b.API.Do(http.MethodPost, "/cluster/sdn/zones", "zone=lab", "type=simple")
			b.API.Do(http.MethodPost, "/cluster/sdn/vnets", "vnet=guests", "zone=lab")
			b.API.Do(http.MethodPut, "/cluster/sdn")
			// A grant in a zone that does not have the bridge is worth nothing.
			b.rounds(need("/sdn/zones/ZONE/"+c.bridge, "SDN.Use"))

			expect.Equal(t, "the rounds", b.rounds(permission.UseBridge.OnBridge(c.bridge, c.vlan)), c.rounds)
			expect.Equal(t, "SDN.Use on "+c.path, b.holds(c.path, "SDN.Use"), true)
			expect.Equal(t, "SDN.Use on another VNet", b.holds("/sdn/zones/lab/other", "SDN.Use"), false)
		})
	}
}

func TestAGrantOnAHostDoesNotHideALaterOneAbove(t *testing.T) {
	b := start(t)
	b.rounds(permission.DownloadImage.On("/nodes/pve1", "/"), permission.StoreImage.On("/storage/local"))
	expect.Equal(t, "the rounds", b.rounds(permission.ReadRegion.Here(), permission.ChangeHA.Here()), 1)
	expect.Equal(t, "Sys.Audit on the host", b.holds("/nodes/pve1", "Sys.Audit"), true)
	expect.Equal(t, "the earlier grant", b.holds("/nodes/pve1", "Sys.AccessNetwork"), true)
	expect.Equal(t, "a shell on the host, which nothing needs", b.holds("/nodes/pve1", "Sys.Console"), false)
}

func TestTheErrorsOfOnePlanCanBePastedInAnyOrder(t *testing.T) {
	paths := []string{"/", "/nodes", "/nodes/pve1", "/sdn", "/sdn/zones", "/sdn/zones/lab/guests", "/vms", "/vms/9000"}
	privileges := []string{"Sys.Audit", "Sys.Modify", "SDN.Use", "SDN.Audit", "VM.Audit", "VM.Clone"}
	for seed := range uint64(5) {
		random, b := rand.New(rand.NewPCG(seed, 0)), start(t)
		plan := b.newPlan()
		var printed []string
		wanted := map[string][]string{}
		for i := range 6 {
			path, privilege := paths[random.IntN(len(paths))], privileges[random.IntN(len(privileges))]
			wanted[path] = append(wanted[path], privilege)
			printed = append(printed, fmt.Sprint(plan.Check(t.Context(), fmt.Sprint("do ", i), need(path, privilege))))
		}
		for _, i := range random.Perm(len(printed)) {
			b.paste(printed[i])
		}
		for _, path := range paths {
			for top, granted := range wanted {
				if top == "/" || strings.HasPrefix(path+"/", top+"/") {
					lacks := slices.ContainsFunc(granted, func(privilege string) bool { return !b.holds(path, privilege) })
					expect.Equal(t, fmt.Sprintf("seed %d: %s lacks some of %v from %s", seed, path, granted, top), lacks, false)
				}
			}
		}
	}
}

func TestAReportAddsAllOfAStoragesContentTypesInOneCommand(t *testing.T) {
	b := start(t, testenv.WithStockStorage())
	local := proxmox.Storage{Name: "local", Content: []string{"backup", "iso", "vztmpl"}}
	plan := b.newPlan()
	plan.BeginReport()
	for _, content := range []string{"import", "snippets"} {
		expect.NoError(t, plan.HoldBack(t.Context(), permission.MissingContent("storage", local, content, nil)))
	}
	b.paste(plan.EndReport())

	var config struct{ Content string }
	b.API.Get(&config, "/storage/local")
	expect.Same(t, "the content types", slices.Sorted(strings.SplitSeq(config.Content, ",")), "backup", "import", "iso", "snippets", "vztmpl")
}

func TestWhatIsHeldBackIsNeverLost(t *testing.T) {
	plan := start(t).newPlan()
	ctx, warnings := problem.Collect(t.Context())
	refusal := plan.Check(ctx, "create the pool", permission.ChangePool.On("/pool/prod"))
	expect.Contains(t, "the error outside a report", fmt.Sprint(plan.HoldBack(ctx, refusal)), "pveum acl modify /pool/prod")

	plan.BeginReport()
	expect.NoError(t, plan.HoldBack(ctx, refusal))
	expect.Equal(t, "the number of warnings", len(warnings.List()), 1)
	expect.Contains(t, "what stops a create", fmt.Sprint(plan.HeldBack()), "pveum acl modify /pool/prod")
	expect.Contains(t, "an error that keeps the report from ending", fmt.Sprint(plan.HoldBack(ctx, errors.New("no such host"))),
		"no such host", "pveum acl modify /pool/prod")
	expect.Contains(t, "the report", plan.EndReport(), "pveum acl modify /pool/prod")
	expect.NoError(t, plan.HeldBack())
}
