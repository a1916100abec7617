package pvesim

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/nocloud"
)

// GuestBehaviour makes a guest misbehave.
type GuestBehaviour struct {
	NoAgent, IgnoresShutdown, NeverBoots bool
	// Interfaces replaces what the agent reports; ExtraInterfaces is added to it.
	Interfaces, ExtraInterfaces []Interface
	Bootstrap                   BootstrapBehaviour
}

// Interface is a network interface as the guest agent reports it.
type Interface struct {
	Name      string
	MAC       string
	Addresses []string // CIDRs
}

// run is a VM's process, from a cold start to its stop.
type run struct {
	pid            int
	started        time.Time
	devices        []string // PCI addresses
	paused, booted bool
	frozen         bool // its file systems
	announced      bool // to the Observer, which starts its kubelet
	bootstrap      BootstrapBehaviour
	guest          guest.VM
	system         *system       // nil when there is no disk to boot
	machine        guest.Machine // nil unless the guest is real
}

// system is what a guest has written to its boot disk. cloud-init changes it only for a new instance id.
type system struct {
	installID, instanceID, hostname string
	networkConfig                   []byte
	bootstrapped                    bool
}

// SetGuestBehaviour applies from now on to every VM of that name, also one that does not exist yet.
func (s *Server) SetGuestBehaviour(vmName string, b GuestBehaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behaviours[vmName] = b
	for _, v := range s.vms {
		if v.run != nil && time.Since(v.run.started) >= s.options.BootTime {
			s.boot(v)
		}
	}
	s.notify()
}

func (s *Server) behaviour(v *vm) GuestBehaviour {
	if b, ok := s.behaviours[v.config["name"]]; ok {
		return b
	}
	return s.options.World.Guests
}

// Guest returns what a VM booted with. It reports false until the guest is up.
func (s *Server) Guest(vmid int) (guest.VM, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := s.vms[vmid]
	if v == nil || v.run == nil || !v.run.booted {
		return guest.VM{}, false
	}
	return v.run.guest, true
}

// powerOn is a cold start.
func (j *job) powerOn(v *vm) error {
	files, seeded, err := j.generateCloudInit(v)
	if err == nil {
		err = j.checkHardware(v)
	}
	if err != nil {
		return err
	}
	r := &run{pid: j.nextPID(), started: time.Now()}
	if r.devices, err = j.reserveDevices(v); err != nil {
		return err
	}
	if err := j.startMachine(v, r); err != nil {
		return err
	}
	if attached, ok := j.attachedSeed(v); ok && !seeded {
		files, seeded = attached, true
	}
	r.system = j.bootSystem(v)
	if r.system != nil && seeded && r.system.instanceID != files.InstanceID() {
		r.system.instanceID, r.system.networkConfig = files.InstanceID(), files.NetworkConfig
		r.system.hostname, r.system.bootstrapped = cmp.Or(files.Hostname(), r.system.hostname), false
	}
	r.guest = guest.VM{
		ID: v.id, UUID: smbiosFormat.Parse(v.config["smbios1"])["uuid"], BootID: uuid.NewString(),
		Cores: cmp.Or(atoi(v.config["vcpus"]), v.config.cores()), MemoryMiB: v.config.memoryMiB(),
		MetaData: files.MetaData, UserData: files.UserData, VendorData: files.VendorData, NetworkConfig: files.NetworkConfig,
	}
	if v.run = r; j.options.BootTime == 0 {
		j.boot(v)
		return nil
	}
	j.later(j.options.BootTime, func() {
		if v.run == r {
			j.boot(v)
		}
	})
	return nil
}

func (j *job) attachedSeed(v *vm) (nocloud.Files, bool) {
	for _, d := range v.config.drives() {
		if _, img, err := j.open(d.file()); err == nil {
			if files, ok := nocloud.ReadImage(img.data); ok {
				return files, true
			}
		}
	}
	return nocloud.Files{}, false
}

// bootSystem takes the first boot disk that is not a seed to hold an operating system.
func (j *job) bootSystem(v *vm) *system {
	for _, d := range v.config.bootDisks() {
		_, img, err := j.open(d.file())
		if err != nil {
			continue
		}
		if _, isSeed := nocloud.ReadImage(img.data); !isSeed {
			img.system = cmp.Or(img.system, &system{installID: uuid.NewString()})
			return img.system
		}
	}
	return nil
}

func (s *Server) boot(v *vm) {
	r := v.run
	if r.system == nil || !r.booted && s.behaviour(v).NeverBoots {
		return
	}
	if !r.booted {
		s.comeUp(v)
	}
	r.advanceBootstrap(s.behaviour(v).Bootstrap)
	if !r.announced && r.bootstrap.startsKubelet() && s.options.Observer != nil {
		r.announced = true
		s.options.Observer.Booted(r.guest)
	}
	s.notify()
}

func (s *Server) comeUp(v *vm) {
	r := v.run
	r.booted = true
	r.guest.Host, r.guest.InstallID, r.guest.Hostname = v.host.Name, r.system.installID, cmp.Or(r.system.hostname, v.config["name"])
	for _, nic := range s.nics(v) {
		for _, address := range nic.Addresses {
			if ip := netip.MustParsePrefix(address).Addr(); !ip.IsLinkLocalUnicast() {
				r.guest.Addresses = append(r.guest.Addresses, ip)
			}
		}
	}
}

func (s *Server) powerOff(v *vm) {
	if v.run != nil && v.run.announced {
		s.options.Observer.Stopped(v.run.guest)
	}
	if v.run != nil && v.run.machine != nil {
		v.run.machine.Stop()
	}
	v.run = nil
	s.notify()
}
