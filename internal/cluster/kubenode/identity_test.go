package kubenode_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/cluster/kubenode"
)

func TestANodeIsTheMachinesOnlyOnProof(t *testing.T) {
	const (
		ours, swapped = "00112233-4455-6677-8899-aabbccddeeff", "33221100-5544-7766-8899-aabbccddeeff"
		another       = "00112233-4455-6677-8899-aabbccddee00"
		providerID    = "proxmox://dc1/120"
	)
	vm := kubenode.Identity{UUID: ours, ProviderID: providerID}
	for name, tc := range map[string]struct {
		machine                kubenode.Identity
		systemUUID, providerID string
		want                   bool
	}{
		"same UUID":                      {vm, ours, "k3s://w-1", true},
		"upper case":                     {vm, strings.ToUpper(ours), "", true},
		"other byte order":               {vm, swapped, "", true},
		"no hyphens":                     {vm, strings.ReplaceAll(ours, "-", ""), "", true},
		"successor that reuses the VMID": {vm, another, providerID, false},
		"provider id alone":              {vm, "", providerID, true},
		"Cluster API's provider id":      {vm, "", "proxmox://" + ours, true},
		"another provider id":            {vm, "", "proxmox://dc1/1200", false},
		"Node reports nothing":           {vm, "", "", false},
		"nothing known on either side":   {kubenode.Identity{}, "", "", false},
		"same object":                    {kubenode.Identity{UID: "uid-1"}, "", "", true},
		"another object":                 {kubenode.Identity{UID: "uid-2"}, "", "", false},
		"same object, taken over":        {kubenode.Identity{UUID: ours, UID: "uid-1"}, another, "", false},
	} {
		var found corev1.Node
		found.UID, found.Status.NodeInfo.SystemUUID, found.Spec.ProviderID = "uid-1", tc.systemUUID, tc.providerID
		if got := tc.machine.Is(&found); got != tc.want {
			t.Errorf("%s: got %t, want %t", name, got, tc.want)
		}
	}
}
