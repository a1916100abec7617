package cephsim

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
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

// arguments is a command line with its options taken out.
type arguments struct {
	words   []string
	options map[string]string
	unknown string // the first option that the program does not have
}

// parseArguments maps each spelling of an option that takes a value to its name. Switches take none.
func parseArguments(args []string, valued map[string]string, switches ...string) arguments {
	a := arguments{options: map[string]string{}}
	for i := 0; i < len(args); i++ {
		spelling, value, attached := strings.Cut(args[i], "=")
		switch name := valued[spelling]; {
		case args[i] == "--":
			a.words = append(a.words, args[i+1:]...)
			return a
		case name != "" && attached:
			a.options[name] = value
		case name != "" && i+1 < len(args):
			i++
			a.options[name] = args[i]
		case slices.Contains(switches, args[i]):
			a.options[strings.TrimLeft(args[i], "-")] = ""
		case !strings.HasPrefix(args[i], "-"):
			a.words = append(a.words, args[i])
		case a.unknown == "":
			a.unknown = args[i]
		}
	}
	return a
}

// after returns the words that follow a command, one of whose spellings ("auth rm|auth del") leads.
func (a arguments) after(command string) (arguments, bool) {
	for spelling := range strings.SplitSeq(command, "|") {
		prefix := strings.Fields(spelling)
		if len(a.words) >= len(prefix) && slices.Equal(a.words[:len(prefix)], prefix) {
			a.words = a.words[len(prefix):]
			return a, true
		}
	}
	return a, false
}

func (a arguments) has(option string) bool { _, ok := a.options[option]; return ok }
func (a arguments) json() bool             { return strings.HasPrefix(a.options["format"], "json") }

// word is empty past the end.
func (a arguments) word(i int) string {
	if i < len(a.words) {
		return a.words[i]
	}
	return ""
}

// entity is a cephx user.
type entity struct {
	Name string            `json:"entity"`
	Key  string            `json:"key"`
	Caps map[string]string `json:"caps"`
}

func (c *Cluster) addEntity(name string, caps map[string]string) {
	// A key is its cipher (1 is AES), its time of creation, its length and the secret.
	now, secret := time.Now(), make([]byte, 16)
	_, _ = rand.Read(secret)
	key := binary.LittleEndian.AppendUint32([]byte{1, 0}, uint32(now.Unix()))
	key = binary.LittleEndian.AppendUint32(key, uint32(now.Nanosecond()))
	key = append(append(key, 16, 0), secret...)
	c.entities[name] = &entity{name, base64.StdEncoding.EncodeToString(key), caps}
}

var entityName = regexp.MustCompile(`^(auth|mon|osd|mds|mgr|client)\.`)

// named checks the entity's name before it runs a command.
func named(run func(*Cluster, arguments) Result) func(*Cluster, arguments) Result {
	return func(c *Cluster, a arguments) Result {
		if !entityName.MatchString(a.word(0)) {
			return refuse(einval, "invalid entity_auth %s", a.word(0))
		}
		return run(c, a)
	}
}

func (c *Cluster) authGet(a arguments) Result {
	e := c.entities[a.word(0)]
	if e == nil {
		return refuse(enoent, "failed to find %s in keyring", a.word(0))
	}
	keyring := e.keyring()
	for _, daemon := range names(e.Caps) {
		keyring = append(keyring, fmt.Sprintf("\tcaps %s = %q", daemon, e.Caps[daemon]))
	}
	result := a.show([]*entity{e}, keyring...)
	result.Stderr = "exported keyring for " + e.Name + "\n"
	return result
}

func (e *entity) keyring() []string { return []string{"[" + e.Name + "]", "\tkey = " + e.Key} }

func (c *Cluster) authGetKey(a arguments) Result {
	e := c.entities[a.word(0)]
	switch {
	case e == nil:
		return refuse(enoent, "don't have %s", a.word(0))
	case a.json():
		return a.show(object{"key": e.Key})
	}
	return Result{Stdout: e.Key}
}

