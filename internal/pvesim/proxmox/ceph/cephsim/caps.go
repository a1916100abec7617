package cephsim

import (
	"regexp"
	"slices"
)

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
