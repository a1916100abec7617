package storage

import (
	"cmp"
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
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

func (s *handlers) contentRoutes() []api.Route {
	return []api.Route{
		api.On("GET "+api.StoragePath+"/content", param.Set{"content": param.Content, "vmid": param.VMID},
			api.Needs("/storage/{storage}", useOrAudit...), api.Finding(s.enabledStorage, s.listContent)),
		api.On("POST "+api.StoragePath+"/content", param.Set{
			"vmid": param.VMID.Required(), "filename": param.String.Required(), "size": param.Match(`\d+[MG]?`).Required(),
			"format": param.Enum("raw", "qcow2", "subvol", "vmdk"),
		}, api.Needs("/storage/{storage}", "Datastore.AllocateSpace"), api.Finding(s.enabledStorage, s.allocateContent)),
		api.On("GET "+api.StoragePath+"/content/{volume}", nil, nil, api.Finding(s.volumeParam, s.readContent)),
		api.On("POST "+api.StoragePath+"/content/{volume}", param.Set{"target": param.String.Required(), "target_node": param.Node},
			api.OnlyRoot, api.Finding(s.volumeParam, s.copyContent)),
		api.On("DELETE "+api.StoragePath+"/content/{volume}", param.Set{"delay": param.Int.Min(1).Max(30)}, nil, s.deleteContent),
		api.On("POST "+api.StoragePath+"/upload", newFileParams, api.Needs("/storage/{storage}", "Datastore.AllocateTemplate"), s.upload),
	}
}

func (s *handlers) enabledStorage(c *api.Call) (*Storage, error) {
	return s.Storages.FindEnabled(c.Text("storage"), c.Host)
}

// listContent leaves out what the user may not use. Its vmid filter lets snippets and imports through.
func (s *handlers) listContent(c *api.Call, st *Storage) (any, error) {
	list := []reply.Object{}
	for _, content := range param.Split(st.Settings["content"]) {
		hasNoOwner := content == "iso" || content == "vztmpl"
		if (c.Has("content") && c.Text("content") != content) || (c.Has("vmid") && hasNoOwner) {
			continue
		}
		for _, o := range st.describeContent(c.Host, content) {
			owner, owned := o["vmid"]
			if (!owned || !c.Has("vmid") || owner == c.VMID()) && s.Storages.CheckVolumeAccess(c.Job, 0, fmt.Sprint(o["volid"])) == nil {
				o["content"] = content
				list = append(list, o)
			}
		}
	}
	return list, nil
}

func (st *Storage) describeContent(h *cluster.Host, content string) (list []reply.Object) {
	if content == "images" {
		for _, ref := range st.List(h) {
			list = append(list, ref.describe(ref.Image(h)))
		}
		return list
	}
	if !st.FileBased {
		return nil
	}
	entries, _ := os.ReadDir(h.LocalPath(st.dir(content)))
	for _, entry := range entries {
		ref, err := st.parse(content + "/" + entry.Name())
		info, statErr := entry.Info()
		if err == nil && statErr == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			format := cmp.Or(map[string]string{"iso": "iso", "snippets": "snippet", "vztmpl": "tgz"}[content], ref.Format)
			list = append(list, reply.Object{"volid": ref.VolID(), "format": format, "size": info.Size(), "ctime": info.ModTime().Unix()})
		}
	}
	return list
}

// describe gives an image's row in a listing, whose fields are each plugin's own.
func (r Volume) describe(img *Image) reply.Object {
	o := reply.Object{"volid": r.VolID(), "vmid": r.Owner, "format": r.Format, "size": img.Size, "ctime": img.created.Unix()}
	switch {
	case r.Owner == 0:
		delete(o, "ctime")
	case r.FileBased:
		if o["used"], o["parent"] = r.used(img), nil; r.Base != "" {
			o["parent"] = "../" + r.Base
		}
	case r.label == "rbd":
		delete(o, "ctime")
		if o["name"], o["parent"] = r.Name, nil; r.Base != "" {
			o["parent"] = r.Base + "@__base__"
		}
	case r.label == "lvm":
		o["ctime"] = fmt.Sprint(o["ctime"])
	}
	return o
}

var imageFile = regexp.MustCompile(`^([^/\s]+)\.(raw|qcow2|vmdk)$`)

