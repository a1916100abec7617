package pvesim

import (
	"terraform-provider-pve/internal/pvesim/core/fault"
	"terraform-provider-pve/internal/pvesim/core/router"
	"terraform-provider-pve/internal/pvesim/world"
)

// What a caller of Start needs, under one import.
type (
	Options            = world.Options
	World              = world.World
	Host               = world.Host
	Bridge             = world.Bridge
	Storage            = world.Storage
	Volume             = world.Volume
	VM                 = world.VM
	Container          = world.Container
	Pool               = world.Pool
	User               = world.User
	Token              = world.Token
	ACLEntry           = world.ACLEntry
	PCIMapping         = world.PCIMapping
	Ceph               = world.Ceph
	GuestBehaviour     = world.GuestBehaviour
	BootstrapBehaviour = world.BootstrapBehaviour
	Interface          = world.Interface
	Fault              = fault.Fault
	Request            = router.Request
)

// DefaultHADelay is what a zero Options.HADelay means.
const DefaultHADelay = world.DefaultHADelay

// DefaultWorld is the cluster that the pvesim command serves.
func DefaultWorld(release, hosts, hostMemoryGiB int) World {
	return world.Default(release, hosts, hostMemoryGiB)
}
