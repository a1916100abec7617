package node

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/client/ssh"
)

// Connections are the ways out that a Service uses.
type Connections struct {
	API    *proxmox.Client
	Region func(context.Context) (string, error)
	SSH    func() (*ssh.Client, error)
	// Cloned is told of each new VM before it boots. It may be nil.
	Cloned func(context.Context, Spec)
	// DefaultKubernetes tells that the provider gives every node a way to reach its cluster.
	DefaultKubernetes bool
	// CopiesPerStorage is how many disk copies may write to one storage at a time. Zero means the default.
	CopiesPerStorage int
}

// Service works on the nodes of one Proxmox cluster. One serves a whole plan or apply, which is
// what lets resources share listings and creates in flight see each other.
type Service struct {
	api         *proxmox.Client
	connections Connections

	listings    cache[struct{}, *proxmox.Listing]
	hostPower   cache[string, map[int]proxmox.Power]
	configs     cache[int, proxmox.Settings]
	templates   cache[string, []template]
	bridges     cache[string, map[string]proxmox.Bridge]
	resolvers   cache[string, proxmox.Resolver]
	mappings    cache[struct{}, map[string]proxmox.PCIMapping]
	snippetDirs cache[struct{}, map[string]string]
	pools       cache[string, bool]
	oldClones   cache[int, struct{}]
	nodeLists   cache[*kube.Client, []corev1.Node]
	copyQueues  cache[string, *copyQueue]
	agentTurns  cache[string, chan struct{}]

	datacenterFirewall cache[struct{}, bool]

	ledger  ledger
	planned planned
	lineups sync.Map // by cluster: *lineup
}

// NewService dials nothing.
func NewService(c Connections) *Service {
	return &Service{api: c.API, connections: c}
}

// listing returns the one that this run has, however old.
func (s *Service) listing(ctx context.Context) (*proxmox.Listing, error) {
	return s.listingSince(ctx, time.Time{})
}

func (s *Service) listingSince(ctx context.Context, moment time.Time) (*proxmox.Listing, error) {
	return s.listings.since(ctx, struct{}{}, moment, func() (*proxmox.Listing, error) { return s.api.Listing(ctx) })
}

// recentListing is as new as the listing's own figures can be.
func (s *Service) recentListing(ctx context.Context) (*proxmox.Listing, error) {
	return s.listingSince(ctx, time.Now().Add(-10*time.Second))
}

// config returns a VM's settings as first seen in this run. It serves to look at other VMs, and
// never as the ground for a write.
func (s *Service) config(ctx context.Context, guest proxmox.Guest) (proxmox.Settings, error) {
	return s.configs.get(ctx, guest.ID, func() (proxmox.Settings, error) {
		asked := time.Now()
		config, err := s.api.VMConfig(ctx, proxmox.VM{Host: guest.Host, ID: guest.ID})
		if !proxmox.IsNotOnHost(err) {
			return config.Next, err
		}
		// It is gone, or has migrated since the listing. A create that missed it then would make its twin.
		listing, listErr := s.listingSince(ctx, asked)
		if listErr != nil {
			return nil, listErr
		}
		if now, listed := listing.Guests[guest.ID]; listed && !now.Container && now.Host != guest.Host {
			config, err = s.api.VMConfig(ctx, proxmox.VM{Host: now.Host, ID: now.ID})
		}
		return config.Next, err
	})
}

// outOfSight tells that a listed VM has since moved, gone or lost its host.
func outOfSight(err error) bool {
	return proxmox.IsNotOnHost(err) || proxmox.IsHostDown(err) || proxmox.IsForbidden(err)
}
