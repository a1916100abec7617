// Package seedupload sends cloud-init images to a host's storage, and gets them off it again. Such a
// file holds secrets and every user of the host can read it, so a VM's mark lists it until it is erased.
package seedupload

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// File is an image on a host's storage.
type File struct{ Host, Storage, Name string }

// Volume is the file's id in Proxmox.
func (f File) Volume() string { return proxmox.ImportVolume(f.Storage, f.Name) }

// List is files in the form in which a mark holds them: HOST/VOLUME, sorted and joined by commas.
type List string

// ListOf names each file once.
func ListOf(files ...File) List {
	items := make([]string, len(files))
	for i, f := range files {
		items[i] = f.Host + "/" + f.Volume()
	}
	slices.Sort(items)
	return List(strings.Join(slices.Compact(items), ","))
}

// With adds a volume on a host.
func (l List) With(host, volume string) List {
	return ListOf((l + List(","+host+"/"+volume)).Files()...)
}

// Files leaves out whatever is not named as the provider names its images, since people edit a VM's notes.
func (l List) Files() (files []File) {
	for item := range strings.SplitSeq(string(l), ",") {
		host, volume, _ := strings.Cut(item, "/")
		storage, name, _ := strings.Cut(volume, ":import/")
		ours := strings.HasPrefix(name, "pve-k8s_") || strings.HasPrefix(name, "pve-k8s-template_")
		if ours && host != "" && storage != "" && strings.HasSuffix(name, ".raw") && !strings.Contains(storage+name, "/") {
			files = append(files, File{host, storage, name})
		}
	}
	return files
}
