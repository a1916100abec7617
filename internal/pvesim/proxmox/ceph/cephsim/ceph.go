package cephsim

import (
	"fmt"
	"math"
)

// cephCommand takes between least and most words after its name.
type cephCommand struct {
	name        string
	least, most int
	run         func(*Cluster, arguments) Result
}

var cephCommands = []cephCommand{
	{"fsid", 0, 0, (*Cluster).showFSID},
	{"status", 0, 0, (*Cluster).showStatus},
	{"health", 0, 1, (*Cluster).showHealth},
	{"mon dump", 0, 0, (*Cluster).dumpMonitors},
	{"auth get", 1, 1, named((*Cluster).authGet)},
	{"auth get-key|auth print-key", 1, 1, named((*Cluster).authGetKey)},
	{"auth get-or-create", 1, math.MaxInt, withCaps((*Cluster).authGetOrCreate)},
	{"auth add", 1, math.MaxInt, withCaps((*Cluster).authAdd)},
	{"auth caps", 2, math.MaxInt, withCaps((*Cluster).authCaps)},
	{"auth rm|auth del", 1, 1, named((*Cluster).authRemove)},
	{"auth ls|auth list", 0, 0, (*Cluster).authList},
	{"config-key get", 1, 1, (*Cluster).getKey},
	{"config-key set|config-key put", 1, 2, (*Cluster).setKey},
	{"config-key rm|config-key del", 1, 1, (*Cluster).removeKey},
	{"config-key exists", 1, 1, (*Cluster).keyExists},
	{"config-key ls|config-key list", 0, 0, (*Cluster).listKeys},
	{"osd crush rule dump", 0, 0, (*Cluster).dumpRules},
	{"osd pool ls", 0, 1, (*Cluster).listPools},
	{"osd pool create", 1, 2, (*Cluster).createPool},
	{"osd pool delete|osd pool rm", 1, 2, (*Cluster).deletePool},
	{"osd pool get", 2, 2, onPool((*pool).get)},
	{"osd pool set", 3, 3, onPool((*pool).set)},
	{"osd pool application get", 1, 3, onPool((*pool).getApplication)},
	{"osd pool application enable", 2, 2, onPool((*pool).enableApplication)},
	{"osd pool application set", 4, 4, onPool((*pool).setApplicationKey)},
	{"osd pool application rm", 3, 3, onPool((*pool).removeApplicationKey)},
}

var cephOptions = map[string]string{"-f": "format", "--format": "format", "--connect-timeout": "timeout"}

func (c *Cluster) ceph(args []string) Result {
	line := parseArguments(args, cephOptions, "--yes-i-really-mean-it", "--yes-i-really-really-mean-it")
	for _, command := range cephCommands {
		a, ok := line.after(command.name)
		if !ok || a.unknown != "" || len(a.words) < command.least || len(a.words) > command.most {
			continue
		}
		result := command.run(c, a)
		if a.json() {
			result.Stdout = "\n" + result.Stdout
		}
		return result
	}
	return refuse(einval, "invalid command")
}

func refuse(errno int, format string, args ...any) Result {
	return Result{Exit: errno, Stderr: fmt.Sprintf("Error %s: %s\n", errnoNames[errno], fmt.Sprintf(format, args...))}
}

// done reports a success, which Ceph does on stderr.
func done(format string, args ...any) Result {
	return Result{Stderr: fmt.Sprintf(format, args...) + "\n"}
}

// show answers in the format that was asked for. Without a plain form, JSON is indented.
func (a arguments) show(value any, plain ...string) Result {
	switch {
	case a.options["format"] == "json":
		return Result{Stdout: encode(value, false)}
	case a.json() || plain == nil:
		return Result{Stdout: encode(value, true) + "\n"}
	}
	return Result{Stdout: lines(plain)}
}

func (c *Cluster) getKey(a arguments) Result {
	value, ok := c.configKeys[a.word(0)]
	if !ok {
		return refuse(enoent, "")
	}
	return Result{Stdout: value}
}

func (c *Cluster) setKey(a arguments) Result {
	c.configKeys[a.word(0)] = a.word(1)
	return done("set %s", a.word(0))
}

func (c *Cluster) removeKey(a arguments) Result {
	delete(c.configKeys, a.word(0))
	return done("key deleted")
}

func (c *Cluster) keyExists(a arguments) Result {
	if _, ok := c.configKeys[a.word(0)]; !ok {
		return refuse(enoent, "key '%s' doesn't exist", a.word(0))
	}
	return done("key '%s' exists", a.word(0))
}

func (c *Cluster) listKeys(a arguments) Result { return a.show(names(c.configKeys)) }
