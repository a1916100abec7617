package compatibility

import (
	"maps"
	"strings"
	"testing"
)

func TestABreakingChangeIsToldFromAnAddition(t *testing.T) {
	t.Parallel()
	required, optional, computed := entry{Type: "string", Required: true}, entry{Type: "string", Optional: true}, entry{Type: "string", Computed: true}
	either, removed := entry{Type: "string", Optional: true, Computed: true}, entry{}
	secret := entry{Type: "string", Computed: true, Sensitive: true}
	released := surface{
		"resource.a": {Type: "block", Version: 1}, "resource.a.name": required, "resource.a.note": optional,
		"resource.a.id": computed, "resource.a.size": either, "resource.a.key": secret,
		"resource.b": {Type: "block", Version: 1}, "identity.a": {Type: "block"}, "identity.a.name": required,
		"function.f": {Type: "function"}, "function.f.0": required, "function.f.arguments": {Type: "1"}, "function.f.result": computed,
		"variable.m": {Type: "block"}, "variable.m.net": {Type: "object", Optional: true}, "variable.m.net.cidr": optional,
		"output.m": {Type: "block"}, "output.m.nodes": {Type: "output", Computed: true},
	}
	for name, c := range map[string]struct {
		edits surface
		want  string
	}{
		"no change":                       {},
		"a new optional attribute":        {edits: surface{"resource.a.more": optional}},
		"a new computed attribute":        {edits: surface{"resource.a.more": computed}},
		"a new resource":                  {edits: surface{"resource.c": {Type: "block"}, "resource.c.name": required}},
		"a new identity":                  {edits: surface{"identity.b": {Type: "block"}, "identity.b.name": required}},
		"a new optional object":           {edits: surface{"resource.a.dns": {Type: "object", Optional: true}, "resource.a.dns.server": required}},
		"required becomes optional":       {edits: surface{"resource.a.name": optional}},
		"computed becomes settable":       {edits: surface{"resource.a.id": either}},
		"a new version with its upgrader": {edits: surface{"resource.b": {Type: "block", Version: 2}}},

		"a removed resource":        {surface{"resource.b": removed}, "resource.b was removed"},
		"a removed attribute":       {surface{"resource.a.note": removed}, "resource.a.note was removed"},
		"another type":              {surface{"resource.a.note": {Type: "list of string", Optional: true}}, "resource.a.note changed from string to list of string"},
		"a new required attribute":  {surface{"resource.a.more": required}, "resource.a.more is new and required"},
		"optional becomes required": {surface{"resource.a.note": required}, "resource.a.note became required"},
		"no longer optional":        {surface{"resource.a.size": computed}, "resource.a.size can no longer be set"},
		"no longer computed":        {surface{"resource.a.size": optional}, "resource.a.size is no longer computed"},
		"newly sensitive":           {surface{"resource.a.id": secret}, "resource.a.id became sensitive"},
		"no longer sensitive":       {surface{"resource.a.key": computed}, "resource.a.key is no longer sensitive"},
		"newly write-only":          {surface{"resource.a.note": {Type: "string", Optional: true, WriteOnly: true}}, "resource.a.note changed whether"},
		"a new version alone":       {surface{"resource.a": {Type: "block", Version: 2}}, "resource.a went from version 1 to 2"},
		"an earlier version":        {surface{"resource.b": {Type: "block"}}, "resource.b went from version 1 to 0"},
		"a new version of identity": {surface{"identity.a": {Type: "block", Version: 1}}, "identity.a went from version 0 to 1"},
		"a new nullable parameter":  {surface{"function.f.1": optional, "function.f.arguments": {Type: "2"}}, "function.f.arguments changed from 1 to 2"},
		"another result":            {surface{"function.f.result": {Type: "number", Computed: true}}, "function.f.result changed"},
		"a new required variable":   {surface{"variable.m.zone": required}, "variable.m.zone is new and required"},
		"a variable's attribute":    {surface{"variable.m.net.cidr": removed}, "variable.m.net.cidr was removed"},
		"a removed output":          {surface{"output.m.nodes": removed}, "output.m.nodes was removed"},
	} {
		current := maps.Clone(released)
		maps.Copy(current, c.edits)
		maps.DeleteFunc(current, func(_ string, e entry) bool { return e == removed })
		got := breakingChanges(released, current, upgraders{"resource.a": {0}, "resource.b": {1}})
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.HasPrefix(got[0], c.want)) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
