package node

import (
	"crypto/rand"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// mark says in a VM's description whose node it is. The description is the only free text that
// the clone call can set, so no VM of ours ever exists unmarked.
type mark struct {
	// ID ties the mark to its VM: a copy made by hand carries it along, but under another id.
	ID            int
	Cluster, Name string
	Role          Role
	Group         string
	// Claim is new for each create, so that one which resumes a VM takes it from any earlier state.
	Claim string
	// Unfinished holds until a Terraform state knows of the VM.
	Unfinished bool
	// Template is the id of the template that an unfinished VM was cloned from.
	Template      int
	OwnKubernetes bool
	// Stopped tells that the VM is meant to be off.
	Stopped bool
}

var markLine = regexp.MustCompile(`(?m)^pve-k8s/v1 (\S+)[ \t\r]*$`)

func newClaim() string { return strings.ToLower(rand.Text()[:12]) }

// describing returns the mark brought up to date with a spec.
func (m mark) describing(s Spec) mark {
	m.Cluster, m.Name, m.Role, m.Group = s.Cluster, s.Name, s.Role, s.group()
	m.OwnKubernetes, m.Stopped = s.OwnKubernetes, !s.Started
	return m
}

// after returns a description made of the user's text and the mark.
func (m mark) after(text string) string {
	fields := url.Values{
		"id": {strconv.Itoa(m.ID)}, "cluster": {m.Cluster}, "name": {m.Name},
		"role": {string(m.Role)}, "group": {m.Group}, "claim": {m.Claim},
	}
	if m.Unfinished {
		fields.Set("unfinished", strconv.Itoa(m.Template))
	}
	if m.OwnKubernetes {
		fields.Set("kubernetes", "1")
	}
	if m.Stopped {
		fields.Set("stopped", "1")
	}
	return strings.TrimSpace(text + "\n\npve-k8s/v1 " + fields.Encode())
}

// splitDescription parts the user's text from the mark of VM id, which is nil if there is none.
func splitDescription(description string, id int) (string, *mark) {
	matches := markLine.FindAllStringSubmatchIndex(description, -1)
	if matches == nil {
		return normalizeDescription(description), nil
	}
	// Ours is written last, whatever the user's text imitates.
	last := matches[len(matches)-1]
	fields, err := url.ParseQuery(description[last[2]:last[3]])
	if err != nil || fields.Get("id") != strconv.Itoa(id) {
		return normalizeDescription(description), nil
	}
	m := &mark{
		ID: id, Cluster: fields.Get("cluster"), Name: fields.Get("name"),
		Role: Role(fields.Get("role")), Group: fields.Get("group"), Claim: fields.Get("claim"),
		Unfinished: fields.Has("unfinished"), OwnKubernetes: fields.Has("kubernetes"), Stopped: fields.Has("stopped"),
	}
	m.Template, _ = strconv.Atoi(fields.Get("unfinished"))
	return normalizeDescription(strings.TrimSpace(description[:last[0]]) + description[last[1]:]), m
}
