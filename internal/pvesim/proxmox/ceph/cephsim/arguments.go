package cephsim

import (
	"slices"
	"strings"
)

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
