package pvesim

import (
	"cmp"
	"path/filepath"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

func migrateRoutes() []route {
	return []route{{"GET " + vmPath + "/migrate", param.Set{"target": param.Node}, onVM("VM.Migrate"), vmHandler(readMigration)}, {"POST " + vmPath + "/migrate", param.Set{
		"target": param.Node.Required(), "online": param.Bool, "force": param.Bool, "with-local-disks": param.Bool,
		"targetstorage": param.String.List(), "bwlimit": param.Int.Min(0), "with-conntrack-state": param.Bool.Since(9),
		"migration_type": param.Enum("secure", "insecure"), "migration_network": param.String,
	}, onVM("VM.Migrate"), migrateVM}}
}

type migration struct {
	target         *host
	storages       map[string]string // targets by source; "" is the default
	withLocalDisks bool
}

// transfer is a local volume on its way to the target.
type transfer struct {
	drive drive
	from  volumeRef
	to    *storage
}

func migrateVM(c *call) (any, error) {
	target, err := c.findHost(c.text("target"))
	if target == c.host {
		return nil, badParam("target", "target is local node.")
	}
	v, missing := c.loadVM(c.vmid())
	if err = firstError(err, c.rootOnly("force", "migration_type", "migration_network"), missing); err != nil {
		return nil, err
	}
	if err := v.checkLock(false); err != nil {
		return nil, err
	}
	if v.run != nil && !c.flag("online") {
		return nil, fail("can't migrate running VM without --online")
	}
	if v.run != nil && !c.flag("force") && len(c.replicationOf(v.id)) > 0 && !c.replicatesTo(v.id, target.Name) {
		return nil, fail("Cannot live-migrate replicated VM to node '%s' - not a replication target. Use 'force' to override.", target.Name)
	}
	m := &migration{target: target, storages: map[string]string{}, withLocalDisks: c.flag("with-local-disks")}
	if err := m.mapStorages(c, v); err != nil {
		return nil, err
	}
	if c.ha.manages(v.sid()) {
		return c.requestHAMigration(v.sid(), target.Name)
	}
	return c.vmTask("qmigrate", func(j *job) error {
		return j.withVM(v.id, func(v *vm) error { return m.run(j, v) })
	})
}

func (m *migration) mapStorages(c *call, v *vm) error {
	for _, entry := range c.list("targetstorage") {
		if entry == "1" {
			continue
		}
		from, to, paired := strings.Cut(entry, ":")
		if !paired {
			from, to = "", entry
		}
		st, err := c.enabledStorage(to, m.target)
		if err = firstError(c.require(vmACLPath(v.id), "VM.Config.Disk"), err, c.require("/storage/"+to, "Datastore.AllocateSpace")); err != nil {
			return err
		}
		if !st.holds("images") {
			return fail("storage '%s' does not support vm images", to)
		}
		m.storages[from] = to
	}
	for _, d := range v.config.volumes() {
		id, _, _ := strings.Cut(d.file(), ":")
		if _, err := c.enabledStorage(id, m.target); err != nil && len(m.storages) == 0 {
			return err
		}
	}
	return nil
}

// run reports most refusals only in the log; the exit status is just "migration aborted".
func (m *migration) run(j *job, v *vm) error {
	if err := firstError(v.checkLock(false), m.checkDevices(j, v)); err != nil {
		return err
	}
	if m.target.Down {
		return fail("Can't connect to destination address using public key")
	}
	j.log("starting migration of VM %d to node '%s' (%s)", v.id, m.target.Name, m.target.Address)
	transfers, err := m.scan(j, v)
	if err == nil && v.run != nil {
		err = j.checkBridgesExist(v, m.target)
	}
	if err == nil {
		v.config["lock"] = "migrate"
		if err = j.work(); j.killed() {
			return err
		}
		delete(v.config, "lock")
	}
	if err != nil {
		j.log("ERROR: migration aborted (duration 00:00:01): %v", err)
		return fail("migration aborted")
	}
	for _, t := range transfers {
		m.move(v, t)
	}
	j.reverseReplication(v.id, v.host.Name, m.target.Name)
	if v.host = m.target; v.run != nil {
		v.run.pid, v.run.guest.Host = j.nextPID(), m.target.Name
	}
	j.log("migration finished successfully (duration 00:00:01)")
	return nil
}

func (m *migration) checkDevices(j *job, v *vm) error {
	if devices := v.config.localDevices(); len(devices) > 0 {
		return fail("can't migrate VM which uses local devices: %s", strings.Join(devices, ", "))
	}
	for _, key := range v.config.keys("hostpci") {
		switch mapping := pciFormat.Parse(v.config[key])["mapping"]; {
		case len(j.mappedDevices(mapping, m.target)) == 0:
			return fail("can't migrate to '%s': missing mapped devices %s", m.target.Name, key)
		case v.run != nil:
			return fail("can't live migrate running VM which uses following mapped devices: %s", key)
		}
	}
	return nil
}

func (m *migration) scan(j *job, v *vm) (transfers []transfer, err error) {
	const problem = "Problem found while scanning volumes - "
	for _, d := range v.config.volumes() {
		ref, _, err := j.open(d.file())
		if ref.storage != nil && ref.shared() {
			if err := ref.checkEnabled(m.target); err != nil {
				return nil, err
			}
			continue
		}
		if err = firstError(err, m.checkLocal(v, d, ref)); err != nil {
			j.log("can't migrate local disk '%s': %v", d.file(), err)
			return nil, fail(problem + "can't migrate VM - check log")
		}
		if ref.base != "" && v.run == nil {
			return nil, fail(problem+"can't migrate '%s' as it's a clone of '%s'", d.file(), filepath.Base(ref.base))
		}
		to, err := j.enabledStorage(cmp.Or(m.storages[ref.id], m.storages[""], ref.id), m.target)
		if err != nil {
			return nil, err
		}
		// Only a running VM's disks are mirrored. The rest are streamed as they are, with no conversion.
		if v.run == nil && ((ref.kind == "zfspool") != (to.kind == "zfspool") || to.format(ref.format) != ref.format ||
			ref.format == "qcow2" && (ref.chained() || to.chained())) {
			return nil, fail("storage migration for '%s' to storage '%s' failed - cannot migrate from storage type '%s' to '%s'",
				d.file(), to.id, ref.kind, to.kind)
		}
		j.log("found local disk '%s'", d.file())
		transfers = append(transfers, transfer{d, ref, to})
	}
	return transfers, nil
}

func (m *migration) checkLocal(v *vm, d drive, ref volumeRef) error {
	switch {
	case ref.storage == nil:
		return nil
	case d.isCD():
		return fail("local cdrom image")
	case ref.owner != v.id:
		return fail("owned by other VM (owner = VM %d)", ref.owner)
	case ref.hasLinkedClones(v.host):
		return fail("referenced by linked clone(s)")
	case v.run != nil && !m.withLocalDisks && !d.isCloudInit() && d.key != "tpmstate0" && family(d.key) != "unused":
		return fail("can't live migrate attached local disks without with-local-disks option")
	}
	return nil
}

// move keeps a volume's name unless the target has one like it.
func (m *migration) move(v *vm, t transfer) {
	img, format := t.from.find(v.host), t.to.format(t.from.format)
	if img == nil {
		return
	}
	ref := t.to.imageRef(v.id, strings.TrimSuffix(t.from.leaf(), "."+t.from.format), format)
	if ref.find(m.target) != nil && !t.drive.isCloudInit() {
		ref = t.to.nextDisk(m.target, v.id, format)
	}
	t.from.move(v.host, ref, m.target)
	img.base = ""
	if v.config[t.drive.key] = t.drive.holding(ref, img.size).String(); family(t.drive.key) == "unused" {
		v.config[t.drive.key] = ref.volid()
	}
}
