package template_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/pve/placement"
	"terraform-provider-pve/internal/pve/template"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAProxyReachesThePreparationAndNeitherErrorsNorTheRef(t *testing.T) {
	t.Parallel()
	const url = "http://me:hunter2@127.0.0.1:3128"
	proxy, err := webproxy.Parse("prepare.proxy", webproxy.Spec{HTTP: url})
	expect.NoError(t, err)
	sim := testenv.Start(t, testenv.WithTimeScale(0.05))
	sim.SetGuestBehaviour("offline", pvesim.GuestBehaviour{Bootstrap: pvesim.BootstrapBehaviour{
		Failure: "Cannot install qemu-guest-agent.", BeforeAgent: true, Log: []string{"Unsupported proxy " + url},
	}})
	s := newState(t, sim)
	spec := template.Spec{
		Name: "offline", Storage: "ceph-vm", Image: fromFile(t), IDRange: &placement.IDRange{From: 700, To: 700},
		Prepare: &template.Preparation{Timeout: time.Hour, Proxy: &proxy, KeepOnFailure: true},
	}
	failure := s.apply(spec).ExpectError("Unsupported proxy http://127.0.0.1:3128")
	guest, _ := sim.Guest(700)
	expect.Contains(t, "the vendor data", string(guest.VendorData), url)
	expect.Equal(t, "whether the password got out", strings.Contains(fmt.Sprint(sim.Requests(), failure), "hunter2"), false)

	spec.Name, spec.IDRange = "t", nil
	s.apply(spec).ExpectSuccess()
	spec.Prepare = &template.Preparation{Timeout: time.Hour}
	expect.Equal(t, "the writes once the proxy is removed", len(sim.WritesDuring(func() { s.apply(spec).ExpectSuccess() })), 0)
}
