package cephsim

import (
	"cmp"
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

// target is what an rbd command acts on.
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
