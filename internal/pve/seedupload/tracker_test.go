package seedupload_test

import (
	"context"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/seedupload"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

var (
	seed  = seedupload.File{Host: "pve2", Storage: "local", Name: "pve-k8s_prod_w-1.raw"}
	image = []byte(strings.Repeat("cidata..", 64))
)

func start(t *testing.T) (*testenv.Sim, *proxmox.Client) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithTimeScale(0.01), testenv.WithWorld(func(w *pvesim.World) {
		w.Storages = append(w.Storages, pvesim.Storage{ID: "nas", Type: "nfs", Content: []string{"import"}})
	}))
	cas := x509.NewCertPool()
	cas.AppendCertsFromPEM([]byte(sim.CACertificate()))
	api, err := proxmox.New(proxmox.Config{Endpoints: []string{sim.URL()}, Token: sim.AdminToken(), Trust: proxmox.Trust{CAs: cas}})
	expect.NoError(t, err)
	return sim, api
}

// eraseLater is a later apply, which knows the file only from a mark.
func eraseLater(t *testing.T, api *proxmox.Client, f seedupload.File) (left seedupload.List, warnings string) {
	ctx, collected := problem.Collect(t.Context())
	var later seedupload.Tracker
	later.Erase(ctx, api, seedupload.ListOf(f))
	for _, warning := range collected.List() {
		warnings += warning.Summary + "\n"
	}
	return later.Left(seedupload.ListOf(f)), warnings
}

func TestASeedIsForgottenOnlyWhenNoApplyCanDoMore(t *testing.T) {
	forbidDelete := func(sim *testenv.Sim) { sim.Inject(pvesim.Fault{Method: "DELETE", Status: 403}) }
	for name, c := range map[string]struct {
		trouble       func(*testenv.Sim)
		remembered    bool
		warning       string
		noneSent, nas bool
	}{
		"deleted":                  {trouble: func(*testenv.Sim) {}},
		"deleted at the third try": {trouble: func(sim *testenv.Sim) { sim.Inject(pvesim.Fault{Method: "DELETE", Status: 500, Times: 2}) }},
		"blanked":                  {trouble: forbidDelete, warning: "Blank cloud-init uploads"},
		"blanked after two cuts": {warning: "Blank cloud-init uploads", trouble: func(sim *testenv.Sim) {
			forbidDelete(sim)
			sim.Inject(pvesim.Fault{Path: "/upload$", Status: 596, Times: 2})
		}},
		"neither":           {trouble: func(sim *testenv.Sim) { sim.RefuseErasing() }, remembered: true, warning: "may be left on pve2"},
		"never arrived":     {trouble: func(sim *testenv.Sim) { sim.RefuseErasing() }, noneSent: true},
		"host down":         {trouble: func(sim *testenv.Sim) { sim.TakeDown("pve2") }, remembered: true, warning: "may be left on pve2"},
		"host down, shared": {trouble: func(sim *testenv.Sim) { sim.TakeDown("pve2") }, nas: true},
	} {
		t.Run(name, func(t *testing.T) {
			sim, api := start(t)
			f := seed
			if c.nas {
				f.Storage = "nas"
			}
			if !c.noneSent {
				expect.NoError(t, new(seedupload.Tracker).Send(t.Context(), api, f, image))
			}
			c.trouble(sim)
			left, warnings := eraseLater(t, api, f)
			expect.Equal(t, "being remembered", left != "", c.remembered)
			expect.Equal(t, "being on the host", len(sim.SeedsOnHosts())+len(sim.API.Volumes("pve1", "nas")) > 0, c.remembered)
			if expect.Contains(t, "the warnings", warnings, c.warning); c.warning == "" {
				expect.Equal(t, "the warnings", warnings, "")
			}
		})
	}
}

func TestASeedOnAHostOrStorageThatLeftTheClusterIsGivenUp(t *testing.T) {
	_, api := start(t)
	for _, f := range []seedupload.File{{Host: "sold", Storage: "local", Name: seed.Name}, {Host: "pve2", Storage: "removed", Name: seed.Name}} {
		left, warnings := eraseLater(t, api, f)
		expect.Equal(t, "what is remembered", left, "")
		expect.Contains(t, "the warnings", warnings, "out of reach for good")
	}
}

func TestAnUploadThatOutlivesAnInterruptIsRemembered(t *testing.T) {
	sim, api := start(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	sim.Inject(pvesim.Fault{Path: "/upload$", HoldTask: make(chan struct{}), After: interrupt})
	var tracker seedupload.Tracker
	if err := tracker.Send(ctx, api, seed, image); err == nil {
		t.Fatal("the upload was not interrupted")
	}
	tracker.Erase(ctx, api, "")
	expect.Equal(t, "what is remembered", tracker.Left(""), seedupload.ListOf(seed))
}

func TestAListNamesOnlyOurImagesWhateverIsTypedIntoIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	pieces := []string{"pve1/", "local:import/", "local:iso/", "pve-k8s_a_b", "theirs", ".raw", ",", "../", "pve1/local:import/pve-k8s_a_b.raw"}
	for range 5000 {
		var text strings.Builder
		for range random.IntN(8) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		list := seedupload.List(text.String()).With(seed.Host, seed.Volume())
		expect.Contains(t, "the list", fmt.Sprint(list.Files()), fmt.Sprint(seed))
		expect.Equal(t, "the list, read and written", seedupload.ListOf(list.Files()...), list)
		for _, f := range list.Files() {
			if !strings.HasPrefix(f.Name, "pve-k8s") || strings.Count(f.Volume(), "/") != 1 {
				t.Fatalf("%q names %+v", text.String(), f)
			}
		}
	}
}
