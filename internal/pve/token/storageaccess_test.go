package token

import (
	"slices"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
)

func TestOtherDisksOwnersLeaveOutWorkersAndVolumes(t *testing.T) {
	nodes := []NodeVM{{ID: 101, Name: "w-1"}, {ID: 300, Name: "cp-1", ControlPlane: true}}
	db := proxmox.Guest{Name: "db", Status: "running"}
	for name, test := range map[string]struct {
		owners []int
		guests map[int]proxmox.Guest
		want   []string
	}{
		"a worker and the driver":      {[]int{101, 9999}, nil, nil},
		"the control plane is first":   {[]int{200, 300}, map[int]proxmox.Guest{200: db}, []string{"the control plane cp-1 (VM 300)", "db (VM 200)"}},
		"a hidden guest":               {[]int{200}, nil, []string{"VM 200"}},
		"a guest with the driver's id": {[]int{9999}, map[int]proxmox.Guest{9999: db}, []string{"db (VM 9999)"}},
	} {
		if got := describeOwners(test.owners, nodes, &proxmox.Listing{Guests: test.guests}); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
