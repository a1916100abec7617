package inventory

import (
	"context"

	"terraform-provider-pve/internal/base/cache"
	"terraform-provider-pve/internal/pve/mark"
)

// files has what a run knows of the snippets and ISOs on the hosts.
type files struct {
	lists        cache.Answers[[3]string, []string]
	seesSnippets cache.Answers[string, bool]
}

// Files returns the volumes of one content type that a host has on a storage, as first read in this run.
func (inv *Inventory) Files(ctx context.Context, host, storage, content string) ([]string, error) {
	return inv.files.lists.Get(ctx, [3]string{host, storage, content}, func() ([]string, error) { return inv.API.StorageFiles(ctx, host, storage, content) })
}

// SeesSnippets tells whether Files can list a storage's snippets. If not, Proxmox silently leaves them out.
func (inv *Inventory) SeesSnippets(ctx context.Context, storage string) (bool, error) {
	return inv.files.seesSnippets.Get(ctx, storage, func() (bool, error) {
		path := "/storage/" + storage
		held, err := inv.API.Permissions(ctx, path)
		return held[path].Has("Datastore.Allocate"), err
	})
}

// IsBuilt tells that pve_k8s_template made the template, or is about to.
func (t Template) IsBuilt() bool {
	_, marked := mark.ReadTemplate(t.Settings["description"], t.ID)
	return marked || t.ID == UnbuiltID
}