func (s *handlers) allocateContent(c *api.Call, st *Storage) (any, error) {
	a := Allocation{Owner: c.VMID(), Name: c.Text("filename"), Format: cmp.Or(c.Text("format"), "raw"), Size: param.ParseSize(c.Text("size"))}
	if !strings.ContainsAny(c.Text("size"), "MG") {
		a.Size *= 1024
	}
	switch m := imageFile.FindStringSubmatch(a.Name); {
	case m != nil && c.Has("format") && m[2] != a.Format:
		return nil, reply.BadParam("format", "different storage formats (%s != %s)", a.Format, m[2])
	case st.FileBased && m == nil:
		return nil, reply.Fail("unable to parse volume filename '%s'", a.Name)
	case st.FileBased:
		a.Name, a.Format = m[1], m[2]
	case !strings.HasPrefix(a.Name, fmt.Sprintf("vm-%d-", a.Owner)):
		return nil, reply.Fail("illegal name '%s' - should be 'vm-%d-*'", a.Name, a.Owner)
	}
	ref, err := Allocate(c.Job, st, a)
	if err != nil {
		return nil, err
	}
	return ref.VolID(), nil
}

// volumeParam takes a volume's name with or without its storage.
func (s *handlers) volumeParam(c *api.Call) (Volume, error) {
	id, name, qualified := strings.Cut(c.Text("volume"), ":")
	if !qualified {
		id, name = c.Text("storage"), id
	}
	if id != c.Text("storage") {
		return Volume{}, reply.BadParam("volume", "storage ID mismatch (%s != %s)\n", id, c.Text("storage"))
	}
	return s.Storages.ParseVolume(id + ":" + name)
}

func (s *handlers) readContent(c *api.Call, ref Volume) (any, error) {
	if err := reply.FirstError(s.Storages.CheckVolumeAccess(c.Job, 0, ref.VolID()), ref.CheckEnabled(c.Host)); err != nil {
		return nil, err
	}
	img := ref.Image(c.Host)
	if img == nil {
		return nil, ref.sizeError()
	}
	if img.Size == 0 && c.Release >= 9 {
		return nil, reply.Fail("volume '%s' has size zero", ref.VolID())
	}
	return reply.Object{"path": ref.Path(), "format": ref.Format, "size": img.Size, "used": ref.used(img)}, nil
}

func (s *handlers) deleteContent(c *api.Call) (any, error) {
	ref, err := s.volumeParam(c)
	if err = reply.FirstError(err, c.Require("/storage/"+c.Text("storage"), "Datastore.Allocate")); err != nil {
		return nil, err
	}
	id := ref.ID
	if ref.Owner != 0 {
		id = fmt.Sprintf("%d@%s", ref.Owner, id)
	}
	return c.AwaitTask(c.Fork("imgdel", id, func(j *task.Job) error {
		if err := j.Work(); err != nil {
			return err
		}
		if err := Free(j, ref); err != nil {
			return err
		}
		j.Log("Removed volume '%s'", ref.VolID())
		return nil
	}), c.Number("delay"), "")
}

// copyContent is how the CSI driver snapshots and clones a volume. Within a shared storage it reports success and copies nothing.
func (s *handlers) copyContent(c *api.Call, from Volume) (any, error) {
	name, _ := strings.CutPrefix(c.Text("target"), from.ID+":")
	return c.Fork("imgcopy", "", func(j *task.Job) error {
		target, err := j.FindHost(cmp.Or(c.Text("target_node"), j.Host.Name))
		if err != nil || from.Shared() {
			return err
		}
		to, badName := from.parse(name)
		_, img, err := s.Storages.Open(j, from.VolID())
		if err = reply.FirstError(from.CheckEnabled(target), badName, err); err != nil {
			return err
		}
		if to.Image(target) != nil {
			return to.existsError()
		}
		if err := j.Work(); err != nil {
			return err
		}
		return to.Seed(target, img.Size, img.Data)
	}).UPID, nil
}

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
	"checksum": param.String.Needs("checksum-algorithm"), "checksum-algorithm": param.Enum(param.SortedKeys(checksums)...).Needs("checksum"),
}

var unsafeInFileName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

// uploadTarget names the volume that the content and filename parameters ask for.
func (s *handlers) uploadTarget(c *api.Call) (Volume, error) {
	st, err := s.enabledStorage(c)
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
	ref.noteMade(c.Host)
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
