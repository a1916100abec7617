package seed

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/vm"
)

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
	files, err := s.render(ctx, n.Spec, m.At, m.Config.Next, false)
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
