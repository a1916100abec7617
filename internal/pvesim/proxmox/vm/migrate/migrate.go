// Package migrate migrates VMs, and tells what would stand in the way.
package migrate

import (
	"cmp"
	"path/filepath"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/ha"
	"terraform-provider-pve/internal/pvesim/proxmox/node"
	"terraform-provider-pve/internal/pvesim/proxmox/replication"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

type Service struct {
	Cluster     *cluster.Cluster
	Boot        *boot.Service
	HA          *ha.State
	Replication *replication.Service
	Storages    *storage.Registry
	VMs         *vm.Registry
}

func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.On("GET "+api.VMPath+"/migrate", param.Set{"target": param.Node}, api.OnVM("VM.Migrate"), s.VMs.Handler(s.readMigration)),
		api.On("POST "+api.VMPath+"/migrate", param.Set{
			"target": param.Node.Required(), "online": param.Bool, "force": param.Bool, "with-local-disks": param.Bool,
			"targetstorage": param.String.List(), "bwlimit": param.Int.Min(0), "with-conntrack-state": param.Bool.Since(9),
			"migration_type": param.Enum("secure", "insecure"), "migration_network": param.String,
		}, api.OnVM("VM.Migrate"), s.migrateVM),
	}
}

type migration struct {
	*Service
	target         *cluster.Host
	storages       map[string]string // targets by source; "" is the default
	withLocalDisks bool
}

// transfer is a local volume on its way to the target.
type transfer struct {
	drive qemuconf.Drive
	from  storage.Volume
	to    *storage.Storage
}

func (s *Service) migrateVM(c *api.Call) (any, error) {
	target, err := c.FindHost(c.Text("target"))
	if target == c.Host {
		return nil, reply.BadParam("target", "target is local node.")
	}
	v, missing := s.VMs.Load(c.Job, c.VMID())
	if err = reply.FirstError(err, c.RootOnlyParams("force", "migration_type", "migration_network"), missing); err != nil {
		return nil, err
	}
	if err := v.CheckLock(false); err != nil {
		return nil, err
	}
	if v.Process != nil && !c.Flag("online") {
		return nil, reply.Fail("can't migrate running VM without --online")
	}
	if v.Process != nil && !c.Flag("force") && len(s.Replication.JobsOf(v.ID)) > 0 && !s.Replication.ReplicatesTo(v.ID, target.Name) {
		return nil, reply.Fail("Cannot live-migrate replicated VM to node '%s' - not a replication target. Use 'force' to override.", target.Name)
	}
	m := &migration{Service: s, target: target, storages: map[string]string{}, withLocalDisks: c.Flag("with-local-disks")}
	if err := m.mapStorages(c, v); err != nil {
		return nil, err
	}
	if s.HA.Manages(v.SID()) {
		return s.HA.RequestMigration(c, v.SID(), target.Name)
	}
	return c.ForkVMTask("qmigrate", s.VMs.LockedTask(v.ID, m.run))
}

// TaskForHA is the body of a migration task that HA starts. It takes local disks along.
func (s *Service) TaskForHA(vmid int, target *cluster.Host) func(*task.Job) error {
	m := &migration{Service: s, target: target, withLocalDisks: true}
	return s.VMs.LockedTask(vmid, m.run)
}

func (m *migration) mapStorages(c *api.Call, v *vm.VM) error {
	for _, entry := range c.List("targetstorage") {
		if entry == "1" {
			continue
		}
		from, to, paired := strings.Cut(entry, ":")
		if !paired {
			from, to = "", entry
		}
		st, err := m.Storages.FindEnabled(to, m.target)
		if err = reply.FirstError(c.Require(acl.VMPath(v.ID), "VM.Config.Disk"), err, c.Require("/storage/"+to, "Datastore.AllocateSpace")); err != nil {
			return err
		}
		if !st.Holds("images") {
			return reply.Fail("storage '%s' does not support vm images", to)
		}
		m.storages[from] = to
	}
	for _, d := range v.Config.Volumes() {
		id, _, _ := strings.Cut(d.File(), ":")
		if _, err := m.Storages.FindEnabled(id, m.target); err != nil && len(m.storages) == 0 {
			return err
		}
	}
	return nil
}

