package addons

import (
	"testing"
)

func FuzzAProviderIDNamesOneRegionAndVM(f *testing.F) {
	for _, seed := range []string{"dc1", "a/1", "proxmox://dc1/120", "proxmox:///+120", "proxmox://a/b/1"} {
		f.Add(seed, 120)
	}
	f.Fuzz(func(t *testing.T, text string, id int) {
		region := text
		if parsed, number, err := ParseProviderID(text); err == nil {
			region, id = parsed, number
		} else if CheckRegion(region) != nil {
			return
		}
		if gotRegion, gotID, err := ParseProviderID(ProviderID(region, id)); err != nil || gotRegion != region || gotID != id {
			t.Fatalf("%q and %d came back as %q and %d, %v", region, id, gotRegion, gotID, err)
		}
	})
}
