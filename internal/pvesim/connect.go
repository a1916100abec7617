package pvesim

import (
	"slices"

	"terraform-provider-pve/internal/pvesim/control"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/fault"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/router"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/core/wire"
	"terraform-provider-pve/internal/pvesim/proxmox/access"
	"terraform-provider-pve/internal/pvesim/proxmox/ceph"
	"terraform-provider-pve/internal/pvesim/proxmox/datacenter"
	"terraform-provider-pve/internal/pvesim/proxmox/firewall"
	"terraform-provider-pve/internal/pvesim/proxmox/ha"
	"terraform-provider-pve/internal/pvesim/proxmox/mapping"
	"terraform-provider-pve/internal/pvesim/proxmox/node"
	"terraform-provider-pve/internal/pvesim/proxmox/pool"
	"terraform-provider-pve/internal/pvesim/proxmox/replication"
	"terraform-provider-pve/internal/pvesim/proxmox/resources"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/agent"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/clone"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/cloudinit"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/config"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/disks"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/lifecycle"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/migrate"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/power"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/privileges"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/snapshot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/volumes"
)

// connect makes each subject from the subjects that it needs, and fills them from the cluster's world.
func connect(c *cluster.Cluster, certificates wire.Certificates) (*router.Router, *control.Controls, error) {
	tasks, logins := task.NewRunner(c), access.NewTickets(c)
	vms, storages := vm.NewRegistry(), storage.NewRegistry(c)
	networks, firewalls, haStatus := sdn.New(c), firewall.New(), ha.NewState(c)

	cephs := &ceph.Service{Cluster: c, Storages: storages}
	options := &datacenter.Service{Cluster: c, VMs: vms}
	mappings := &mapping.Service{VMs: vms, PCI: slices.Clone(c.Options.World.PCIMappings)}
	nodes := &node.Service{SDN: networks, VMs: vms, Certificates: certificates}
	listing := &resources.Service{Cluster: c, HA: haStatus, Nodes: nodes, SDN: networks, Storages: storages, VMs: vms}
	pools := &pool.Service{Cluster: c, Resources: listing, Storages: storages, VMs: vms}

	owned := &volumes.Service{Storages: storages, VMs: vms}
	replicas := replication.New(storages, vms, owned)
	rights := &privileges.Service{SDN: networks, Storages: storages}
	cloudInit := &cloudinit.Service{Storages: storages, VMs: vms}
	boots := &boot.Service{Cluster: c, CloudInit: cloudInit, Mappings: mappings, SDN: networks, Storages: storages, VMs: vms}
	agents := &agent.Service{Boot: boots, VMs: vms}
	configs := &config.Service{
		CloudInit: cloudInit, Datacenter: options, Privileges: rights, Replication: replicas, Storages: storages, VMs: vms, Volumes: owned,
	}
	diskMoves := &disks.Service{Config: configs, Storages: storages, VMs: vms, Volumes: owned}
	powers := &power.Service{Boot: boots, Config: configs, HA: haStatus, VMs: vms}
	migrations := &migrate.Service{Cluster: c, Boot: boots, HA: haStatus, Mappings: mappings, Replication: replicas, Storages: storages, VMs: vms}
	snapshots := &snapshot.Service{Agent: agents, Boot: boots, Power: powers, Storages: storages, VMs: vms, Volumes: owned}
	clones := &clone.Service{Firewall: firewalls, Privileges: rights, Storages: storages, VMs: vms}
	manager := &ha.Manager{Cluster: c, HA: haStatus, Tasks: tasks, VMs: vms, Power: powers, Migrations: migrations}
	lifecycles := &lifecycle.Service{
		Datacenter: options, Firewall: firewalls, HA: haStatus, HAManager: manager, Power: powers, Privileges: rights,
		Replication: replicas, Storages: storages, VMs: vms, Volumes: owned,
	}

	if err := (seeder{c, tasks, storages, vms, boots}).seed(c.Options.World); err != nil {
		return nil, nil, err
	}
	access.Seed(c, c.Options.World)
	cephs.Seed(c.Options.World.Ceph)
	listing.StartPublishing()

	panel := &control.Controls{
		Cluster: c, Boot: boots, Ceph: cephs, HA: haStatus, HAManager: manager, Power: powers, Resources: listing,
		SDN: networks, Tasks: tasks, Tickets: logins, VMs: vms,
	}
	return &router.Router{
		Cluster: c, Tasks: tasks, Faults: &fault.List{}, Authenticate: logins.Authenticate, Control: panel.Serve,
		Routes: slices.Concat(
			options.Routes(), listing.Routes(), mappings.Routes(), nodes.Routes(),
			lifecycles.Routes(), clones.Routes(), configs.Routes(), cloudInit.Routes(), diskMoves.Routes(),
			snapshots.Routes(), powers.Routes(), agents.Routes(), migrations.Routes(),
			manager.Routes(), replicas.Routes(), storages.Routes(), cephs.Routes(),
			firewalls.Routes(), networks.Routes(), pools.Routes(), access.Routes(logins),
		),
		PathParams:  pathParams,
		NewIn9:      func(path string) bool { return ha.NewIn9(path) || sdn.NewIn9(path) },
		Unpublished: sdn.IsFilterPath,
	}, panel, nil
}

var pathParams = param.Set{
	"node": param.Node, "vmid": param.VMID, "storage": param.StorageID, "poolid": param.PoolID,
	"userid": param.UserID, "tokenid": param.Match(param.Realm), "roleid": param.RoleID, "groupid": param.GroupID,
	"sid": param.HAResourceOrVMID, "group": param.ConfigID, "rule": param.ConfigID,
	"snapname": qemuconf.SnapshotName, "pos": param.Int.Min(0), "cidr": firewall.IPSetAddress,
}
