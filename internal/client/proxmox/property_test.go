package proxmox

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestChangingOnePropertyKeepsTheRest(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	values := []string{"12.5", "10-20;30", "aD1hO2k9MQ==", "0x5056", "BC:24:11:00:00:01"}
	for range 2000 {
		parts := []string{"local:100/vm-100-disk-0.raw"}
		for i := range 1 + random.IntN(6) {
			parts = append(parts, fmt.Sprintf("key%d=%s", i, values[random.IntN(len(values))]))
		}
		parsed := ParseProperties(strings.Join(parts, ","))
		i := 1 + random.IntN(len(parts)-1)
		key := fmt.Sprint("key", i-1)
		parts[i] = key + "=new"
		if got, want := parsed.With(key, "new").String(), strings.Join(parts, ","); got != want || parsed.Get(key) == "new" {
			t.Fatalf("got %q, want %q, original now %q", got, want, parsed)
		}
	}
}

func TestSizesAreReadInEveryUnit(t *testing.T) {
	for text, want := range map[string]int64{"3584M": 3584, "3.5G": 3584, "1T": 1 << 20, "528K": 1, "1073741824": 1024} {
		if got, err := parseSizeMiB(text); got != want || err != nil {
			t.Errorf("%q: %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "G", "-1G", "NaN", "1e30T"} {
		if _, err := parseSizeMiB(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestVolumeOwnerIsReadAsProxmoxDoes(t *testing.T) {
	for volume, want := range map[string]int{
		"local-lvm:vm-120-disk-0":                                   120,
		"ceph:base-9000-disk-0/vm-120-disk-0":                       120,
		"nfs:9000/base-9000-disk-0.qcow2/120/vm-120-disk-0.qcow2":   120,
		"nfs:9999/vm-9999-pvc-0c8f.raw":                             9999,
		"nfs:130/vm-120-disk-0.raw":                                 130,
		"local-lvm:vm-9999-pvc-120-1,wwn=0x5056432d49443031,size=1": 9999,
		"local:iso/talos.iso,media=cdrom":                           0,
	} {
		if got := (Drive{Slot: "scsi1", Properties: ParseProperties(volume)}).Owner(); got != want {
			t.Errorf("%s: owner %d", volume, got)
		}
	}
}
