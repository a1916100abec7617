package seed

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/vm"
)

var snippetKinds = []string{"meta", "network", "user", "vendor"}

func snippetName(node spec.Node, kind string) string { return fileStem(node) + "_" + kind + ".yaml" }

func snippetNames(node spec.Node) []string {
	return lists.Map(snippetKinds, func(kind string) string { return snippetName(node, kind) })
}

// snippetParts leaves out the user data where that is someone else's snippet.
func snippetParts(node spec.Node, files cloudinit.Files) map[string][]byte {
	parts := map[string][]byte{"meta": files.MetaData, "network": files.NetworkConfig, "user": files.UserData, "vendor": files.VendorData}
	if node.CloudInit.UserDataVolume != "" {
		delete(parts, "user")
	}
	return parts
}

func cicustom(node spec.Node, have proxmox.Settings, storage string, files cloudinit.Files) string {
	custom := have.Properties("cicustom").With("user", node.CloudInit.UserDataVolume)
	for _, kind := range snippetKinds {
		if len(snippetParts(node, files)[kind]) > 0 {
			custom = custom.With(kind, storage+":snippets/"+snippetName(node, kind))
		}
	}
	return custom.String()
}

// withoutOwnSnippets keeps those of an interrupted create from being taken for the template's.
func withoutOwnSnippets(node spec.Node, have proxmox.Settings) proxmox.Settings {
	custom := have.Properties("cicustom")
	for _, kind := range snippetKinds {
		if strings.HasSuffix(custom.Get(kind), "/"+snippetName(node, kind)) {
			custom = custom.With(kind, "")
		}
	}
	return have.With(proxmox.Settings{"cicustom": custom.String()})
}

// snippetShell is SSH access to one storage's snippet directory.
type snippetShell struct {
	ssh *ssh.Client
	dir string
}

func (s *Service) snippetShell(ctx context.Context, storage string) (snippetShell, error) {
	ssh, err := s.ssh()
	if err != nil {
		return snippetShell{}, err
	}
	dirs, err := s.snippetDirs.Get(ctx, struct{}{}, func() (map[string]string, error) { return s.inventory.API.SnippetDirs(ctx) })
	if err == nil && dirs[storage] == "" {
		err = problem.At("cloud_init.storage", "The path of storage "+storage+" is not visible", "Grant Datastore.Audit on /storage/%s.", storage)
	}
	return snippetShell{ssh, dirs[storage]}, err
}

// write puts on a host the files that a VM's cicustom names.
func (shell snippetShell) write(ctx context.Context, host string, desired spec.Node, cicustom string, files cloudinit.Files) error {
	named := map[string][]byte{}
	for kind, content := range snippetParts(desired, files) {
		if name := snippetName(desired, kind); strings.Contains(cicustom, "/"+name) {
			named[name] = content
		}
	}
	return shell.ssh.WriteFiles(ctx, host, shell.dir, named)
}

// CheckSnippetAccess logs in before any VM exists, so that trouble with SSH leaves nothing behind.
func (s *Service) CheckSnippetAccess(ctx context.Context, desired spec.Node, candidate *schedule.Candidate) error {
	if desired.CloudInit.DeliveredBy() != spec.BySnippet {
		return nil
	}
	shell, err := s.snippetShell(ctx, candidate.SeedStorage.Name)
	if err != nil {
		return err
	}
	listing, err := s.inventory.Listing(ctx)
	if err != nil {
		return err
	}
	for _, host := range snippetHosts(listing, candidate.SeedStorage.Name, desired.Hosts, candidate.Host.Name) {
		if listing.Online(host) {
			if err := shell.ssh.Check(ctx, host, shell.dir, snippetNames(desired)...); err != nil {
				return err
			}
		}
	}
	return nil
}

// snippetHosts returns the VM's own host, then the other allowed ones that need a copy of their own.
func snippetHosts(listing *proxmox.Listing, storage string, allowed []string, own string) []string {
	hosts := []string{own}
	for _, s := range listing.Storages {
		if s.Name == storage && !s.Shared && s.Host != own && (len(allowed) == 0 || slices.Contains(allowed, s.Host)) {
			hosts = append(hosts, s.Host)
		}
	}
	return hosts
}

// SnippetsOn says where a delivery to a host will put snippets, and is nil if it writes none.
func SnippetsOn(desired spec.Node, candidate *schedule.Candidate) *state.Snippets {
	if desired.CloudInit.DeliveredBy() != spec.BySnippet {
		return nil
	}
	return &state.Snippets{Storage: candidate.SeedStorage.Name, SecretHost: candidate.Host.Name}
}

func (s *Service) writeSnippets(ctx context.Context, host string, desired spec.Node, candidate *schedule.Candidate, files cloudinit.Files) error {
	storage := candidate.SeedStorage.Name
	shell, err := s.snippetShell(ctx, storage)
	if err != nil {
		return err
	}
	cicustom := cicustom(desired, nil, storage, files)
	if err := shell.write(ctx, host, desired, cicustom, files); err != nil {
		return err
	}
	others := snippetHosts(candidate.Listing, storage, desired.Hosts, host)[1:]
	return shell.writeWithoutSecrets(ctx, candidate.Listing, others, desired, cicustom, files)
}

// writeWithoutSecrets gives hosts the files without their secrets.
func (shell snippetShell) writeWithoutSecrets(ctx context.Context, listing *proxmox.Listing, hosts []string, desired spec.Node, cicustom string, files cloudinit.Files) error {
	for _, host := range hosts {
		if !listing.Online(host) {
			problem.Warn(ctx, problem.At("hosts", desired.Name+" cannot start on "+host,
				"The host was down when the node's snippets were written. They are written when hosts next changes."))
		} else if err := shell.write(ctx, host, desired, cicustom, files.WithoutSecrets()); err != nil {
			return err
		}
	}
	return nil
}