// run reports most refusals only in the log; the exit status is just "migration aborted".
func (m *migration) run(j *task.Job, v *vm.VM) error {
	if err := reply.FirstError(v.CheckLock(false), m.checkDevices(j, v)); err != nil {
		return err
	}
	if m.target.Down {
		return reply.Fail("Can't connect to destination address using public key")
	}
	j.Log("starting migration of VM %d to node '%s' (%s)", v.ID, m.target.Name, m.target.Address)
	transfers, err := m.scan(j, v)
	if err == nil && v.Process != nil {
		err = m.Boot.CheckBridgesExist(j, v, m.target)
	}
	if err == nil {
		v.Config["lock"] = "migrate"
		if err = j.Work(); j.Killed() {
			return err
		}
		delete(v.Config, "lock")
	}
	if err != nil {
		j.Log("ERROR: migration aborted (duration 00:00:01): %v", err)
		return reply.Fail("migration aborted")
	}
	for _, t := range transfers {
		m.move(v, t)
	}
	m.Replication.Reverse(v.ID, v.Host.Name, m.target.Name)
	if v.Host = m.target; v.Process != nil {
		v.Process.PID, v.Process.Guest.Host = j.NextPID(), m.target.Name
	}
	j.Log("migration finished successfully (duration 00:00:01)")
	return nil
}

func (m *migration) checkDevices(j *task.Job, v *vm.VM) error {
	if devices := v.Config.LocalDevices(); len(devices) > 0 {
		return reply.Fail("can't migrate VM which uses local devices: %s", strings.Join(devices, ", "))
	}
	if missing := node.MissingMappings(j.Options.World, v.Config, m.target); len(missing) > 0 {
		return reply.Fail("can't migrate to '%s': missing mapped devices %s", m.target.Name, strings.Join(missing, ", "))
	}
	if mapped := v.Config.MappedKeys(); len(mapped) > 0 && v.Process != nil {
		return reply.Fail("can't live migrate running VM which uses following mapped devices: %s", strings.Join(mapped, ", "))
	}
	return nil
}

func (m *migration) scan(j *task.Job, v *vm.VM) (transfers []transfer, err error) {
	const problem = "Problem found while scanning volumes - "
	for _, d := range v.Config.Volumes() {
		ref, _, err := m.Storages.Open(j, d.File())
		if ref.Storage != nil && ref.Shared() {
			if err := ref.CheckEnabled(m.target); err != nil {
				return nil, err
			}
			continue
		}
		if err = reply.FirstError(err, m.checkLocal(v, d, ref)); err != nil {
			j.Log("can't migrate local disk '%s': %v", d.File(), err)
			return nil, reply.Fail(problem + "can't migrate VM - check log")
		}
		if ref.Base != "" && v.Process == nil {
			return nil, reply.Fail(problem+"can't migrate '%s' as it's a clone of '%s'", d.File(), filepath.Base(ref.Base))
		}
		to, err := m.Storages.FindEnabled(cmp.Or(m.storages[ref.ID], m.storages[""], ref.ID), m.target)
		if err != nil {
			return nil, err
		}
		needsConversion := (ref.Kind == "zfspool") != (to.Kind == "zfspool") || to.Format(ref.Format) != ref.Format ||
			ref.Format == "qcow2" && (ref.HasVolumeChain() || to.HasVolumeChain())
		// Only a running VM's disks are mirrored. The rest are streamed as they are, with no conversion.
		if v.Process == nil && needsConversion {
			return nil, reply.Fail("storage migration for '%s' to storage '%s' failed - cannot migrate from storage type '%s' to '%s'",
				d.File(), to.ID, ref.Kind, to.Kind)
		}
		j.Log("found local disk '%s'", d.File())
		transfers = append(transfers, transfer{d, ref, to})
	}
	return transfers, nil
}

func (m *migration) checkLocal(v *vm.VM, d qemuconf.Drive, ref storage.Volume) error {
	isAttachedDisk := !d.IsCloudInit() && d.Key != "tpmstate0" && qemuconf.Family(d.Key) != "unused"
	switch {
	case ref.Storage == nil:
		return nil
	case d.IsCD():
		return reply.Fail("local cdrom image")
	case ref.Owner != v.ID:
		return reply.Fail("owned by other VM (owner = VM %d)", ref.Owner)
	case ref.HasLinkedClones(v.Host):
		return reply.Fail("referenced by linked clone(s)")
	case v.Process != nil && !m.withLocalDisks && isAttachedDisk:
		return reply.Fail("can't live migrate attached local disks without with-local-disks option")
	}
	return nil
}

