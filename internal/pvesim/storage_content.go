package pvesim

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

func contentRoutes() []route {
	return []route{
		{"GET " + storagePath + "/content", param.Set{"content": param.Content, "vmid": param.VMID}, needs("/storage/{storage}", useOrAudit...), listContent},
		{"POST " + storagePath + "/content", param.Set{
			"vmid": param.VMID.Required(), "filename": param.String.Required(), "size": param.Match(`\d+[MG]?`).Required(),
			"format": param.Enum("raw", "qcow2", "subvol", "vmdk"),
		}, needs("/storage/{storage}", "Datastore.AllocateSpace"), allocateContent},
		{"GET " + storagePath + "/content/{volume}", nil, nil, readContent},
		{"POST " + storagePath + "/content/{volume}", param.Set{"target": param.String.Required(), "target_node": param.Node}, onlyRoot, copyContent},
		{"DELETE " + storagePath + "/content/{volume}", param.Set{"delay": param.Int.Min(1).Max(30)}, nil, deleteContent},
	}
}

// listContent leaves out what the user may not use. Its vmid filter lets snippets and imports through.
func listContent(c *call) (any, error) {
	st, err := c.enabledStorage(c.text("storage"), c.host)
	if err != nil {
		return nil, err
	}
	list := []object{}
	for _, content := range param.Split(st.settings["content"]) {
		if (c.has("content") && c.text("content") != content) || (c.has("vmid") && (content == "iso" || content == "vztmpl")) {
			continue
		}
		for _, o := range st.describeContent(c.host, content) {
			owner, owned := o["vmid"]
			if (!owned || !c.has("vmid") || owner == c.vmid()) && c.checkVolumeAccess(0, fmt.Sprint(o["volid"])) == nil {
				o["content"] = content
				list = append(list, o)
			}
		}
	}
	return list, nil
}

func (st *storage) describeContent(h *host, content string) (list []object) {
	if content == "images" {
		for _, ref := range st.list(h) {
			list = append(list, ref.describe(ref.find(h)))
		}
		return list
	}
	if !st.files {
		return nil
	}
	entries, _ := os.ReadDir(h.file(st.dir(content)))
	for _, entry := range entries {
		ref, err := st.parse(content + "/" + entry.Name())
		info, statErr := entry.Info()
		if err == nil && statErr == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			format := cmp.Or(map[string]string{"iso": "iso", "snippets": "snippet", "vztmpl": "tgz"}[content], ref.format)
			list = append(list, object{"volid": ref.volid(), "format": format, "size": info.Size(), "ctime": info.ModTime().Unix()})
		}
	}
	return list
}

// describe gives an image's row in a listing, whose fields are each plugin's own.
func (r volumeRef) describe(img *image) object {
	o := object{"volid": r.volid(), "vmid": r.owner, "format": r.format, "size": img.size, "ctime": img.created.Unix()}
	switch {
	case r.files:
		if o["used"], o["parent"] = r.used(img), nil; r.base != "" {
			o["parent"] = "../" + r.base
		}
	case r.noun == "rbd":
		delete(o, "ctime")
		if o["name"], o["parent"] = r.name, nil; r.base != "" {
			o["parent"] = r.base + "@__base__"
		}
	case r.noun == "lvm":
		o["ctime"] = fmt.Sprint(o["ctime"])
	}
	return o
}

var imageFile = regexp.MustCompile(`^([^/\s]+)\.(raw|qcow2|vmdk)$`)

func allocateContent(c *call) (any, error) {
	st, err := c.enabledStorage(c.text("storage"), c.host)
	if err != nil {
		return nil, err
	}
	a := allocation{owner: c.vmid(), stem: c.text("filename"), format: cmp.Or(c.text("format"), "raw"), size: param.ParseSize(c.text("size"))}
	if !strings.ContainsAny(c.text("size"), "MG") {
		a.size *= 1024
	}
	switch m := imageFile.FindStringSubmatch(a.stem); {
	case m != nil && c.has("format") && m[2] != a.format:
		return nil, badParam("format", "different storage formats (%s != %s)", a.format, m[2])
	case st.files && m == nil:
		return nil, fail("unable to parse volume filename '%s'", a.stem)
	case st.files:
		a.stem, a.format = m[1], m[2]
	case !strings.HasPrefix(a.stem, fmt.Sprintf("vm-%d-", a.owner)):
		return nil, fail("illegal name '%s' - should be 'vm-%d-*'", a.stem, a.owner)
	}
	ref, err := c.allocate(st, a)
	if err != nil {
		return nil, err
	}
	return ref.volid(), nil
}

// volumeParam takes a volume's name with or without its storage.
func (c *call) volumeParam() (volumeRef, error) {
	id, name, qualified := strings.Cut(c.text("volume"), ":")
	if !qualified {
		id, name = c.text("storage"), id
	}
	if id != c.text("storage") {
		return volumeRef{}, badParam("volume", "storage ID mismatch (%s != %s)\n", id, c.text("storage"))
	}
	return c.volumeRef(id + ":" + name)
}

func readContent(c *call) (any, error) {
	ref, err := c.volumeParam()
	if err != nil {
		return nil, err
	}
	if err := firstError(c.checkVolumeAccess(0, ref.volid()), ref.checkEnabled(c.host)); err != nil {
		return nil, err
	}
	img := ref.find(c.host)
	if img == nil {
		return nil, ref.sizeless()
	}
	if img.size == 0 && c.release >= 9 {
		return nil, fail("volume '%s' has size zero", ref.volid())
	}
	return object{"path": ref.path(), "format": ref.format, "size": img.size, "used": ref.used(img)}, nil
}

func deleteContent(c *call) (any, error) {
	ref, err := c.volumeParam()
	if err = firstError(err, c.require("/storage/"+c.text("storage"), "Datastore.Allocate")); err != nil {
		return nil, err
	}
	id := ref.id
	if ref.owner != 0 {
		id = fmt.Sprintf("%d@%s", ref.owner, id)
	}
	return c.awaitTask(c.fork("imgdel", id, func(j *job) error {
		if err := j.work(); err != nil {
			return err
		}
		if err := j.free(ref); err != nil {
			return err
		}
		j.log("Removed volume '%s'", ref.volid())
		return nil
	}), c.number("delay"), "")
}
