package node

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// moveSnippets follows a change of the allowed hosts.
func (u update) moveSnippets(ctx context.Context) error {
	s, m, n := u.service, u.machine, u.node
	if n.Record.Snippets == nil || slices.Equal(n.Spec.Hosts, u.before.Hosts) {
		return nil
	}
	listing, err := s.listing(ctx)
	if err != nil {
		return err
	}
	storage := n.Record.Snippets.Storage
	wanted := snippetHosts(listing, storage, n.Spec.Hosts, m.at.Host)
	dropped := slices.DeleteFunc(snippetHosts(listing, storage, u.before.Hosts, m.at.Host), func(host string) bool {
		return slices.Contains(wanted, host) || !listing.Online(host)
	})
	if err := s.rewriteSnippets(ctx, m, n, wanted[1:]); err != nil {
		return err
	}
	return s.removeFrom(ctx, listing, storage, dropped, n.Spec.snippetNames())
}

// rewriteSnippets writes the node's files, without their secrets, to some hosts.
func (s *Service) rewriteSnippets(ctx context.Context, m *Machine, n *Node, hosts []string) error {
	shell, err := s.snippetShell(ctx, n.Record.Snippets.Storage)
	if err != nil {
		return err
	}
	listing, err := s.listing(ctx)
	if err != nil {
		return err
	}
	files, err := s.render(ctx, n.Spec, m.at, m.config.Next, false)
	if err != nil {
		return err
	}
	return shell.spread(ctx, listing, hosts, n.Spec, m.config.Next["cicustom"], files)
}

// scrubSnippets takes the secrets off the host, once the guest has read them.
func (s *Service) scrubSnippets(ctx context.Context, m *Machine, n *Node) error {
	if err := s.rewriteSnippets(ctx, m, n, []string{n.Record.Snippets.SecretHost}); err != nil {
		return err
	}
	n.Record.Snippets = &Snippets{Storage: n.Record.Snippets.Storage}
	return nil
}

// removeSnippets deletes the files that we wrote for a VM. It goes by the VM's config, as a
// destroy may have no record, and warns where it fails: a dead host must not keep a VM alive.
func (s *Service) removeSnippets(ctx context.Context, m *Machine, spec Spec) {
	storages := map[string]bool{}
	for _, kind := range snippetKinds {
		if storage, name, _ := strings.Cut(m.config.Next.Properties("cicustom").Get(kind), ":snippets/"); name == spec.snippetName(kind) {
			storages[storage] = true
		}
	}
	listing, err := s.listing(ctx)
	// A create that failed may have written them before the config named them.
	if len(storages) == 0 && err == nil && spec.CloudInit.Delivery == BySnippet && !m.configured() {
		storages[mediaStorage(listing, spec.CloudInit, m.at.Host, "snippets")] = true
	}
	for _, storage := range slices.Sorted(maps.Keys(storages)) {
		if err == nil {
			err = s.removeFrom(ctx, listing, storage, snippetHosts(listing, storage, spec.Hosts, m.at.Host), spec.snippetNames())
		}
		if err != nil {
			problem.Warn(ctx, problem.New("Snippets of "+spec.Name+" are left behind",
				"Delete %s:snippets/%s_* where this failed: %w", storage, spec.fileStem(), err))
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
			errs = append(errs, insist(ctx, func() error { return shell.ssh.RemoveFiles(ctx, host, shell.dir, names...) }))
		}
	}
	return errors.Join(errs...)
}
