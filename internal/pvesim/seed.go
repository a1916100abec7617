package pvesim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/proxmox/storage"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/boot"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
	"terraform-provider-pve/internal/pvesim/world"
)

// seeder puts a world's storages and guests in place.
type seeder struct {
	cluster  *cluster.Cluster
	tasks    *task.Runner
	storages *storage.Registry
	vms      *vm.Registry
	boot     *boot.Service
}

func (s seeder) seed(w world.World) error {
	for _, st := range w.Storages {
		if err := s.storages.Seed(st); err != nil {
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
	h := s.cluster.HostNamed(hostName)
	if h == nil {
		return nil, fmt.Errorf("no host is named %q", hostName)
	}
	if s.vms.ByID[id] != nil {
		return nil, errors.New("the id is used twice")
	}
	return s.vms.Add(id, h, c), nil
}

func (s seeder) seedVM(w world.VM) error {
	c := qemuconf.Config{}
	maps.Copy(c, w.Config)
	v, err := s.addGuest(w.ID, w.Host, c)
	if err != nil {
		return err
	}
	for _, d := range c.Volumes() {
		ref, err := s.storages.ParseVolume(d.File())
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
	return s.boot.PowerOn(s.tasks.SystemJob(v.Host), v)
}
