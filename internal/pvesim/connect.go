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
	tasks, tickets := task.NewRunner(c), access.NewTickets(c)
	vms, storages := vm.NewRegistry(), storage.NewRegistry(c)
	networks, firewalls, haState := sdn.New(c), firewall.New(), ha.NewState(c)

	cephCluster := &ceph.Service{Cluster: c, Storages: storages}
	dc := &datacenter.Service{Cluster: c, VMs: vms}
	mappings := &mapping.Service{VMs: vms, PCI: slices.Clone(c.Options.World.PCIMappings)}
	nodes := &node.Service{SDN: networks, VMs: vms, Certificates: certificates}
	clusterResources := &resources.Service{Cluster: c, HA: haState, Nodes: nodes, SDN: networks, Storages: storages, VMs: vms}
	pools := &pool.Service{Cluster: c, Resources: clusterResources, Storages: storages, VMs: vms}

	vmVolumes := &volumes.Service{Storages: storages, VMs: vms}
	replications := replication.New(storages, vms, vmVolumes)
	vmPrivileges := &privileges.Service{SDN: networks, Storages: storages}
	cloudInit := &cloudinit.Service{Storages: storages, VMs: vms}
	booting := &boot.Service{Cluster: c, CloudInit: cloudInit, Mappings: mappings, SDN: networks, Storages: storages, VMs: vms}
	agents := &agent.Service{Boot: booting, VMs: vms}
	configs := &config.Service{
		CloudInit: cloudInit, Datacenter: dc, Privileges: vmPrivileges, Replication: replications, Storages: storages, VMs: vms, Volumes: vmVolumes,
	}
	vmDisks := &disks.Service{Config: configs, Storages: storages, VMs: vms, Volumes: vmVolumes}
	vmPower := &power.Service{Boot: booting, Config: configs, HA: haState, VMs: vms}
	migrations := &migrate.Service{Cluster: c, Boot: booting, HA: haState, Mappings: mappings, Replication: replications, Storages: storages, VMs: vms}
	snapshots := &snapshot.Service{Agent: agents, Boot: booting, Power: vmPower, Storages: storages, VMs: vms, Volumes: vmVolumes}
	clones := &clone.Service{Firewall: firewalls, Privileges: vmPrivileges, Storages: storages, VMs: vms}
	haManager := &ha.Manager{Cluster: c, HA: haState, Tasks: tasks, VMs: vms, Power: vmPower, Migrations: migrations}
	vmLifecycle := &lifecycle.Service{
		Datacenter: dc, Firewall: firewalls, HA: haState, HAManager: haManager, Power: vmPower, Privileges: vmPrivileges,
		Replication: replications, Storages: storages, VMs: vms, Volumes: vmVolumes,
	}

	if err := (seeder{c, tasks, storages, vms, booting}).seed(c.Options.World); err != nil {
		return nil, nil, err
	}
	access.Seed(c, c.Options.World)
	cephCluster.Seed(c.Options.World.Ceph)
	clusterResources.StartPublishing()

	controls := &control.Controls{
		Cluster: c, Boot: booting, Ceph: cephCluster, HA: haState, HAManager: haManager, Power: vmPower, Resources: clusterResources,
		SDN: networks, Tasks: tasks, Tickets: tickets, VMs: vms,
	}
	return &router.Router{
		Cluster: c, Tasks: tasks, Faults: &fault.List{}, Authenticate: tickets.Authenticate, Control: controls.Serve,
		Routes: slices.Concat(
			dc.Routes(), clusterResources.Routes(), mappings.Routes(), nodes.Routes(),
			vmLifecycle.Routes(), clones.Routes(), configs.Routes(), cloudInit.Routes(), vmDisks.Routes(),
			snapshots.Routes(), vmPower.Routes(), agents.Routes(), migrations.Routes(),
			haManager.Routes(), replications.Routes(), storages.Routes(), cephCluster.Routes(),
			firewalls.Routes(), networks.Routes(), pools.Routes(), access.Routes(tickets),
		),
		PathParams:  pathParams,
		NewIn9:      func(path string) bool { return ha.NewIn9(path) || sdn.NewIn9(path) },
		Unpublished: sdn.IsFilterPath,
	}, controls, nil
}

var pathParams = param.Set{
	"node": param.Node, "vmid": param.VMID, "storage": param.StorageID, "poolid": param.PoolID,
	"userid": param.UserID, "tokenid": param.Match(param.Realm), "roleid": param.RoleID, "groupid": param.GroupID,
	"sid": param.HAResourceOrVMID, "group": param.ConfigID, "rule": param.ConfigID,
	"snapname": qemuconf.SnapshotName, "pos": param.Int.Min(0), "cidr": firewall.IPSetAddress,
}