// move keeps a volume's name unless the target has one like it.
func (m *migration) move(v *vm.VM, t transfer) {
	img, format := t.from.Image(v.Host), t.to.Format(t.from.Format)
	if img == nil {
		return
	}
	ref := t.to.ImageRef(v.ID, strings.TrimSuffix(t.from.FileName(), "."+t.from.Format), format)
	if m.Replication.ReplicatesTo(v.ID, m.target.Name) && t.from.Storage == t.to && !t.drive.IsCloudInit() {
		t.from.Replicate(v.Host, m.target)
		return
	}
	if ref.Image(m.target) != nil && !t.drive.IsCloudInit() {
		ref = t.to.NextDisk(m.target, v.ID, format)
	}
	t.from.Move(v.Host, ref, m.target)
	img.Base = ""
	if v.Config[t.drive.Key] = t.drive.WithVolume(ref.VolID(), img.Size).String(); qemuconf.Family(t.drive.Key) == "unused" {
		v.Config[t.drive.Key] = ref.VolID()
	}
}

// readMigration tells what would stand in a migration's way. It answers for every host, whatever the target.
func (s *Service) readMigration(c *api.Call, v *vm.VM) (any, error) {
	if err := v.CheckLock(false); err != nil {
		return nil, err
	}
	allowed, obstacles := []string{}, reply.Object{}
	for _, h := range c.Hosts {
		if h == v.Host {
			continue
		}
		found := s.migrationObstacles(c.Job, v, h)
		if obstacles[h.Name] = found; len(found) == 0 {
			allowed = append(allowed, h.Name)
		}
	}
	mapped := reply.Object{}
	for _, key := range v.Config.MappedKeys() {
		_, id := v.Config.Mapping(key)
		mapped[key] = reply.Object{"name": id}
	}
	o := reply.Object{
		"running": reply.Bit(v.Process != nil), "allowed_nodes": allowed, "not_allowed_nodes": obstacles, "local_disks": s.localDisks(v),
		"local_resources": v.Config.LocalDevices(), "mapped-resources": append([]string{}, param.SortedKeys(mapped)...), "mapped-resource-info": mapped,
	}
	if c.Release >= 9 {
		if o["has-dbus-vmstate"] = 1; s.HA.Manages(v.SID()) {
			o["dependent-ha-resources"] = append([]string{}, s.HA.ComigratedWith(v.SID())...)
		}
	}
	return o, nil
}

func (s *Service) migrationObstacles(j *task.Job, v *vm.VM, target *cluster.Host) reply.Object {
	var storages []string
	for _, d := range v.Config.Drives() {
		if ref, err := s.Storages.ParseVolume(d.File()); err == nil && ref.CheckEnabled(target) != nil {
			storages = append(storages, ref.ID)
		}
	}
	o := reply.Object{}
	reply.SetList(o, "unavailable_storages", param.SortedSet(storages))
	reply.SetList(o, "unavailable-resources", node.MissingMappings(j.Options.World, v.Config, target))
	if s.Cluster.Release >= 9 && s.HA.Manages(v.SID()) {
		reply.SetList(o, "blocking-ha-resources", s.HA.DescribeBlockers(v.SID(), target.Name))
	}
	return o
}

func (s *Service) localDisks(v *vm.VM) []reply.Object {
	list := []reply.Object{}
	for _, d := range v.Config.Volumes() {
		if ref, err := s.Storages.ParseVolume(d.File()); err != nil || ref.Shared() || d.Values["shared"] == "1" {
			continue
		}
		unused := qemuconf.Family(d.Key) == "unused"
		o := reply.Object{
			"volid": d.File(), "cdrom": reply.Bit(!d.IsDisk()), "replicate": reply.Bit(d.Values["replicate"] != "0"), "shared": 0,
			"is_unused": reply.Bit(unused), "is_attached": reply.Bit(!unused), "is_vmstate": 0, "is_tpmstate": reply.Bit(d.Key == "tpmstate0"),
		}
		if !unused {
			o["drivename"] = d.Key
		}
		if d.Size() > 0 {
			o["size"] = d.Size()
		}
		if s.Cluster.Release >= 9 {
			o["is_cloudinit"] = reply.Bit(d.IsCloudInit())
		}
		snapshots := reply.Object{}
		for name, snap := range v.Snapshots {
			if snap.Attaches(d.File()) {
				snapshots[name], o["referenced_in_snapshot"] = 1, snapshots
			}
		}
		list = append(list, o)
	}
	return list
}
