package template

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/image"
)

// stagedFile is the image on a storage.
type stagedFile struct {
	host, storage, volume string
	format                image.Format
}

// errUnknownFormat says that only the file's content can tell its format.
var errUnknownFormat = errors.New("it is neither qcow2 nor as long as a raw disk")

// stage puts the image where a host can read it.
func (b *build) stage(ctx context.Context, host string) (stagedFile, error) {
	storage, err := b.fileStorage(host)
	if err != nil {
		return stagedFile{}, err
	}
	key := stagingKey(storage)
	if file := b.staged[key]; file.format != "" {
		return file, nil
	}
	file := stagedFile{host: host, storage: storage.Name}
	b.staged[key] = file // Noted first, so that discardFiles cleans up after a failure too.
	tflog.Info(ctx, "Fetching the image", map[string]any{"host": host, "storage": storage.Name, "through_provider": b.spec.fetchedByProvider()})
	if !b.spec.fetchedByProvider() {
		file.format, err = b.download(ctx, file)
	}
	if b.spec.fetchedByProvider() || errors.Is(err, errUnknownFormat) {
		file.format, err = b.upload(ctx, file)
	}
	file.volume = storage.Name + ":" + b.spec.fileContent() + "/" + b.spec.filename(file.format)
	b.staged[key] = file
	return file, err
}

func (b *build) upload(ctx context.Context, to stagedFile) (_ image.Format, err error) {
	if b.file == nil {
		if b.file, err = b.spec.Image.Unpack(ctx); err != nil {
			return "", err
		}
	}
	f := b.file
	if err := b.api.Upload(ctx, to.host, to.storage, b.spec.fileContent(), b.spec.filename(f.Format), f.Size, f.SHA256, f.Open); err != nil {
		return "", fmt.Errorf("uploading the image to %s on %s: %w", to.storage, to.host, err)
	}
	return f.Format, nil
}

// download has the host fetch the image. Proxmox would import a qcow2 file named .raw as garbage,
// but checks one named .qcow2, so a file is raw only after it has failed as qcow2.
func (b *build) download(ctx context.Context, to stagedFile) (image.Format, error) {
	source := b.spec.Image
	format := image.Qcow2
	extension, _ := source.Named()
	if extension == ".iso" || extension == ".vmdk" {
		format = image.Format(extension[1:])
	}
	err := b.downloadAs(ctx, to, format)
	if proxmox.Says(err, "not in qcow2 format") && extension != ".qcow2" {
		if size, err := b.api.URLSize(ctx, to.host, source.URL.String()); err != nil || size == 0 || size%image.SectorSize != 0 {
			return "", errUnknownFormat
		}
		format = image.Raw
		err = b.downloadAs(ctx, to, format)
	}
	if err == nil || errors.Is(err, context.Canceled) {
		return format, err
	}
	if got := checksumMismatch.FindStringSubmatch(err.Error()); got != nil {
		return "", source.Mismatch(got[1])
	}
	return "", problem.At("image.url", to.host+" could not download the image",
		"%s: %w\n\nCheck the URL. If the host cannot reach it, set image.download = %q.", source, err, ByProvider)
}

var checksumMismatch = regexp.MustCompile(`checksum mismatch: got '(\w+)'`)

func (b *build) downloadAs(ctx context.Context, to stagedFile, format image.Format) error {
	source := b.spec.Image
	request := proxmox.Download{
		URL: source.URL.String(), Content: b.spec.fileContent(), Filename: b.spec.filename(format),
		Algorithm: source.Checksum.Algorithm, Checksum: source.Checksum.Hex,
	}
	err := b.api.Download(ctx, to.host, to.storage, request)
	switch {
	// An earlier run left it. Proxmox gives a file its name only once it is whole.
	case proxmox.Says(err, "refusing to override existing file"):
		return nil
	// An earlier run left it, and was killed in the middle of an upload or had unpacked it.
	case proxmox.Says(err, "', aborting"):
		if err := b.api.DeleteVolume(ctx, to.host, to.storage, to.storage+":"+request.Content+"/"+request.Filename); err != nil {
			return err
		}
		return b.api.Download(ctx, to.host, to.storage, request)
	}
	return err
}

func stagingKey(storage proxmox.Storage) string {
	if storage.Shared {
		return ""
	}
	return storage.Host
}
