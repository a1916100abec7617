package proxmox

import (
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"testing"
)

func TestAVolumesOwnerComesFromItsNameOrElseFromProxmox(t *testing.T) {
	told := map[string]int{"nas:vol-7f,x=1": 1, "nas:vol-7f": 120, "s:vm-9999-pvc-a": 120}
	for volume, want := range map[string]int{
		"s:vm-120-disk-0": 120, "s:base-9000-disk-0/vm-120-disk-1": 120, "s:9000/base-9000-disk-0.qcow2/120/vm-120-disk-0.qcow2": 120,
		"s:pm-0a1b2c3d_120": 120, "s:vm-120-disk-0.qcow2": 120, "s:vm-9999-pvc-a": 9999, "nas:vol-7f": 120,
		"nas:vol-120": 0, "san:0.0.1.scsi-3600_120": 0, "/dev/sdb": 0,
	} {
		if got := (Settings{"scsi0": volume + ",size=1G"}).WithOwners(told).Drive("scsi0").Owner(); got != want {
			t.Errorf("%s belongs to %d, want %d", volume, got, want)
		}
	}
}

func TestOnlyAMissingVolumeCountsAsOne(t *testing.T) {
	for text, want := range map[string]bool{
		"volume 'nfs:120/vm-120-disk-0.qcow2' does not exist": true, "volume nfs:iso/a.iso does not exist": true,
		"could not get size of nfs:import/a.raw": true, "Could not determine current size of volume 'nfs:1'": true,
		"kvm: -drive file=/mnt/a: Could not open '/mnt/a': No such file or directory": true,
		`can't activate LV '/dev/san/a':   Failed to find logical volume "san/a"`:     true,
		"disk 'scsi0' does not exist": false, "storage 'nfs' does not exist": false, "snapshot 'a' does not exist on 'nfs:1'": false,
		"Configuration file 'nodes/pve1/qemu-server/120.conf' does not exist": false,
	} {
		for _, err := range []error{&APIError{Status: 500, Message: text}, &TaskError{ExitStatus: text}, &TaskError{LogTail: []string{text}}} {
			if IsVolumeMissing(err) != want {
				t.Errorf("IsVolumeMissing(%v) is not %v", err, want)
			}
		}
	}
}

func TestANewMACKeepsAPrefixOfAnyLength(t *testing.T) {
	for _, prefix := range []string{"", "02", "02:", "02:a", "02:ab:", "bc:24:11", "BC:24:11:", "BC:24:11:f"} {
		mac := NewMAC(prefix)
		if parsed, err := net.ParseMAC(mac); err != nil || parsed[0]&1 != 0 || !strings.HasPrefix(mac, strings.ToUpper(prefix)) {
			t.Errorf("the prefix %q gave %s", prefix, mac)
		}
	}
}

func TestABridgeCarriesExactlyTheVLANsThatItLists(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		one, from := 2+random.IntN(20), 2+random.IntN(20)
		to := from + random.IntN(5)
		bridge := Bridge{VLANs: strconv.Itoa(one) + []string{" ", ",", ";"}[random.IntN(3)] + strconv.Itoa(from) + "-" + strconv.Itoa(to)}
		for tag := 2; tag < 30; tag++ {
			if want := tag == one || from <= tag && tag <= to; bridge.CarriesVLAN(tag) != want {
				t.Fatalf("%q carries %d: want %v", bridge.VLANs, tag, want)
			}
		}
	}
}
