package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// CheckNew checks at plan that a node could be created. It promises no host: apply is another
// process, which visits the nodes in another order.
func (s *Service) CheckNew(ctx context.Context, spec Spec, unknown Unknown) error {
	s.planned.newIDs.Store(spec.ID, true)
	unknown = s.withPlannedTemplate(spec, unknown)
	controlPlanes := s.planned.add(spec)
	if unknown["hosts"] {
		return nil
	}
	v, err := s.survey(ctx, spec, unknown)
	if errors.Is(err, ErrOutOfReach) {
		return warnInstead(ctx, err)
	} else if err != nil {
		return err
	}
	// Any other VM with the id may be the one that this node replaces.
	if guest := v.listing.Guests[spec.ID]; guest.Template || guest.Container {
		return problem.At("vm_id", fmt.Sprintf("The id %d is taken", spec.ID), "The template or container %s has it. Set another vm_id, or remove it.", guest.Name)
	}
	open := v.open()
	if len(open) > 0 {
		open[0].warnOfTemplate(ctx, spec)
		if spec.Role == ControlPlane && controlPlanes > len(open) && len(spec.Hosts) != 1 {
			problem.Warn(ctx, problem.At("hosts", "Control planes of "+spec.Cluster+" will share a host",
				"%s can run only on %s, and the cluster has more control planes than that. Losing one host may cost etcd its quorum.", spec.Name, hostNames(open)))
		}
		if open[0].media.Shared {
			problem.Warn(ctx, problem.At("cloud_init.storage", "Cloud-init data passes through the shared storage "+open[0].media.Name,
				"Others who may use that storage can read a node's secrets while they are there. A host-local storage is safer."))
		}
	}
	if unknown["memory_overcommit_percent"] {
		return nil
	}
	// Only a node too large for an empty host is an error: this plan may free memory, or a host return.
	if _, _, err := v.place(nil, spec); err != nil && len(open) > 0 {
		return err
	}
	others := slices.DeleteFunc(listedResidents(v.listing), func(r resident) bool { return v.listing.Guests[r.id].Name == spec.Name })
	_, _, err = v.place(others, spec)
	return warnInstead(ctx, err)
}

// warnInstead reports trouble in the world, which must not block a plan.
func warnInstead(ctx context.Context, err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		problem.Warn(ctx, p)
		return nil
	}
	return err
}

func (here *site) warnOfTemplate(ctx context.Context, spec Spec) {
	have, id := here.template.settings, here.template.ID
	warn := func(summary, format string, args ...any) {
		problem.Warn(ctx, problem.At("template", fmt.Sprintf("Template %d %s", id, summary), format, args...))
	}
	if controller := have["scsihw"]; controller != "" && !strings.HasPrefix(controller, "virtio-scsi") {
		warn("has no VirtIO SCSI controller", "The Proxmox CSI driver cannot attach volumes to %s. Run: qm set %d --scsihw virtio-scsi-single", controller, id)
	}
	if hotplug := have["hotplug"]; hotplug != "" && hotplug != "1" && !strings.Contains(hotplug, "disk") {
		warn("has disk hotplug off", "The Proxmox CSI driver cannot attach volumes to a running node. Run: qm set %d --hotplug disk,network,usb", id)
	}
	c := spec.CloudInit
	if have["cicustom"] != "" && c.delivery() == ByDisk {
		warn("has snippets that the nodes will not get", "The disk delivery replaces %s. Pass its content as user_data or vendor_data.", have["cicustom"])
	}
	if have.Properties("cicustom").Get("user") != "" && c.delivery() == ByProxmox && (c.Username != "" || len(c.SSHKeys) > 0) {
		warn("has a user snippet that is dropped", "It would displace username and ssh_keys. Pass its content as user_data to keep both.")
	}
}

// planned is what the resources of this plan have declared so far.
type planned struct {
	mu            sync.Mutex
	pools         map[string]bool
	controlPlanes map[string]map[string]bool
	whole         wholeChange
	newIDs        sync.Map
	templates     sync.Map
	vnets         sync.Map
}

// ExpectPool notes a pool that this plan creates, so that nodes may name it.
func (s *Service) ExpectPool(name string) {
	p := &s.planned
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pools == nil {
		p.pools = map[string]bool{}
	}
	p.pools[name] = true
}

// WillCreate tells whether a node that has been planned so far is to be created with this id.
func (s *Service) WillCreate(id int) bool {
	_, planned := s.planned.newIDs.Load(id)
	return planned
}

func (p *planned) hasPool(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pools[name]
}

// add returns how many control planes the node's cluster has so far.
func (p *planned) add(spec Spec) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.controlPlanes == nil {
		p.controlPlanes = map[string]map[string]bool{}
	}
	if p.controlPlanes[spec.Cluster] == nil {
		p.controlPlanes[spec.Cluster] = map[string]bool{}
	}
	if spec.Role == ControlPlane && spec.Name != "" {
		p.controlPlanes[spec.Cluster][spec.Name] = true
	}
	return len(p.controlPlanes[spec.Cluster])
}

// hostSurvey is a survey of the one host that a node is on.
func hostSurvey(listing *proxmox.Listing, name string) *survey {
	v := &survey{listing: listing}
	if host, _ := listing.Host(name); host.Online {
		v.sites = []site{{host: host, devices: map[string]int{}}}
	}
	return v
}
