package talos_test

import (
	"testing"

	"terraform-provider-pve/internal/distro/talos"
	"terraform-provider-pve/internal/test/testenv/saved"
)

func TestTheConfigurationIsTheSameHoweverItsBaseWasSaved(t *testing.T) {
	read := func(base string) (string, error) {
		rendered, err := talos.Render(base, talos.Node{Hostname: "w-1"})
		return rendered.Config, err
	}
	const machine, logs = "version: v1alpha1\n# The machine.\nmachine:\n  # Its role.\n  type: worker\n", "kind: KmsgLogConfig\napiVersion: v1alpha1\nname: a\n"
	saved.Alike(t, machine+"---\n"+logs, read)
	saved.Joined(t, machine, "---\n", logs, read)
}
