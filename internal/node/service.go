package node

import (
	"context"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/node/boot"
	"terraform-provider-pve/internal/node/join"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/seed"
	"terraform-provider-pve/internal/node/skew"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/placement"
)

// Connections are the clients and settings that a Service works with.
type Connections struct {
	API    *proxmox.Client
	Region func(context.Context) (string, error)
	SSH    func() (*ssh.Client, error)
	// Cloned is told of each new VM before it boots. It may be nil.
	Cloned func(context.Context, spec.Node)
	// DefaultKubernetes tells that the provider gives every node a way to reach its cluster.
	DefaultKubernetes bool
	// CopiesPerStorage is how many disk copies may write to one storage at a time. Zero means the default.
	CopiesPerStorage int
}

// Service works on the nodes of one Proxmox cluster. One Service serves a whole plan or apply, so that resources
// share what they have read and creates in flight see each other.
type Service struct {
	Inventory *inventory.Inventory
	Members   *members.Service
	Joins     *join.Service
	Skew      *skew.Checker

	connections Connections
	seeds       *seed.Service
	watcher     *boot.Watcher
	copies      *placement.CopyQueues
}

// NewService returns a Service for one run. It makes no request.
func NewService(c Connections) *Service {
	inv, watcher := inventory.New(c.API), new(boot.Watcher)
	nodes := members.New(inv)
	joins := join.New(inv, nodes, watcher)
	return &Service{
		Inventory: inv, Members: nodes, Joins: joins, Skew: skew.New(inv, nodes, joins),
		connections: c, seeds: seed.New(inv, c.Region, c.SSH), watcher: watcher, copies: &placement.CopyQueues{Limit: c.CopiesPerStorage},
	}
}