// authGetOrCreate compares only the caps that it is given.
func (c *Cluster) authGetOrCreate(a arguments, caps map[string]string) Result {
	if c.entities[a.word(0)] == nil {
		c.addEntity(a.word(0), caps)
	}
	e := c.entities[a.word(0)]
	for _, daemon := range names(caps) {
		if held, ok := e.Caps[daemon]; !ok || held != caps[daemon] {
			return refuse(einval, "key for %s exists but cap %s does not match", e.Name, daemon)
		}
	}
	return a.show([]*entity{e}, e.keyring()...)
}

func (c *Cluster) authAdd(a arguments, caps map[string]string) Result {
	e := c.entities[a.word(0)]
	switch {
	case e == nil:
		c.addEntity(a.word(0), caps)
		return done("added key for %s", a.word(0))
	case !maps.Equal(e.Caps, caps):
		return refuse(einval, "entity %s exists but caps do not match", e.Name)
	}
	return Result{}
}

func (c *Cluster) authCaps(a arguments, caps map[string]string) Result {
	e := c.entities[a.word(0)]
	if e == nil {
		return refuse(enoent, "couldn't find entry %s", a.word(0))
	}
	e.Caps = caps
	return done("updated caps for %s", e.Name)
}

func (c *Cluster) authRemove(a arguments) Result {
	if c.entities[a.word(0)] == nil {
		return done("entity %s does not exist", a.word(0))
	}
	delete(c.entities, a.word(0))
	return done("updated")
}

func (c *Cluster) authList(a arguments) Result {
	all, plain := []*entity{}, []string{}
	for _, name := range names(c.entities) {
		e := c.entities[name]
		all, plain = append(all, e), append(plain, name, "\tkey: "+e.Key)
		for _, daemon := range names(e.Caps) {
			plain = append(plain, fmt.Sprintf("\tcaps: [%s] %s", daemon, e.Caps[daemon]))
		}
	}
	result := a.show(object{"auth_dump": all}, plain...)
	if !a.json() {
		result.Stderr = "installed auth entries:\n\n"
	}
	return result
}

// The common part of the daemons' grammars: profiles and rights, narrowed by named values.
const (
	capValue  = `(?:[\w./-]+\*?|"[^"]*"|'[^']*')`
	capRights = `(?:\*|all\b|[rwx]+\b|class-read|class-write)`
	capScope  = `(?:(?:pool|namespace|object_prefix|path|fsname|network)[= ] *` + capValue + `|tag \w+ [\w*]+=[\w.*-]+)`
	capGrant  = `(?:(?:allow +)?profile[= ] *` + capValue + `|allow +command[= ] *` + capValue + `|allow(?: +` + capRights + `)+)(?: +` + capScope + `)*`
)

var capGrammar = regexp.MustCompile(`^ *(?:` + capGrant + `(?: *[,;] *` + capGrant + `)* *)?`)

// withCaps reads the pairs of daemon and capability that follow an entity's name.
func withCaps(run func(*Cluster, arguments, map[string]string) Result) func(*Cluster, arguments) Result {
	return named(func(c *Cluster, a arguments) Result {
		caps := map[string]string{}
		for pair := range slices.Chunk(a.words[1:], 2) {
			if len(pair) < 2 {
				return refuse(einval, "bad capabilities request; odd number of arguments")
			}
			daemon, text := pair[0], pair[1]
			if !slices.Contains([]string{"mon", "osd", "mgr", "mds"}, daemon) {
				return refuse(einval, "unknown cap type '%s'", daemon)
			}
			if rest := text[len(capGrammar.FindString(text)):]; rest != "" {
				return refuse(einval, "%s capability parse failed, stopped at '%s' of '%s'", daemon, rest, text)
			}
			caps[daemon] = text
		}
		return run(c, a, caps)
	})
}
