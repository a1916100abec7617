package storage

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

const (
	// remoteUploadTime is what two commands over SSH to the target host cost a worker. Of ten such
	// uploads at once, six then end within the limit, as on Proxmox.
	remoteUploadTime = 2 * time.Second
	// remoteUploadSpeedup shortens that wait for the client. The daemon counts it in full.
	remoteUploadSpeedup = 10
)

var checksums = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

// newFileParams describe a file that is uploaded or downloaded.
var newFileParams = param.Set{
	"content": param.Enum("iso", "vztmpl", "import").Required(), "filename": param.String.MaxLength(255).Required(),
	"checksum": param.String.Needs("checksum-algorithm"), "checksum-algorithm": param.Enum(conf.SortedKeys(checksums)...).Needs("checksum"),
}

func (s *handlers) uploadRoutes() []api.Route {
	return []api.Route{api.On("POST "+api.StoragePath+"/upload", newFileParams, api.Needs("/storage/{storage}", "Datastore.AllocateTemplate"), s.upload)}
}

var unsafeInFileName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

// uploadTarget names the volume that the content and filename parameters ask for.
func (s *handlers) uploadTarget(c *api.Call) (Volume, error) {
	st, err := s.Storages.FindEnabled(c.Text("storage"), c.Host)
	if err != nil {
		return Volume{}, err
	}
	if !st.FileBased {
		return Volume{}, reply.Fail("can't upload to storage type '%s'", st.Kind)
	}
	content := c.Text("content")
	ref, err := st.parse(content + "/" + unsafeInFileName.ReplaceAllString(path.Base(strings.ReplaceAll(c.Text("filename"), `\`, "/")), "_"))
	switch {
	case err != nil && content == "import":
		return ref, reply.BadParam("filename", "invalid filename or wrong extension")
	case err != nil:
		return ref, reply.BadParam("filename", "wrong file extension")
	case !st.Holds(content):
		return ref, reply.Fail("storage '%s' does not support '%s' content", st.ID, content)
	}
	return ref, nil
}

// upload runs on the host that the client connected to, and overwrites silently. pveproxy deletes
// the received file when it hangs up, and the task does when it ends. After a refusal, nobody does.
func (s *handlers) upload(c *api.Call) (any, error) {
	if c.UploadFile == "" {
		_, err := s.uploadTarget(c)
		return nil, reply.FirstError(err, reply.Fail("missing temporary file name"))
	}
	if c.DaemonCall.TimedOut() {
		return nil, reply.ErrHungUp
	}
	ref, err := s.uploadTarget(c)
	if err == nil && c.Host != c.EntryHost {
		err = c.Sleep(c.Scaled(remoteUploadTime) / remoteUploadSpeedup)
		if c.DaemonCall.CountWait(remoteUploadTime); c.DaemonCall.TimedOut() {
			return nil, reply.ErrHungUp
		}
	}
	received := c.EntryHost.LocalPath(fmt.Sprintf("/var/tmp/pveupload-%x", c.NextPID()))
	if err = reply.FirstError(os.MkdirAll(path.Dir(received), 0o755), linkOrCopy(c.UploadFile, received), err); err != nil {
		return nil, err
	}
	target := c.Host.LocalPath(ref.Path())
	c.Host = c.EntryHost
	return c.Fork("imgcopy", "", func(j *task.Job) error {
		defer func() { _ = os.Remove(received) }()
		if err := j.Work(); err != nil {
			return err
		}
		if err := verifyChecksum(received, c.Text("checksum-algorithm"), c.Text("checksum")); err != nil {
			return err
		}
		if ref.Format == "qcow2" && ReadImage(received, ref.Format) == nil {
			return reply.Fail("qemu-img: Could not open '%s': Image is not in qcow2 format", ref.FileName())
		}
		return linkOrCopy(received, target)
	}).UPID, nil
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
		return reply.Fail("checksum mismatch: got '%s' != expect '%s'", got, expected)
	}
	return nil
}
