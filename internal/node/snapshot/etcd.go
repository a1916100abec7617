package snapshot

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/pve/mark"
)

// CheckEtcd finds what would keep a snapshot of etcd from being saved. It makes no request and writes nothing.
func CheckEtcd(access etcd.Access, path string) error {
	if access.External = false; !access.Usable() {
		return problem.At("etcd_snapshot_path", "There is no way to reach etcd",
			"Set etcd, with its CA and a client certificate. A control plane keeps those in %s.", all.Join(all.EtcdCertificates(), "or"))
	}
	if info, err := os.Lstat(textfile.ExpandHome(path)); strings.HasSuffix(path, "/") || err == nil && !info.Mode().IsRegular() {
		return problem.At("etcd_snapshot_path", "The etcd snapshot needs a file's path", "%q is a directory, a link or a device. Name a file, such as \"backups/etcd.db\".", path)
	}
	return nil
}

// SaveEtcd saves a new snapshot of etcd for a set that exists.
func (s Service) SaveEtcd(ctx context.Context, set Set, path string) error {
	members := lists.Where(s.read(ctx, set.Name, set.IDs(), set.UUIDs), func(m *member) bool { return m.err == nil })
	keep, discard, err := s.downloadEtcd(ctx, members, path)
	if err != nil {
		return err
	}
	defer discard()
	return keep()
}

// downloadEtcd leaves an earlier file at path alone until keep is called.
func (s Service) downloadEtcd(ctx context.Context, members []*member, path string) (keep func() error, discard func(), err error) {
	if path == "" {
		return func() error { return nil }, func() {}, nil
	}
	access := s.Access.Cluster.Etcd
	if err := CheckEtcd(access, path); err != nil {
		return nil, nil, err
	}
	var addresses []string
	if len(access.Endpoints) == 0 {
		if addresses, err = s.controlPlaneAddresses(ctx, members); err != nil {
			return nil, nil, err
		}
	}
	client, err := etcd.New(access, addresses)
	if err != nil {
		return nil, nil, err
	}
	download, err := client.Download(ctx, textfile.ExpandHome(path))
	if err != nil {
		return nil, nil, notSaved(err)
	}
	return func() error { return notSaved(download.Keep()) }, download.Discard, nil
}

func notSaved(err error) error {
	if _, explained := errors.AsType[*problem.Problem](err); err == nil || explained {
		return err
	}
	return problem.At("etcd_snapshot_path", "The etcd snapshot could not be saved", "%w\n\nAny earlier file is as it was. Mend that and apply again.", err)
}

func (s Service) controlPlaneAddresses(ctx context.Context, members []*member) (addresses []string, err error) {
	var names []string
	if i := slices.IndexFunc(members, func(m *member) bool { return m.MarkOrZero().Cluster != "" }); i >= 0 {
		peers, _, err := s.Nodes.Members.List(ctx, members[i].MarkOrZero().ClusterRef())
		if err != nil {
			return nil, err
		}
		for _, p := range peers {
			if p.Role == mark.ControlPlane {
				names, addresses = append(names, p.Name), append(addresses, p.IPv4, p.IPv6)
			}
		}
	}
	registered, _ := s.registered(ctx)
	for _, p := range registered {
		if (p.ControlPlane || slices.Contains(names, p.Name)) && len(p.Addresses) > 0 {
			addresses = append(addresses, p.Addresses[0])
		}
	}
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return address == "" })
	if len(addresses) == 0 || s.Access.Cluster.Etcd.External {
		return nil, problem.At("etcd.endpoints", "The address of etcd is not known", "It is external, or no control plane's address is known. Set etcd.endpoints.")
	}
	return slices.Compact(slices.Sorted(slices.Values(addresses))), nil
}
