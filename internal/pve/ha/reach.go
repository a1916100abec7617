package ha

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// reach finds out whether VMs could start on the other allowed hosts. It asks each question once.
type reach struct {
	*survey
	bridges  map[string]map[string]proxmox.Bridge
	files    map[[3]string][]string
	mappings map[string]proxmox.PCIMapping
}

func newReach(s *survey) *reach {
	return &reach{survey: s, bridges: map[string]map[string]proxmox.Bridge{}, files: map[[3]string][]string{}}
}

// obstacle is something that a VM needs and some hosts lack. Its text ends with the fix.
type obstacle struct {
	hosts []string
	text  string
}

// inspection is reach for one VM.
type inspection struct {
	*reach
	vm vm
	// others are the allowed hosts that are up, but for its own.
	others    []string
	found     []obstacle
	unchecked []string
	err       error
}

func (r *reach) obstacles(ctx context.Context, v vm) ([]obstacle, []string, error) {
	in := &inspection{reach: r, vm: v}
	for _, host := range r.hosts {
		if !r.listing.Online(host) {
			in.unchecked = append(in.unchecked, host+", which is down")
		} else if host != v.Host {
			in.others = append(in.others, host)
		}
	}
	for _, drive := range v.settings.Drives() {
		in.drive(ctx, drive)
	}
	for _, kind := range []string{"user", "meta", "network", "vendor"} {
		in.file(ctx, v.settings.Properties("cicustom").Get(kind), "snippets")
	}
	in.file(ctx, v.settings["hookscript"], "snippets")
	for _, nic := range v.settings.NICs() {
		in.bridge(ctx, nic.Properties.Get("bridge"))
	}
	for _, slot := range v.settings.Numbered("hostpci") {
		in.device(ctx, slot)
	}
	return in.found, in.unchecked, in.err
}

func nowhere(string) bool { return false }

func (in *inspection) need(has func(host string) bool, format string, args ...any) {
	if lacking := slices.DeleteFunc(slices.Clone(in.others), has); len(lacking) > 0 {
		in.found = append(in.found, obstacle{lacking, fmt.Sprintf(format, args...)})
	}
}

func (in *inspection) cannotSee(what, privilege string) {
	if text := what + ", for lack of " + privilege + " on it"; !slices.Contains(in.unchecked, text) {
		in.unchecked = append(in.unchecked, text)
	}
}

// answered tells whether a host's answer can be used, and notes why not.
func (in *inspection) answered(host string, err error) bool {
	if proxmox.IsHostDown(err) {
		in.unchecked = append(in.unchecked, host+", which does not answer")
	} else if err != nil {
		in.err = err
	}
	return err == nil
}

func (in *inspection) drive(ctx context.Context, d proxmox.Drive) {
	storage, visible := in.listing.Storage(d.Storage(), "")
	switch {
	case proxmox.Enabled(d.Properties.Get("shared")):
	case strings.HasPrefix(d.Volume(), "/"):
		in.need(nowhere, "Its %s is the device %s of its host. Detach it, or mark it shared=1 if every host has it", d.Slot, d.Volume())
	case d.Storage() == "":
	case !visible:
		in.cannotSee("the storage "+d.Storage(), "Datastore.Audit")
	case strings.Contains(d.Volume(), ":iso/"):
		in.file(ctx, d.Volume(), "iso")
	// Proxmox makes the cloud-init drive anew at each start, but the copy left behind stops a failback.
	case !storage.Shared && (!d.IsCloudInit() || in.Want.Failback):
		in.need(nowhere, "Its disk %s is on %s, which is local to %s. Move it to shared storage", d.Slot, storage.Name, in.vm.Host)
	default:
		in.need(func(host string) bool { return in.hasStorage(storage.Name, host) },
			"Its disk %s is on %s, which is not enabled there. Enable it, set hosts to those that have it", d.Slot, storage.Name)
	}
}

func (in *inspection) hasStorage(name, host string) bool {
	_, ok := in.listing.Storage(name, host)
	return ok
}

func (in *inspection) file(ctx context.Context, volume, content string) {
	storage, _, ok := strings.Cut(volume, ":")
	if !ok {
		return
	}
	if !in.hasStorage(storage, "") {
		in.cannotSee("the storage "+storage, "Datastore.Audit")
		return
	}
	has := func(host string) bool {
		key := [3]string{host, storage, content}
		if _, asked := in.files[key]; !asked && in.hasStorage(storage, host) {
			files, err := in.api.StorageFiles(ctx, host, storage, content)
			if err != nil { // Such as a mount that hangs, which is no reason to fail every plan.
				in.unchecked = append(in.unchecked, fmt.Sprintf("%s on %s (%v)", storage, host, err))
				return true
			}
			in.files[key] = files
		}
		return slices.Contains(in.files[key], volume)
	}
	if content == "snippets" && !has(in.vm.Host) {
		path := "/storage/" + storage
		if held, err := in.api.Permissions(ctx, path); !in.answered(in.vm.Host, err) || !held[path].Has("Datastore.Allocate") {
			in.cannotSee("the snippets on "+storage, "Datastore.Allocate")
			return
		}
	}
	in.need(has, "It needs %s, which is missing there. Copy the file, set hosts to those that have it", volume)
}

func (in *inspection) bridge(ctx context.Context, name string) {
	has := func(host string) bool {
		if in.bridges[host] == nil {
			bridges, err := in.api.Bridges(ctx, host)
			if !in.answered(host, err) {
				return true
			}
			in.bridges[host] = bridges
		}
		_, ok := in.bridges[host][name]
		return ok
	}
	switch {
	case name == "":
	case !has(in.vm.Host):
		in.cannotSee("the bridge "+name, "SDN.Audit")
	case in.bridges[in.vm.Host][name].IsVNet:
		in.need(has, "It needs the VNet %s, whose zone is not there. Add the host to the zone in an apply of its own, set hosts to those of the zone", name)
	default:
		in.need(has, "It needs the bridge %s, which is missing there. Create it, set hosts to those that have it", name)
	}
}

func (in *inspection) device(ctx context.Context, slot string) {
	name := in.vm.settings.Properties(slot).Get("mapping")
	if name == "" {
		in.need(nowhere, "Its %s is a device of %s. Use a resource mapping", slot, in.vm.Host)
		return
	}
	if in.mappings == nil {
		var err error
		if in.mappings, err = in.api.PCIMappings(ctx); !in.answered(in.vm.Host, err) {
			return
		}
	}
	if mapping, visible := in.mappings[name]; visible {
		in.need(func(host string) bool { return mapping.Devices[host] > 0 },
			"It needs the PCI mapping %s, which has no device there. Add one, set hosts to those that have one", name)
	} else {
		in.cannotSee("the PCI mapping "+name, "Mapping.Audit")
	}
}
