package storage

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

func (s *handlers) contentRoutes() []api.Route {
	return []api.Route{
		api.On("GET "+api.StoragePath+"/content", param.Set{"content": param.Content, "vmid": param.VMID}, api.Needs("/storage/{storage}", useOrAudit...), s.listContent),
		api.On("POST "+api.StoragePath+"/content", param.Set{
			"vmid": param.VMID.Required(), "filename": param.String.Required(), "size": param.Match(`\d+[MG]?`).Required(),
			"format": param.Enum("raw", "qcow2", "subvol", "vmdk"),
		}, api.Needs("/storage/{storage}", "Datastore.AllocateSpace"), s.allocateContent),
		api.On("GET "+api.StoragePath+"/content/{volume}", nil, nil, s.readContent),
		api.On("POST "+api.StoragePath+"/content/{volume}", param.Set{"target": param.String.Required(), "target_node": param.Node}, api.OnlyRoot, s.copyContent),
		api.On("DELETE "+api.StoragePath+"/content/{volume}", param.Set{"delay": param.Int.Min(1).Max(30)}, nil, s.deleteContent),
	}
}

// listContent leaves out what the user may not use. Its vmid filter lets snippets and imports through.
func (s *handlers) listContent(c *api.Call) (any, error) {
	st, err := s.Storages.FindEnabled(c.Text("storage"), c.Host)
	if err != nil {
		return nil, err
	}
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

func (s *handlers) allocateContent(c *api.Call) (any, error) {
	st, err := s.Storages.FindEnabled(c.Text("storage"), c.Host)
	if err != nil {
		return nil, err
	}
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

func (s *handlers) readContent(c *api.Call) (any, error) {
	ref, err := s.volumeParam(c)
	if err != nil {
		return nil, err
	}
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
func (s *handlers) copyContent(c *api.Call) (any, error) {
	from, err := s.volumeParam(c)
	if err != nil {
		return nil, err
	}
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
