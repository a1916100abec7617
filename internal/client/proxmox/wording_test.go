package proxmox

import "testing"

func TestStartPassesOverOnlyItsOwnVMAlreadyRunning(t *testing.T) {
	for exitStatus, succeeds := range map[string]bool{
		"VM 120 already running": true,
		"QEMU storage daemon 120-efi-enroll already running with PID 4711 (left over process?)": false,
		"hookscript error for 120 on pre-start: command 'hook' failed: exit code 1":             false,
	} {
		e := startEndpoint(t, taskHandler(taskEnded(exitStatus), "hook: another copy is already running"))
		if err := clientFor(t, e.URL).Start(t.Context(), VM{Host: "pve2", ID: 120}); (err == nil) != succeeds {
			t.Errorf("after %q: %v", exitStatus, err)
		}
	}
}

func TestAHostWithoutAnAddressCountsAsDown(t *testing.T) {
	for _, message := range []string{
		"hostname lookup 'pve2' failed - failed to get address info for: pve2: Name or service not known",
		"address lookup for 'pve2' did not find any IP address",
	} {
		e := startEndpoint(t, refusing("500 "+message, ""))
		if _, err := clientFor(t, e.URL).Power(t.Context(), VM{Host: "pve2", ID: 120}); !IsHostDown(err) {
			t.Errorf("%q is not taken for a host that is down: %v", message, err)
		}
	}
}
