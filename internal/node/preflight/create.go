package preflight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/permission"
)

// CheckNew checks at plan that a node could be created. It promises no host: apply is another
// process, which visits the nodes in another order.
func (c *Checker) CheckNew(ctx context.Context, desired spec.Node, unknown spec.Unknown) error {
	c.inventory.Plan.ExpectVM(desired.ID)
	unknown = withPlannedTemplate(c.inventory, desired, unknown)
	controlPlanes := c.countControlPlanes(desired)
	if unknown["hosts"] {
		return nil
	}
	candidates, err := schedule.Filter(ctx, c.inventory, desired, unknown)
	if errors.Is(err, inventory.ErrUnreachable) {
		return warnInstead(ctx, err)
	} else if err != nil {
		return err
	}
	// Any other VM with the id may be the one that this node replaces.
	if guest := candidates.Listing.Guests[desired.ID]; guest.Template || guest.Container {
		return problem.At("vm_id", fmt.Sprintf("The id %d is taken", desired.ID), "The template or container %s has it. Set another vm_id, or remove it.", guest.Name)
	}
	if err := errors.Join(c.checkNetworks(ctx, desired, candidates, unknown), c.checkNewPolicies(ctx, desired, candidates, unknown), checkNewHardware(ctx, candidates, desired)); err != nil {
		return err
	}
	eligible := candidates.Eligible()
	if len(eligible) > 0 {
		warnOfTemplate(ctx, eligible[0], desired, unknown)
		if desired.Role == mark.ControlPlane && controlPlanes > len(eligible) && len(desired.Hosts) != 1 {
			problem.Warn(ctx, problem.At("hosts", "Control planes of "+desired.Cluster+" will share a host",
				"%s can run only on %s, and the cluster has more control planes than that. Losing one host may cost etcd its quorum.\n\n%s",
				desired.Name, schedule.HostNames(eligible), candidates.Obstacles()))
		}
		if eligible[0].SeedStorage.Shared {
			problem.Warn(ctx, problem.At("cloud_init.storage", "Cloud-init data passes through the shared storage "+eligible[0].SeedStorage.Name,
				"Others who may use that storage can read a node's secrets while they are there. A host-local storage is safer."))
		}
	}
	if unknown["memory_overcommit_percent"] {
		return nil
	}
	// Only a node too large for an empty host is an error: this plan may free memory, or a host return.
	if _, _, err := candidates.Choose(nil, desired); err != nil && len(eligible) > 0 {
		return err
	}
	others := slices.DeleteFunc(inventory.ListedGuests(candidates.Listing), func(g inventory.Guest) bool { return candidates.Listing.Guests[g.ID].Name == desired.Name })
	_, _, err = candidates.Choose(others, desired)
	return warnInstead(ctx, err)
}

// warnInstead turns a problem into a warning. It is for trouble in Proxmox, which must not block a plan.
func warnInstead(ctx context.Context, err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		problem.Warn(ctx, p)
		return nil
	}
	return err
}

func warnOfTemplate(ctx context.Context, candidate *schedule.Candidate, desired spec.Node, unknown spec.Unknown) {
	have, id := candidate.Template.Settings, candidate.Template.ID
	warn := func(summary, format string, args ...any) {
		problem.Warn(ctx, problem.At("template", fmt.Sprintf("Template %d %s", id, summary), format, args...))
	}
	if controller := have["scsihw"]; controller != "" && !strings.HasPrefix(controller, "virtio-scsi") {
		warn("has no VirtIO SCSI controller", "The Proxmox CSI driver cannot attach volumes to %s. Run: qm set %d --scsihw virtio-scsi-single", controller, id)
	}
	c, _ := desired.CloudInit.AssumingUnknownData(unknown)
	if have["cicustom"] != "" && c.DeliveredBy() == spec.ByDisk {
		warn("has snippets that the nodes will not get", "Their own cloud-init data replaces %s. Put what they need of it in user_data.", have["cicustom"])
	}
	if custom := have.Properties("cicustom"); c.DeliveredBy() != spec.ByDisk && custom.Get("meta")+custom.Get("network") != "" {
		warn("has a meta or network snippet that is dropped", "It would give every node one instance id, name or address. Set networks and dns, or pass its content as network_data.")
	}
	if have.Properties("cicustom").Get("user") != "" && c.DeliveredBy() == spec.ByProxmox && (c.Username != "" || len(c.SSHKeys) > 0) {
		warn("has a user snippet that is dropped", "It would displace username and ssh_keys. Pass its content as user_data to keep both.")
	}
}

// countControlPlanes notes a node, and returns how many control planes its cluster has so far.
func (c *Checker) countControlPlanes(desired spec.Node) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.controlPlanes[desired.Cluster] == nil {
		c.controlPlanes[desired.Cluster] = map[string]bool{}
	}
	if desired.Role == mark.ControlPlane && desired.Name != "" {
		c.controlPlanes[desired.Cluster][desired.Name] = true
	}
	return len(c.controlPlanes[desired.Cluster])
}

// CheckStorageContent reports only storages that lack a content type. It is for a node that lacks privileges, so
// that one plan shows all the commands to run. Any other error may just follow from the missing privileges.
func (c *Checker) CheckStorageContent(ctx context.Context, desired spec.Node, unknown spec.Unknown) error {
	quiet, _ := problem.Collect(ctx)
	_, err := schedule.Filter(quiet, c.inventory, desired, withPlannedTemplate(c.inventory, desired, unknown))
	return permission.OnlyMissingContent(err)
}

// withPlannedTemplate puts off the checks that need a template which is not built yet.
func withPlannedTemplate(inv *inventory.Inventory, desired spec.Node, unknown spec.Unknown) spec.Unknown {
	if !inv.Templates.IsPlanned(desired.Template) {
		return unknown
	}
	more := spec.Unknown{}
	maps.Copy(more, unknown)
	more["template"] = true
	return more
}