// FollowHosts moves the node's snippets to its allowed hosts, if those differ from the ones before.
func (s *Service) FollowHosts(ctx context.Context, m *vm.Machine, n *state.Node, before []string) error {
	if n.Record.Snippets == nil || slices.Equal(n.Spec.Hosts, before) {
		return nil
	}
	listing, err := s.inventory.Listing(ctx)
	if err != nil {
		return err
	}
	storage := n.Record.Snippets.Storage
	wanted := snippetHosts(listing, storage, n.Spec.Hosts, m.At.Host)
	dropped := slices.DeleteFunc(snippetHosts(listing, storage, before, m.At.Host), func(host string) bool {
		return slices.Contains(wanted, host) || !listing.Online(host)
	})
	if err := s.rewriteSnippets(ctx, m, n, wanted[1:]); err != nil {
		return err
	}
	return s.removeFrom(ctx, listing, storage, dropped, snippetNames(n.Spec))
}

// rewriteSnippets writes the node's files, without their secrets, to some hosts.
func (s *Service) rewriteSnippets(ctx context.Context, m *vm.Machine, n *state.Node, hosts []string) error {
	shell, err := s.snippetShell(ctx, n.Record.Snippets.Storage)
	if err != nil {
		return err
	}
	listing, err := s.inventory.Listing(ctx)
	if err != nil {
		return err
	}
	seed, err := s.seedFor(ctx, n.Spec, m.At, m.Config.Next)
	if err != nil {
		return err
	}
	seed.VendorDataTaken = false // By now the vendor snippet may be our own.
	files, err := seed.Render()
	if err != nil {
		return err
	}
	return shell.writeWithoutSecrets(ctx, listing, hosts, n.Spec, m.Config.Next["cicustom"], files)
}

// ScrubSnippets takes the secrets off the host, once the guest has read them.
func (s *Service) ScrubSnippets(ctx context.Context, m *vm.Machine, n *state.Node) error {
	if err := s.rewriteSnippets(ctx, m, n, []string{n.Record.Snippets.SecretHost}); err != nil {
		return err
	}
	n.Record.Snippets = &state.Snippets{Storage: n.Record.Snippets.Storage}
	return nil
}

// RemoveSnippets deletes the files that we wrote for a VM. It goes by the VM's config, as a
// destroy may have no record, and warns where it fails: a dead host must not keep a VM alive.
func (s *Service) RemoveSnippets(ctx context.Context, m *vm.Machine, node spec.Node) {
	storages := map[string]bool{}
	for _, kind := range snippetKinds {
		if storage, name, _ := strings.Cut(m.Config.Next.Properties("cicustom").Get(kind), ":snippets/"); name == snippetName(node, kind) {
			storages[storage] = true
		}
	}
	listing, err := s.inventory.Listing(ctx)
	// A create that failed may have written them before the config named them.
	if len(storages) == 0 && err == nil && node.CloudInit.Delivery == spec.BySnippet && !spec.WasConfigured(m) {
		storages[schedule.SeedStorage(listing, node.CloudInit, m.At.Host, "snippets")] = true
	}
	for _, storage := range slices.Sorted(maps.Keys(storages)) {
		if err == nil {
			err = s.removeFrom(ctx, listing, storage, snippetHosts(listing, storage, node.Hosts, m.At.Host), snippetNames(node))
		}
		if err != nil {
			problem.Warn(ctx, problem.New("Snippets of "+node.Name+" are left behind",
				"Delete %s:snippets/%s_* where this failed: %w", storage, fileStem(node), err))
		}
	}
}

func (s *Service) removeFrom(ctx context.Context, listing *proxmox.Listing, storage string, hosts, names []string) error {
	shell, err := s.snippetShell(ctx, storage)
	if err != nil {
		return err
	}
	var errs []error
	for _, host := range hosts {
		if !listing.Online(host) {
			errs = append(errs, errors.New(host+" is down"))
		} else {
			errs = append(errs, vm.RetryCleanup(ctx, func() error { return shell.ssh.RemoveFiles(ctx, host, shell.dir, names...) }))
		}
	}
	return errors.Join(errs...)
}

// FindSnippets adds to the record the snippets that the VM's config names, after an import or a lost record.
func FindSnippets(n *state.Node, m *vm.Machine) {
	storage, file, _ := strings.Cut(m.Config.Next.Properties("cicustom").Get("meta"), ":snippets/")
	if n.Record.Snippets == nil && file == snippetName(n.Spec, "meta") {
		n.Record.Snippets = &state.Snippets{Storage: storage, SecretHost: m.At.Host}
	}
}

// WarnOfForeignSnippets warns that an imported VM cannot start without snippets that something else manages.
func WarnOfForeignSnippets(ctx context.Context, n *state.Node, m *vm.Machine) {
	var foreign []string
	for _, kind := range snippetKinds {
		if volume := m.Config.Next.Properties("cicustom").Get(kind); volume != "" && !strings.Contains(volume, "/"+filePrefix) {
			foreign = append(foreign, volume)
		}
	}
	if n.Record.Imported && len(foreign) > 0 {
		problem.Warn(ctx, problem.At("cloud_init", n.Spec.Name+" still depends on snippets that are not ours",
			"VM %d cannot start without %s. If another provider's resource manages them, keep it, or drop it with a removed block and "+
				"destroy = false, until the node has been rebuilt.", m.At.ID, strings.Join(foreign, ", ")))
	}
}
