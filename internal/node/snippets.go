package node

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/client/ssh"
)

// Snippets says where a node's cloud-init files are. Proxmox reads them at every cold start, so
// each host that the VM may reach has a set, but only the first one has the secrets.
type Snippets struct {
	Storage string `json:"storage"`
	// SecretHost has the real user and vendor data. It is empty once the guest has read them.
	SecretHost string `json:"secret_host,omitempty"`
}

func (r Record) hasSecretSnippets() bool { return r.Snippets != nil && r.Snippets.SecretHost != "" }

var snippetKinds = []string{"meta", "network", "user", "vendor"}

func (s Spec) snippetName(kind string) string { return s.fileStem() + "_" + kind + ".yaml" }

func (s Spec) snippetNames() []string {
	names := make([]string, len(snippetKinds))
	for i, kind := range snippetKinds {
		names[i] = s.snippetName(kind)
	}
	return names
}

// snippetParts leaves out the user data where that is someone else's snippet.
func (s Spec) snippetParts(files cloudinit.Files) map[string][]byte {
	parts := map[string][]byte{"meta": files.MetaData, "network": files.NetworkConfig, "user": files.UserData, "vendor": files.VendorData}
	if s.CloudInit.UserDataVolume != "" {
		delete(parts, "user")
	}
	return parts
}

func (s Spec) cicustom(have proxmox.Settings, storage string, files cloudinit.Files) string {
	custom := have.Properties("cicustom").With("user", s.CloudInit.UserDataVolume)
	for _, kind := range snippetKinds {
		if len(s.snippetParts(files)[kind]) > 0 {
			custom = custom.With(kind, storage+":snippets/"+s.snippetName(kind))
		}
	}
	return custom.String()
}

// snippetShell is SSH access to one storage's snippet directory.
type snippetShell struct {
	ssh *ssh.Client
	dir string
}

func (s *Service) snippetShell(ctx context.Context, storage string) (snippetShell, error) {
	ssh, err := s.connections.SSH()
	if err != nil {
		return snippetShell{}, err
	}
	dirs, err := s.snippetDirs.get(ctx, struct{}{}, func() (map[string]string, error) { return s.api.SnippetDirs(ctx) })
	if err == nil && dirs[storage] == "" {
		err = problem.At("cloud_init.storage", "The path of storage "+storage+" is not visible", "Grant Datastore.Audit on /storage/%s.", storage)
	}
	return snippetShell{ssh, dirs[storage]}, err
}

// write puts on a host the files that a VM's cicustom names.
func (shell snippetShell) write(ctx context.Context, host string, spec Spec, cicustom string, files cloudinit.Files) error {
	named := map[string][]byte{}
	for kind, content := range spec.snippetParts(files) {
		if name := spec.snippetName(kind); strings.Contains(cicustom, "/"+name) {
			named[name] = content
		}
	}
	return shell.ssh.WriteFiles(ctx, host, shell.dir, named)
}

// checkSnippetAccess logs in before any VM exists, so that trouble with SSH leaves nothing behind.
func (s *Service) checkSnippetAccess(ctx context.Context, spec Spec, here *site) error {
	if spec.CloudInit.delivery() != BySnippet {
		return nil
	}
	shell, err := s.snippetShell(ctx, here.media.Name)
	if err != nil {
		return err
	}
	listing, err := s.listing(ctx)
	if err != nil {
		return err
	}
	for _, host := range snippetHosts(listing, here.media.Name, spec.Hosts, here.host.Name) {
		if listing.Online(host) {
			if err := shell.ssh.Check(ctx, host, shell.dir, spec.snippetNames()...); err != nil {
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

func (b *build) snippetPlaces() *Snippets {
	if b.spec.CloudInit.delivery() != BySnippet {
		return nil
	}
	return &Snippets{Storage: b.site.media.Name, SecretHost: b.site.host.Name}
}

func (b *build) writeSnippets(ctx context.Context, files cloudinit.Files) error {
	storage, host := b.site.media.Name, b.machine.at.Host
	shell, err := b.service.snippetShell(ctx, storage)
	if err != nil {
		return err
	}
	cicustom := b.spec.cicustom(nil, storage, files)
	if err := shell.write(ctx, host, b.spec, cicustom, files); err != nil {
		return err
	}
	others := snippetHosts(b.survey.listing, storage, b.spec.Hosts, host)[1:]
	return shell.spread(ctx, b.survey.listing, others, b.spec, cicustom, files)
}

// spread gives hosts the files without their secrets.
func (shell snippetShell) spread(ctx context.Context, listing *proxmox.Listing, hosts []string, spec Spec, cicustom string, files cloudinit.Files) error {
	for _, host := range hosts {
		if !listing.Online(host) {
			problem.Warn(ctx, problem.At("hosts", spec.Name+" cannot start on "+host,
				"The host was down when the node's snippets were written. They are written when hosts next changes."))
		} else if err := shell.write(ctx, host, spec, cicustom, files.WithoutSecrets()); err != nil {
			return err
		}
	}
	return nil
}
