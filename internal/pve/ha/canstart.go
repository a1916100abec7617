package ha

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// obstacle is something that a VM needs and some hosts lack. Its text ends with the fix.
type obstacle struct {
	hosts []string
	text  string
}

// startCheck finds out whether one VM could start on the other allowed hosts.
type startCheck struct {
	*checker
	vm vm
	// others are the allowed hosts that are up, except its own.
	others    []string
	obstacles []obstacle
	unchecked []string
	err       error
}

func (c *startCheck) run(ctx context.Context) error {
	v := c.vm
	for _, host := range c.hosts {
		if !c.listing.Online(host) {
			c.unchecked = append(c.unchecked, host+", which is down")
		} else if host != v.Host {
			c.others = append(c.others, host)
		}
	}
	for _, drive := range v.settings.Drives() {
		c.checkDrive(ctx, drive)
	}
	c.checkReplication()
	for _, kind := range []string{"user", "meta", "network", "vendor"} {
		c.checkFile(ctx, v.settings.Properties("cicustom").Get(kind), "snippets")
	}
	c.checkFile(ctx, v.settings["hookscript"], "snippets")
	for _, nic := range v.settings.NICs() {
		c.checkBridge(ctx, nic.Properties.Get("bridge"))
		c.checkMTU(ctx, nic)
	}
	for _, bus := range proxmox.Buses {
		for _, slot := range v.settings.Numbered(bus.SlotPrefix()) {
			c.checkDevice(ctx, bus, slot)
		}
	}
	return c.err
}

func nowhere(string) bool { return false }

func (c *startCheck) need(has func(host string) bool, format string, args ...any) {
	if lacking := slices.DeleteFunc(slices.Clone(c.others), has); len(lacking) > 0 {
		c.obstacles = append(c.obstacles, obstacle{lacking, fmt.Sprintf(format, args...)})
	}
}

func (c *startCheck) cannotSee(what, privilege string) {
	if text := what + ", for lack of " + privilege + " on it"; !slices.Contains(c.unchecked, text) {
		c.unchecked = append(c.unchecked, text)
	}
}

// answered reports whether a host's answer can be used, and notes why not.
func (c *startCheck) answered(host string, err error) bool {
	if proxmox.IsHostDown(err) {
		c.unchecked = append(c.unchecked, host+", which does not answer")
	} else if err != nil {
		c.err = err
	}
	return err == nil
}

func (c *startCheck) checkDrive(ctx context.Context, d proxmox.Drive) {
	storage, visible := c.listing.Storage(d.Storage(), "")
	switch {
	case proxmox.Enabled(d.Properties.Get("shared")):
	case strings.HasPrefix(d.Volume(), "/"):
		c.need(nowhere, "Its %s is the device %s of its host. Detach it, or mark it shared=1 if every host has it", d.Slot, d.Volume())
	case d.Storage() == "":
	case !visible:
		c.cannotSee("the storage "+d.Storage(), "Datastore.Audit")
	case strings.Contains(d.Volume(), ":iso/"):
		c.checkFile(ctx, d.Volume(), "iso")
	case c.replicable(c.vm, d):
		c.needStorage(d)
	case storage.Replicates() && !d.IsCloudInit():
		c.need(nowhere, "Its disk %s is on %s, which is local to %s, and replication leaves it out: it has replicate=0, or is not the VM's own. "+
			"Have it replicated, move it to shared storage", d.Slot, storage.Name, c.vm.Host)
	// Proxmox makes the cloud-init drive anew at each start, but the copy left behind stops a failback.
	case !storage.Shared && (!d.IsCloudInit() || c.Want.Failback):
		c.need(nowhere, "Its disk %s is on %s, which is local to %s. Move it to shared storage", d.Slot, storage.Name, c.vm.Host)
	default:
		c.needStorage(d)
	}
}

func (c *startCheck) needStorage(d proxmox.Drive) {
	c.need(func(host string) bool { return c.hasStorage(d.Storage(), host) },
		"Its disk %s is on %s, which is not enabled there. Enable it, set hosts to those that have it", d.Slot, d.Storage())
}

