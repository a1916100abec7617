package image

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Format is the extension under which Proxmox reads a file rightly.
type Format string

// The formats that a template can be made from.
const (
	Qcow2 Format = "qcow2"
	Raw   Format = "raw"
	VMDK  Format = "vmdk"
	ISO   Format = "iso"
)

const (
	// SectorSize divides the size of every raw disk.
	SectorSize = 512
	isoMagicAt = 0x8001
	headSize   = isoMagicAt + 5
	// zstdWindow is what `zstd --long` writes, and the most that zstd itself unpacks unasked.
	zstdWindow = 128 << 20
)

// decompress goes by the content. It returns nil for a stream that is not compressed.
func decompress(packed *bufio.Reader) (io.ReadCloser, error) {
	head, _ := packed.Peek(6) // The next read reports a failure.
	switch magic := string(head); {
	case magic == "\xfd7zXZ\x00":
		plain, err := xz.NewReader(packed)
		return io.NopCloser(plain), err
	case strings.HasPrefix(magic, "\x1f\x8b\x08"):
		return gzip.NewReader(packed)
	case strings.HasPrefix(magic, "BZh"):
		return io.NopCloser(bzip2.NewReader(packed)), nil
	// pzstd starts with a skippable frame.
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"), strings.HasPrefix(magic, "\x50\x2a\x4d\x18"):
		plain, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
		if err != nil {
			return nil, err
		}
		return plain.IOReadCloser(), nil
	}
	return nil, nil
}

// detect tells the format from the first headSize bytes. Raw has no signature, so it is what is left.
func detect(head []byte, size int64) (Format, error) {
	at := func(offset int, magic string) bool {
		return bytes.HasPrefix(head[min(offset, len(head)):], []byte(magic))
	}
	switch {
	case size == 0:
		return "", errors.New("it is empty")
	case at(0, "QFI\xfb"):
		return Qcow2, nil
	case at(0, "KDMV"):
		return VMDK, nil
	case at(isoMagicAt, "CD001"):
		return ISO, nil
	case at(257, "ustar"), at(0, "PK\x03\x04"):
		return "", errors.New("it is an archive of files")
	case at(0, "vhdxfile"), at(0, "conectix"), at(64, "\x7f\x10\xda\xbe"):
		return "", errors.New("it is a Hyper-V or VirtualBox disk, which `qemu-img convert -O qcow2` converts")
	case at(0, "# Disk DescriptorFile"):
		return "", errors.New("it only describes a VMDK disk in other files, which `qemu-img convert -O qcow2` makes one file of")
	case size%SectorSize == 0:
		return Raw, nil
	case strings.HasPrefix(http.DetectContentType(head), "text/"):
		return "", errors.New("it is text, such as a web page")
	}
	return "", errors.New("it is no whole number of sectors long")
}
