package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/pve/mark"
)

// Mounts returns the data disks that the guest mounts, by name.
func (s Node) Mounts() (mounts []cloudinit.Mount) {
	for _, name := range slices.Sorted(maps.Keys(s.DataDisks)) {
		if disk := s.DataDisks[name]; disk.MountPath != "" {
			mounts = append(mounts, cloudinit.Mount{Serial: name, Path: disk.MountPath, FSType: disk.FSType, Kept: slices.Contains(s.CloudInit.KeptDisks, name)})
		}
	}
	return mounts
}

// MountAttribute is the path of a data disk's mount_path.
func MountAttribute(name string) string { return DataDiskAttribute(name, "mount_path") }

// GuestLayout is what a first boot is told of the disks and NICs that can be added to a VM, by attribute.
// No revision covers it.
func (s Node) GuestLayout() map[string]string {
	told := map[string]string{}
	for _, mount := range s.Mounts() {
		told[MountAttribute(mount.Serial)] = mount.Path
	}
	for i, n := range s.Networks {
		if n.NoDefaultRoute {
			told[fmt.Sprintf("networks[%d]", i)] = fmt.Sprint(n.Address, " ", n.IPv6Address, " ", n.MTU)
		} else if n.IPv6Address != "" {
			told[NetworkAttribute(i, "ipv6_address")] = "set"
		}
	}
	return told
}

// EmptyLists names the inputs of a first boot that are set to nothing, as EachFirstBootInput would.
func (s Node) EmptyLists() (names []string) {
	if s.DNS != nil && isEmpty(s.DNS.Search) {
		names = append(names, "dns_search")
	}
	if s.DNS != nil && isEmpty(s.DNS.Servers) {
		names = append(names, "dns_servers")
	}
	if isEmpty(s.CloudInit.SSHKeys) {
		names = append(names, "ssh_keys")
	}
	return names
}

// isEmpty tells an empty list from an unset one.
func isEmpty(list []string) bool { return list != nil && len(list) == 0 }

// needsSeed tells that Proxmox's own drive cannot say what the spec asks for. That takes the host's
// name servers and search domain for empty ones. Beside user_data_volume a seed takes SSH, so it has to be asked for.
func (s Node) needsSeed() bool {
	return len(s.Mounts()) > 0 || slices.ContainsFunc(s.Networks, func(n Network) bool { return n.NoDefaultRoute }) ||
		s.DNS != nil && (isEmpty(s.DNS.Search) || isEmpty(s.DNS.Servers)) && s.CloudInit.UserDataVolume == ""
}

// RebuildFollows tells that the NICs differ only in side networks at the end, in those networks' addresses, and in
// having IPv6. None of that disturbs the running guest, and a rebuild applies it.
func RebuildFollows(was, now []Network) bool {
	shared := min(len(was), len(now))
	for i, n := range now[:shared] {
		old := was[i]
		if old.NoDefaultRoute && n.NoDefaultRoute {
			old.Address, old.IPv6Address = n.Address, n.IPv6Address
		}
		if old.IPv6Address == "" || n.IPv6Address == "" {
			old.IPv6Address, old.IPv6Gateway = n.IPv6Address, n.IPv6Gateway
		}
		if old.MTU, old.NoDefaultRoute = n.MTU, n.NoDefaultRoute; old != n {
			return false
		}
	}
	return shared > 0 && !slices.ContainsFunc(slices.Concat(was[shared:], now[shared:]), func(n Network) bool { return !n.NoDefaultRoute })
}

// AddedClaims returns the addresses and MACs that such an edit gives a node.
func AddedClaims(was, now []Network) []Claim {
	if !RebuildFollows(was, now) {
		return nil
	}
	had := NetworkClaims(was)
	return slices.DeleteFunc(NetworkClaims(now), func(claim Claim) bool { return slices.ContainsFunc(had, claim.Same) })
}

func (s *Node) normalizeMounts() error {
	var errs []error
	s.DataDisks = maps.Clone(s.DataDisks)
	for _, mount := range s.Mounts() {
		path, err := cloudinit.NormalizeMountPath(mount.Path)
		if err != nil {
			errs = append(errs, problemAt(MountAttribute(mount.Serial), "Invalid mount path", err))
		}
		disk := s.DataDisks[mount.Serial]
		disk.MountPath = path
		s.DataDisks[mount.Serial] = disk
	}
	return errors.Join(errs...)
}

func (s Node) validateMounts(unknown Unknown) error {
	var errs []error
	mounted := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.DataDisks)) {
		switch disk := s.DataDisks[name]; {
		case disk.MountPath == "" && disk.FSType != "" && !unknown["data_disks"]:
			errs = append(errs, problem.At(DataDiskAttribute(name, "fstype"), "fstype needs mount_path",
				"Only a disk that is mounted is formatted. Set mount_path, or remove fstype."))
		case disk.MountPath == "":
		case mounted[disk.MountPath] != "":
			errs = append(errs, problem.At(MountAttribute(name), "Two disks are mounted at "+disk.MountPath,
				"The disk %s would hide %s. Give each a path of its own.", name, mounted[disk.MountPath]))
		case s.Role == mark.ControlPlane && s.Bootstrap.Distribution != "" && holdsEtcd(disk.MountPath):
			errs = append(errs, problem.At(MountAttribute(name), "A data disk cannot hold etcd's data",
				"The disk outlives a rebuild, and a control plane cannot join with its old member's data in %s. "+
					"Mount it elsewhere, and put the boot disk on fast storage.", disk.MountPath))
		default:
			mounted[disk.MountPath] = name
		}
	}
	return errors.Join(errs...)
}

func holdsEtcd(path string) bool {
	path += "/"
	return strings.HasPrefix(path, "/var/lib/etcd/") ||
		strings.HasPrefix(path, "/var/lib/rancher/") && (strings.Count(path, "/") <= 5 || strings.Contains(path, "/server/"))
}

// checkSideNetwork refuses what would give a NIC without a default route one after all.
func (n Network) checkSideNetwork(index int) error {
	const summary = "This NIC has default_route = false"
	switch {
	case !n.NoDefaultRoute:
	case index == 0:
		return problem.At(NetworkAttribute(0, "default_route"), "The first NIC is the node's own",
			"Kubernetes knows the node by its address. Put the network without a default route after it.")
	case n.Gateway != "":
		return problem.At(NetworkAttribute(index, "gateway"), summary, "A gateway is a default route. Remove one of the two.")
	case n.IPv6Gateway != "":
		return problem.At(NetworkAttribute(index, "ipv6_gateway"), summary, "A gateway is a default route. Remove one of the two.")
	case n.IPv6Address == addressing.Auto, n.IPv6Address == addressing.DHCP:
		return problem.At(NetworkAttribute(index, "ipv6_address"), summary,
			"%q needs router advertisements, whose default route netplan cannot refuse. Give a static address with its prefix length.", n.IPv6Address)
	}
	return nil
}
