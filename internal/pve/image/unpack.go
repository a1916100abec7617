package image

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"terraform-provider-pve/internal/base/checksum"
	"terraform-provider-pve/internal/base/problem"
)

const blockSize = 256 << 10

// File is an image that has been checked and unpacked. An upload must state its length first,
// so all but a plain local file wait in a temporary one.
type File struct {
	Format Format
	Size   int64
	// SHA256 covers the unpacked bytes.
	SHA256 string

	file      *os.File
	temporary bool
}

// Open reads from the start. It may be called again.
func (f *File) Open() (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(f.file, 0, f.Size)), nil
}

// Close frees the temporary file.
func (f *File) Close() {
	if f == nil || f.file == nil {
		return
	}
	_ = f.file.Close()
	if f.temporary {
		_ = os.Remove(f.file.Name())
	}
}

// Unpack reads the source once, in constant memory.
func (s Source) Unpack(ctx context.Context) (*File, error) {
	f := &File{}
	err := s.unpackInto(ctx, f)
	if err == nil {
		err = s.identify(f)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (s Source) unpackInto(ctx context.Context, f *File) error {
	origin, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = origin.Close() }()
	published := cmp.Or(s.Checksum, checksum.Sum{Algorithm: "sha256"}).Verifier()
	packed := bufio.NewReaderSize(io.TeeReader(interruptible{ctx, origin}, published), blockSize)
	plain, err := decompress(packed)
	if err != nil {
		return s.unreadable(err)
	}
	if plain == nil && s.URL == nil {
		f.file, err = os.Open(s.Path)
	} else {
		err = f.createTemporary()
	}
	if err != nil {
		return err
	}
	if plain == nil {
		plain = io.NopCloser(packed)
	}
	defer func() { _ = plain.Close() }()
	err = f.fill(interruptible{ctx, plain})
	if _, explained := errors.AsType[*problem.Problem](err); explained {
		return err
	}
	if err == nil {
		_, err = io.Copy(io.Discard, packed)
	}
	if err != nil {
		return s.unreadable(err)
	}
	return s.verify(published)
}

func (f *File) createTemporary() (err error) {
	if f.file, err = os.CreateTemp("", "pve-image-"); err != nil {
		return noRoom(err)
	}
	f.temporary = true
	// Where an open file can lose its name, not even a killed provider leaves it behind.
	_ = os.Remove(f.file.Name())
	return nil
}

// fill leaves holes for blocks of zeros, which are most of a raw disk.
func (f *File) fill(plain io.Reader) error {
	sum, zeros := sha256.New(), make([]byte, blockSize)
	for block := make([]byte, blockSize); ; {
		n, err := plain.Read(block)
		sum.Write(block[:n])
		if f.temporary && !bytes.Equal(block[:n], zeros[:n]) {
			if _, err := f.file.WriteAt(block[:n], f.Size); err != nil {
				return noRoom(err)
			}
		}
		if f.Size += int64(n); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	f.SHA256 = hex.EncodeToString(sum.Sum(nil))
	if !f.temporary {
		return nil
	}
	return noRoom(f.file.Truncate(f.Size))
}

func noRoom(err error) error {
	if err == nil {
		return nil
	}
	return problem.New("The image cannot be unpacked", "%w. Check that %s is writable and has room, or set TMPDIR.", err, os.TempDir())
}

func (s Source) identify(f *File) error {
	head := make([]byte, min(headSize, f.Size))
	if _, err := f.file.ReadAt(head, 0); err != nil {
		return s.unreadable(err)
	}
	format, err := detect(head, f.Size)
	switch {
	case err != nil:
	case format == ISO && !s.IsISO():
		err = errors.New("it is an ISO, whose name must end in .iso")
	case format != ISO && s.IsISO():
		err = errors.New("it is named as an ISO, but is none")
	}
	if err != nil {
		return problem.At(s.Attribute(), "The file is not a usable image", "%s: %w. Name a qcow2, raw or VMDK disk, or a boot ISO.", s, err)
	}
	f.Format = format
	return nil
}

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
