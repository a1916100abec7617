package testenv

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim"
)

// BareToken is the id of WithBareToken's token.
const BareToken = "tf@pve!ci"

// WithBareToken adds a user and its token as `pveum` makes them: with separate privileges, and none yet.
func WithBareToken() Option {
	return WithWorld(func(w *pvesim.World) {
		w.Users = append(w.Users, pvesim.User{ID: "tf@pve", Tokens: []pvesim.Token{{Name: "ci", PrivilegeSeparation: true}}})
	})
}

// WithStockStorage gives `local` only the content types that Proxmox 8's installer does.
func WithStockStorage() Option {
	return WithWorld(func(w *pvesim.World) {
		local := slices.IndexFunc(w.Storages, func(s pvesim.Storage) bool { return s.ID == "local" })
		w.Storages[local].Content = []string{"iso", "vztmpl", "backup"}
	})
}

var rootCommand = regexp.MustCompile(`(?m)^ +(pveum|pvesm) .*$`)

// echoCommands makes a shell print each command's words, as the real programs would get them.
const echoCommands = `pveum() { printf '%s\t' pveum "$@"; echo; }; pvesm() { printf '%s\t' pvesm "$@"; echo; }` + "\n"

// RunPrintedGrants does what root would by pasting the `pveum` and `pvesm` commands of a run's errors
// into a shell. It leaves out those for another Proxmox, and tells whether there were any.
func (s *Sim) RunPrintedGrants(result *Result) bool {
	t := s.API.t
	t.Helper()
	var pasted []string
	for _, d := range result.Errors {
		if !strings.Contains(d.Detail, "the cluster at ") || strings.Contains(d.Detail, "the cluster at "+s.URL()+":") {
			pasted = append(pasted, rootCommand.FindAllString(d.Detail, -1)...)
		}
	}
	output, err := exec.Command("sh", "-ec", echoCommands+strings.Join(pasted, "\n")).Output()
	must(t, err)
	for line := range strings.Lines(string(output)) {
		s.runAsRoot(strings.Split(strings.TrimSuffix(line, "\t\n"), "\t"))
	}
	return len(pasted) > 0
}

func (s *Sim) runAsRoot(words []string) {
	s.API.t.Helper()
	// The last word before the options names the object.
	first := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "--") })
	if first < 2 || (len(words)-first)%2 != 0 {
		s.API.t.Fatalf("cannot run %q", words)
	}
	var options []string
	for pair := range slices.Chunk(words[first:], 2) {
		options = append(options, strings.TrimPrefix(pair[0], "--")+"="+pair[1])
	}
	switch object := words[first-1]; strings.Join(words[:first-1], " ") {
	case "pveum role add":
		var roles []struct{ RoleID string }
		if s.API.Get(&roles, "/access/roles"); !slices.Contains(roles, struct{ RoleID string }{object}) {
			s.API.Do("POST", "/access/roles", append(options, "roleid="+object)...)
		}
	case "pveum acl modify":
		s.API.Do("PUT", "/access/acl", append(options, "path="+object)...)
	case "pvesm set":
		s.API.Do("PUT", "/storage/"+object, options...)
	default:
		s.API.t.Fatalf("cannot run %q", words)
	}
}

// mostRounds is how often a user should have to paste commands.
const mostRounds = 2

// ApplyPastingGrants applies, and pastes what a refused plan prints into each Proxmox. It fails on a
// third refusal, and on one that comes only once the apply has begun.
func (w *Workspace) ApplyPastingGrants(sims ...*Sim) *Result {
	w.t.Helper()
	for round := 1; ; round++ {
		result := w.Try("apply")
		if result.ExitCode == 0 {
			return result
		}
		pasted := false
		for _, sim := range sims {
			pasted = sim.RunPrintedGrants(result) || pasted
		}
		if !pasted || round > mostRounds || strings.Contains(result.Stdout, `"type":"apply_errored"`) {
			w.t.Fatalf("attempt %d: %s", round, result)
		}
	}
}