func (c *startCheck) hasStorage(name, host string) bool {
	_, ok := c.listing.Storage(name, host)
	return ok
}

func (c *startCheck) checkFile(ctx context.Context, volume, content string) {
	storage, _, ok := strings.Cut(volume, ":")
	if !ok {
		return
	}
	if !c.hasStorage(storage, "") {
		c.cannotSee("the storage "+storage, "Datastore.Audit")
		return
	}
	has := func(host string) bool {
		key := [3]string{host, storage, content}
		if _, asked := c.files[key]; !asked && c.hasStorage(storage, host) {
			files, err := c.api.StorageFiles(ctx, host, storage, content)
			if err != nil { // Such as a mount that hangs, which is no reason to fail every plan.
				c.unchecked = append(c.unchecked, fmt.Sprintf("%s on %s (%v)", storage, host, err))
				return true
			}
			c.files[key] = files
		}
		return slices.Contains(c.files[key], volume)
	}
	if content == "snippets" && !has(c.vm.Host) {
		path := "/storage/" + storage
		if held, err := c.api.Permissions(ctx, path); !c.answered(c.vm.Host, err) || !held[path].Has("Datastore.Allocate") {
			c.cannotSee("the snippets on "+storage, "Datastore.Allocate")
			return
		}
	}
	c.need(has, "It needs %s, which is missing there. Copy the file, set hosts to those that have it", volume)
}

func (c *startCheck) checkBridge(ctx context.Context, name string) {
	has := func(host string) bool {
		if c.bridges[host] == nil {
			bridges, err := c.api.Bridges(ctx, host)
			if !c.answered(host, err) {
				return true
			}
			c.bridges[host] = bridges
		}
		_, ok := c.bridges[host][name]
		return ok
	}
	switch {
	case name == "":
	case !has(c.vm.Host):
		c.cannotSee("the bridge "+name, "SDN.Audit")
	case c.bridges[c.vm.Host][name].IsVNet:
		c.need(has, "It needs the VNet %s, whose zone is not there. Add the host to the zone in an apply of its own, set hosts to those of the zone", name)
	default:
		c.need(has, "It needs the bridge %s, which is missing there. Create it, set hosts to those that have it", name)
	}
}

// checkMTU looks at the bridges that checkBridge has read. A VNet has one MTU on all of its hosts.
func (c *startCheck) checkMTU(ctx context.Context, nic proxmox.NIC) {
	name := nic.Properties.Get("bridge")
	c.need(func(host string) bool {
		bridge, found := c.bridges[host][name]
		if !found || bridge.IsVNet || nic.MTU() <= proxmox.EthernetMTU {
			return true
		}
		limit := bridge.EffectiveMTU(func() (map[string]proxmox.Interface, error) { return c.api.Interfaces(ctx, host) })
		return limit == 0 || limit >= nic.MTU()
	}, "Its net%d has an MTU of %d, which %s does not carry there. Raise the bridge's, set hosts to those where it does", nic.Index, nic.MTU(), name)
}

func (c *startCheck) checkDevice(ctx context.Context, bus proxmox.Bus, slot string) {
	name := c.vm.settings.Device(bus, slot).Mapping
	if name == "" {
		if c.vm.settings.Properties(slot).Get("", "host") != "spice" {
			c.need(nowhere, "Its %s is a device of %s. Use a resource mapping", slot, c.vm.Host)
		}
		return
	}
	if c.mappings[bus] == nil {
		var err error
		if c.mappings[bus], err = c.api.Mappings(ctx, bus); !c.answered(c.vm.Host, err) {
			return
		}
	}
	title := "the " + map[proxmox.Bus]string{proxmox.PCI: "PCI", proxmox.USB: "USB", proxmox.Dir: "directory"}[bus] + " mapping " + name
	if mapping, visible := c.mappings[bus][name]; visible {
		c.need(func(host string) bool { return len(mapping.Paths[host]) > 0 },
			"It needs %s, which has no device there. Add one, set hosts to those that have one", title)
	} else {
		c.cannotSee(title, "Mapping.Audit")
	}
}
