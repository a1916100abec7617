package distro

import "testing"

func TestOnlyAValueThatEveryNodeWouldKeepIsAFixedIdentity(t *testing.T) {
	t.Parallel()
	for value, fixed := range map[string]int{"": 0, "0.0.0.0": 0, "0.0.0.0,::": 0, "{{node-ip}}": 0, "192.0.2.5": 1, "0.0.0.0,2001:db8::5": 1} {
		var summary ConfigSummary
		if summary.NoteKubeletFlag("node-ip", value); len(summary.FixedIdentity) != fixed {
			t.Errorf("node-ip %q gives %v", value, summary.FixedIdentity)
		}
	}
}
