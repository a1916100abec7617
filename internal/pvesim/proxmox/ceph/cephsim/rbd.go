package cephsim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
)

// rbdCommand takes one word, whose last part names a pool, a namespace or an image.
type rbdCommand struct {
	name    string
	kind    targetKind
	options []string
	run     func(target, arguments) Result
}

type targetKind int

const (
	kindPool targetKind = iota
	kindNewNamespace
	kindPoolOrNamespace // a pool, or a namespace that exists
	kindImage
)

var rbdCommands = []rbdCommand{
	{"pool init", kindPool, []string{"pool", "force"}, target.initPool},
	{"namespace ls|namespace list", kindPool, []string{"pool", "format"}, target.listNamespaces},
	{"namespace create", kindNewNamespace, []string{"pool", "namespace"}, target.createNamespace},
	{"ls|list", kindPoolOrNamespace, []string{"pool", "namespace", "format"}, target.listImages},
	{"trash ls|trash list", kindPoolOrNamespace, []string{"pool", "namespace", "format", "all", "a"}, target.listTrash},
	{"create", kindImage, []string{"pool", "namespace", "size"}, target.createImage},
	{"rm|remove", kindImage, []string{"pool", "namespace", "no-progress"}, target.removeImage},
	{"trash mv|trash move", kindImage, []string{"pool", "namespace"}, target.trashImage},
}

// Unlike ceph, rbd has neither -f nor --connect-timeout.
var rbdOptions = map[string]string{
	"-p": "pool", "--pool": "pool", "--namespace": "namespace", "--format": "format", "-s": "size", "--size": "size",
}

type target struct {
	*pool
	space, image string
	disks        []string // Proxmox's images in the same place
}

func rbdError(errno int, format string, args ...any) Result {
	return Result{Exit: errno, Stderr: "rbd: " + fmt.Sprintf(format, args...) + "\n"}
}

func (c *Cluster) rbd(args []string) Result {
	line := parseArguments(args, rbdOptions, "--all", "-a", "--force", "--no-progress")
	for _, command := range rbdCommands {
		a, ok := line.after(command.name)
		if !ok {
			continue
		}
		for _, option := range names(a.options) {
			if !slices.Contains(command.options, option) {
				a.unknown = "--" + option
			}
		}
		switch {
		case a.unknown == "-f" || (a.unknown == "" && len(a.words) > 1):
			return rbdError(1, "too many arguments")
		case a.unknown != "":
			return rbdError(1, "unrecognised option '%s'", a.unknown)
		}
		result := c.runRBD(command, a)
		if command.name == "ls|list" && result.Exit == enoent {
			result.Stderr += "rbd: listing images failed: (2) No such file or directory\n"
		}
		return result
	}
	return Result{Exit: 1, Stderr: fmt.Sprintf("error: unknown option '%s'\n\n", strings.Join(line.words, " "))}
}

func (c *Cluster) runRBD(command rbdCommand, a arguments) Result {
	var t target
	place := a.word(0)
	if command.kind == kindImage {
		cut := strings.LastIndex(place, "/")
		if place, t.image = place[:max(cut, 0)], place[cut+1:]; t.image == "" {
			return rbdError(einval, "image name was not specified")
		}
	}
	poolName, space, _ := strings.Cut(place, "/")
	poolName = cmp.Or(poolName, a.options["pool"], "rbd")
	t.pool, t.space = c.pools[poolName], cmp.Or(space, a.options["namespace"])
	switch {
	case t.pool == nil:
		return rbdError(enoent, "error opening pool '%s': (2) No such file or directory", poolName)
	case command.kind >= kindPoolOrNamespace && t.namespaces[t.space] == nil:
		return rbdError(enoent, "namespace '%s' does not exist.", t.space)
	case t.space == "":
		t.disks = c.hosts.Disks(poolName)
	}
	return command.run(t, a)
}

type namespace struct {
	images map[string]string // ids by name
	trash  map[string]string // names by id
}

func newNamespace() *namespace {
	return &namespace{images: map[string]string{}, trash: map[string]string{}}
}

func listing(a arguments, value any, plain []string) Result {
	if a.json() {
		return Result{Stdout: encode(value, false) + "\n"}
	}
	return Result{Stdout: lines(plain)}
}

func (t target) initPool(a arguments) Result {
	if !t.enable("rbd", a.has("force")) {
		// The program complains, and still exits with 0.
		return rbdError(0, "pool already registered to a different application.")
	}
	t.initialized = true
	return Result{}
}

func (t target) listNamespaces(a arguments) Result {
	spaces := names(t.namespaces)[1:]
	list := []object{}
	for _, name := range spaces {
		list = append(list, object{"name": name})
	}
	if len(spaces) > 0 {
		spaces = slices.Insert(spaces, 0, "NAME")
	}
	return listing(a, list, spaces)
}

func (t target) createNamespace(arguments) Result {
	switch {
	case t.space == "":
		return rbdError(einval, "namespace name was not specified")
	case t.namespaces[t.space] != nil:
		return rbdError(eexist, "failed to created namespace: (17) File exists")
	}
	t.namespaces[t.space] = newNamespace()
	return Result{}
}

func (t target) images() []string {
	all := append(names(t.namespaces[t.space].images), t.disks...)
	slices.Sort(all)
	return all
}

func (t target) listImages(a arguments) Result { return listing(a, t.images(), t.images()) }

func (t target) listTrash(a arguments) Result {
	trash := t.namespaces[t.space].trash
	list, plain := []object{}, []string{}
	for _, id := range names(trash) {
		list, plain = append(list, object{"id": id, "name": trash[id]}), append(plain, id+" "+trash[id])
	}
	return listing(a, list, plain)
}

func (t target) createImage(a arguments) Result {
	switch {
	case !a.has("size"):
		return rbdError(einval, "must specify --size <M/G/T>")
	case slices.Contains(t.images(), t.image):
		return rbdError(eexist, "create error: (17) File exists")
	}
	id := make([]byte, 6)
	_, _ = rand.Read(id)
	t.namespaces[t.space].images[t.image] = fmt.Sprintf("%x", id)
	return Result{}
}

// take removes an image from the list. Proxmox's disks are removed through Proxmox alone.
func (t target) take(action string) (id string, refusal Result) {
	images := t.namespaces[t.space].images
	switch id = images[t.image]; {
	case slices.Contains(t.disks, t.image):
		return "", rbdError(ebusy, "%s error: (16) Device or resource busy", action)
	case id == "":
		return "", rbdError(enoent, "%s error: (2) No such file or directory", action)
	}
	delete(images, t.image)
	return id, Result{}
}

func (t target) removeImage(a arguments) Result {
	id, result := t.take("delete")
	switch {
	case a.has("no-progress"):
	case id == "":
		result.Stderr = "\rRemoving image: 0% complete...failed.\n" + result.Stderr
	default:
		result.Stderr = "\rRemoving image: 100% complete...done.\n"
	}
	return result
}

func (t target) trashImage(arguments) Result {
	id, result := t.take("deferred delete")
	if id != "" {
		t.namespaces[t.space].trash[id] = t.image
	}
	return result
}
