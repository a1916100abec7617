package preflight

import (
	"sync"

	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/join"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/skew"
	"terraform-provider-pve/internal/pve/inventory"
)

// Checker judges the plans of the nodes in one Proxmox cluster.
type Checker struct {
	nodes     *node.Service
	inventory *inventory.Inventory
	members   *members.Service
	joins     *join.Service
	skew      *skew.Checker

	whole clusterChanges

	mu sync.Mutex
	// controlPlanes has the names planned so far, by cluster.
	controlPlanes map[string]map[string]bool
}

// New dials nothing.
func New(nodes *node.Service) *Checker {
	return &Checker{
		nodes: nodes, inventory: nodes.Inventory, members: nodes.Members, joins: nodes.Joins, skew: nodes.Skew,
		controlPlanes: map[string]map[string]bool{},
	}
}
