package pvesim

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/param"
)

const (
	// uploadLimit is pveproxy's idle timer, which it stops for every request but an upload.
	uploadLimit = 5 * time.Second
	// remoteUploadTime is what two commands over SSH to the target host cost a worker. Of ten such
	// uploads at once, six then end within the limit, as on Proxmox.
	remoteUploadTime = 2 * time.Second
	// remoteUploadSpeedup shortens that wait for the client. The daemon counts it in full.
	remoteUploadSpeedup = 10

	errHungUp = failure("pveproxy closed the connection without an answer")
)

var checksums = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

// newFileParams describe a file that is uploaded or downloaded.
var newFileParams = param.Set{
	"content": param.Enum("iso", "vztmpl", "import").Required(), "filename": param.String.MaxLength(255).Required(),
	"checksum": param.String.Needs("checksum-algorithm"), "checksum-algorithm": param.Enum(sortedKeys(checksums)...).Needs("checksum"),
}

func uploadRoutes() []route {
	return []route{{"POST " + storagePath + "/upload", newFileParams, needs("/storage/{storage}", "Datastore.AllocateTemplate"), upload}}
}

var unsafeInFileName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

// uploadTarget names the volume that the content and filename parameters ask for.
func (c *call) uploadTarget() (volumeRef, error) {
	st, err := c.enabledStorage(c.text("storage"), c.host)
	if err != nil {
		return volumeRef{}, err
	}
	if !st.files {
		return volumeRef{}, fail("can't upload to storage type '%s'", st.kind)
	}
	content := c.text("content")
	ref, err := st.parse(content + "/" + unsafeInFileName.ReplaceAllString(path.Base(strings.ReplaceAll(c.text("filename"), `\`, "/")), "_"))
	switch {
	case err != nil && content == "import":
		return ref, badParam("filename", "invalid filename or wrong extension")
	case err != nil:
		return ref, badParam("filename", "wrong file extension")
	case !st.holds(content):
		return ref, fail("storage '%s' does not support '%s' content", st.id, content)
	}
	return ref, nil
}

// upload runs on the host that the client connected to, and overwrites silently. pveproxy deletes
// the received file when it hangs up, and the task does when it ends. After a refusal, nobody does.
func upload(c *call) (any, error) {
	if c.upload == "" {
		_, err := c.uploadTarget()
		return nil, firstError(err, fail("missing temporary file name"))
	}
	if c.visit.isAbandoned() {
		return nil, errHungUp
	}
	ref, err := c.uploadTarget()
	if err == nil && c.host != c.entry {
		err = c.pause(c.scaled(remoteUploadTime) / remoteUploadSpeedup)
		if c.visit.spend(remoteUploadTime); c.visit.isAbandoned() {
			return nil, errHungUp
		}
	}
	received := c.entry.file(fmt.Sprintf("/var/tmp/pveupload-%x", c.nextPID()))
	if err = firstError(os.MkdirAll(path.Dir(received), 0o755), install(c.upload, received), err); err != nil {
		return nil, err
	}
	target := c.host.file(ref.path())
	c.host = c.entry
	return c.fork("imgcopy", "", func(j *job) error {
		defer func() { _ = os.Remove(received) }()
		if err := j.work(); err != nil {
			return err
		}
		if err := verifyChecksum(received, c.text("checksum-algorithm"), c.text("checksum")); err != nil {
			return err
		}
		if ref.format == "qcow2" && readImage(received, ref.format) == nil {
			return fail("qemu-img: Could not open '%s': Image is not in qcow2 format", ref.leaf())
		}
		return install(received, target)
	}).upid, nil
}

func verifyChecksum(file, algorithm, expected string) error {
	if algorithm == "" {
		return nil
	}
	sum := checksums[algorithm]()
	if err := copyFile(sum, file); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); !strings.EqualFold(got, expected) {
		return fail("checksum mismatch: got '%s' != expect '%s'", got, expected)
	}
	return nil
}

// install never writes into an existing file, which may back a disk. It copies where a host's
// root is on another file system.
func install(from, to string) error {
	if _ = os.Remove(to); os.Link(from, to) == nil {
		return nil
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	return errors.Join(copyFile(target, from), target.Close())
}

func copyFile(to io.Writer, file string) error {
	source, err := os.Open(file)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, source)
	return errors.Join(err, source.Close())
}
