package pvesim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"terraform-provider-pve/internal/pvesim/control"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/router"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/core/wire"
	"terraform-provider-pve/internal/pvesim/proxmox/access"
	"terraform-provider-pve/internal/pvesim/proxmox/ceph"
	"terraform-provider-pve/internal/pvesim/proxmox/datacenter"
	"terraform-provider-pve/internal/pvesim/proxmox/firewall"
	"terraform-provider-pve/internal/pvesim/proxmox/ha"
	"terraform-provider-pve/internal/pvesim/proxmox/node"
	"terraform-provider-pve/internal/pvesim/proxmox/replication"
	"terraform-provider-pve/internal/pvesim/proxmox/resources"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/config"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/lifecycle"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/migrate"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/power"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/snapshot"
	"terraform-provider-pve/internal/pvesim/world"
)

// connect makes each subject from the subjects that it needs, and fills them from the cluster's world.
func connect(c *cluster.Cluster, certificates wire.Certificates) (*router.Router, *control.Controls, error) {
	tasks, tickets := task.NewRunner(c), access.NewTickets(c)
	storages := &storage.Registry{Cluster: c, ByID: map[string]*storage.Storage{}}
	vms := &vm.Registry{Storages: storages, ByID: map[int]*vm.VM{}}
	networks, haState := sdn.New(c), ha.NewState(c)
	firewalls := firewall.New(networks.IPSets)

	cephCluster := &ceph.Service{Cluster: c, Storages: storages}
	dc := &datacenter.Service{Cluster: c, VMs: vms}
	nodes := &node.Service{SDN: networks, VMs: vms, Certificates: certificates, PCI: slices.Clone(c.Options.World.PCIMappings)}
	clusterResources := &resources.Service{Cluster: c, HA: haState, Nodes: nodes, SDN: networks, Storages: storages, VMs: vms}
	replications := replication.New(storages, vms)
	booting := &boot.Service{Cluster: c, Nodes: nodes, SDN: networks, Storages: storages, VMs: vms}
	configs := &config.Service{Boot: booting, Datacenter: dc, Replication: replications, SDN: networks, Storages: storages, VMs: vms}
	vmPower := &power.Service{Boot: booting, Config: configs, HA: haState, VMs: vms}
	migrations := &migrate.Service{Cluster: c, Boot: booting, HA: haState, Replication: replications, Storages: storages, VMs: vms}
	snapshots := &snapshot.Service{Boot: booting, Power: vmPower, Storages: storages, VMs: vms}
	haManager := &ha.Manager{Cluster: c, HA: haState, Tasks: tasks, VMs: vms, Power: vmPower, Migrations: migrations}
	vmLifecycle := &lifecycle.Service{
		Datacenter: dc, Firewall: firewalls, HA: haState, HAManager: haManager, Power: vmPower, Config: configs,
		Replication: replications, Storages: storages, VMs: vms,
	}
	controls := &control.Controls{
		Cluster: c, Boot: booting, Ceph: cephCluster, HA: haState, HAManager: haManager, Power: vmPower, Resources: clusterResources,
		SDN: networks, Tasks: tasks, Tickets: tickets, VMs: vms,
	}

	if err := (seeder{controls}).seed(c.Options.World); err != nil {
		return nil, nil, err
	}
	access.Seed(c, c.Options.World)
	cephCluster.Seed(c.Options.World.Ceph)
	clusterResources.StartPublishing()

	return &router.Router{
		Cluster: c, Tasks: tasks, Faults: &task.Faults{}, Authenticate: tickets.Authenticate, Control: controls.Serve,
		Routes: slices.Concat(
			dc.Routes(), clusterResources.Routes(), nodes.Routes(),
			vmLifecycle.Routes(), configs.Routes(), booting.Routes(), snapshots.Routes(), vmPower.Routes(), migrations.Routes(),
			haManager.Routes(), replications.Routes(), storages.Routes(), cephCluster.Routes(),
			firewalls.Routes(), networks.Routes(), access.Routes(tickets),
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

type seeder struct{ *control.Controls }

func (s seeder) seed(w world.World) error {
	for _, st := range w.Storages {
		if err := s.VMs.Storages.Seed(st); err != nil {
			return fmt.Errorf("storage %s: %w", st.ID, err)
		}
	}
	for _, v := range w.VMs {
		if err := s.seedVM(v); err != nil {
			return fmt.Errorf("VM %d: %w", v.ID, err)
		}
	}
	for _, ct := range w.Containers {
		v, err := s.addGuest(ct.ID, ct.Host, qemuconf.Config{"name": ct.Name, "memory": strconv.Itoa(cmp.Or(ct.MemoryMiB, 512))})
		if err != nil {
			return fmt.Errorf("container %d: %w", ct.ID, err)
		}
		if v.Container = true; ct.Running {
			v.Process = &vm.Process{Started: time.Now()}
		}
	}
	return nil
}

func (s seeder) addGuest(id int, hostName string, c qemuconf.Config) (*vm.VM, error) {
	h := s.Cluster.HostNamed(hostName)
	if h == nil {
		return nil, fmt.Errorf("no host is named %q", hostName)
	}
	if s.VMs.ByID[id] != nil {
		return nil, errors.New("the id is used twice")
	}
	return s.VMs.Add(id, h, c), nil
}

func (s seeder) seedVM(w world.VM) error {
	c := qemuconf.Config{}
	maps.Copy(c, w.Config)
	v, err := s.addGuest(w.ID, w.Host, c)
	if err != nil {
		return err
	}
	for _, d := range c.Volumes() {
		ref, err := s.VMs.Storages.ParseVolume(d.File())
		if err != nil {
			return err
		}
		if ref.Image(v.Host) == nil {
			if err := ref.Seed(v.Host, cmp.Or(d.Size(), qemuconf.CloudInitSize), nil); err != nil {
				return err
			}
		}
	}
	if !w.Running {
		return nil
	}
	return s.Boot.PowerOn(s.Tasks.SystemJob(v.Host), v)
}
