package faults

import (
	"io/fs"

	"terraform-provider-pve/internal/pvesim/hostshell"
)

// interceptSFTP makes each change of a host's files a write of the scenario.
func interceptSFTP(r *rig) {
	r.sim.SSH.OnChange(func(change hostshell.Change) error {
		fault := r.aside.meet("SFTP", "/"+change.Method)
		if fault == refused {
			return fs.ErrPermission
		}
		err := change.Make()
		if fault == killed {
			r.killProvider()
		}
		if fault != "" {
			_ = change.HangUp() // A killed client may have been first.
		}
		return err
	})
}
