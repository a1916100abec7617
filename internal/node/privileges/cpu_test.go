package privileges

import "testing"

func TestCustomCPUModelsNeedMappingUseFromLateIn91(t *testing.T) {
	for version, want := range map[string]bool{
		"8.4.21": false, "9.0.18": false, "9.1.2": false, "9.1.14": false, "9.1.15": true, "9.1.19": true, "9.2.0": true, "10.0.1": true,
	} {
		if got := mapsCPUModels(version); got != want {
			t.Errorf("on %s: %t, want %t", version, got, want)
		}
	}
}
