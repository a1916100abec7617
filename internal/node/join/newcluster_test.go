package join

import (
	"slices"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAWorkerThatThisRunCreatesIsNoSignOfAnEarlierCluster(t *testing.T) {
	worker := func(name string) *mark.Node { return &mark.Node{Cluster: "prod", Name: name, Role: mark.Worker} }
	inv := inventory.New(nil)
	creating := &inventory.Guest{Mark: worker("new")}
	inv.Reserved.Add(creating)
	guests := inv.Reserved.Overlay([]inventory.Guest{{ID: 100, Mark: worker("old")}})
	// Its create chooses an id while the control plane's is still asking Kubernetes.
	inv.Reserved.ReserveID(creating, slices.Values([]int{101}), func(int) bool { return true })

	var plane spec.Node
	plane.Cluster = "prod"
	expect.Same(t, "the earlier workers", New(inv, nil, nil).earlierWorkers(plane, guests), "old")
}
