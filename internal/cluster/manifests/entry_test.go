package manifests

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
)

const (
	secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\nstringData:\n  k: "
	sample = secret + "|\n    hunter2\n    two\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\ndata: {day: 2024-01-02, at: '0644'}\n"
)

func TestBadManifestsAreRefusedWithoutQuotingThem(t *testing.T) {
	for want, e := range map[string]Entry{
		"near line 6":              {Content: secret + "hunter2: x: y\n"},
		"in document 1":            {Content: secret + "*hunter2\n"},
		"map of strings":           {Content: secret + "[hunter2]\n"},
		"not base64":               {Content: strings.Replace(secret, "stringData", "data", 1) + "hunter2!\n"},
		`"---"`:                    {Content: secret + "hunter2\n" + secret + "x\n"},
		"not a Kubernetes object":  {Content: "hunter2.yaml"},
		"needs an apiVersion":      {Content: "password: hunter2"},
		"metadata.name":            {Content: strings.Replace(sample, "name: a", "name: ../x", 1)},
		"metadata.namespace":       {Content: strings.Replace(sample, "name: a", "name: a\n  namespace: 7", 1)},
		"is not an object":         {Content: "kind: List\nitems: [hunter2]"},
		"given twice":              {Content: sample + "---\n" + sample},
		"larger than 16 MiB":       {Content: strings.Repeat("#", maxBytes+1)},
		"replace: It is larger":    {Content: strings.Repeat("#", 5000), Replace: map[string]string{"#": strings.Repeat("#", 5000)}},
		"more than 2000 objects":   {Content: strings.Repeat(sample+"---\n", MaxObjects/2+1)},
		`does not contain "three"`: {Content: sample, Replace: map[string]string{"three": ""}},
		"overlap":                  {Content: sample, Replace: map[string]string{"name": "", "name: a": ""}},
		`has no "Secret/b"`:        {Content: sample, Omit: []string{"Secret/b"}},
		"file(PATH)":               {URL: "./cni.yaml", Checksum: strings.Repeat("a", 64)},
		"not a checksum":           {URL: "http://127.0.0.1/", Checksum: "abc"},
	} {
		e.Name = "mine"
		p, ok := errors.AsType[*problem.Problem](Check([]Entry{e}))
		if !ok {
			t.Errorf("%s: not refused", want)
			continue
		}
		if got := p.Attribute + ": " + p.Detail + p.Summary; !strings.Contains(got, want) || !strings.HasPrefix(got, `manifests["mine"]`) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s", want, got)
		}
	}
}

func fieldsOf(t *testing.T, e Entry) (fields []map[string]any) {
	t.Helper()
	objects, err := e.load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range objects {
		fields = append(fields, o.Object)
	}
	return fields
}

func TestOtherSpellingsGiveTheSameObjects(t *testing.T) {
	want := fieldsOf(t, Entry{Content: `{"apiVersion": "v1", "kind": "List", "items": [
	{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "uid": "x"}, "data": {"k": "aHVudGVyMgp0d28K"}},
	{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}, "data": {"day": "2024-01-02", "at": "0644"}}]}`})
	for i, e := range []Entry{
		{Content: sample},
		{Content: "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), Replace: map[string]string{"hunter2\n    two": "hunter2\r\n    two"}},
		{Content: "---\n# nothing\n--- # more\n" + sample + "...\n---\n"},
		{Content: sample + "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: c}", Omit: []string{"namespace/c"}},
		{Content: strings.Replace(sample, "two", "one", 1), Replace: map[string]string{"    one": "    two"}},
	} {
		if got := fieldsOf(t, e); len(got) != 2 || !reflect.DeepEqual(got, want) {
			t.Errorf("spelling %d gives %v, not %v", i, got, want)
		}
	}
}

func TestNoDamageToASecretBringsItIntoAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	const marks = "*&!|>{}[]:,-#'\"\t\n %?"
	for range 3000 {
		text := sample
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text))
			text = text[:at] + string(marks[random.IntN(len(marks))]) + text[at+random.IntN(2):]
		}
		if err := Check([]Entry{{Content: text}}); strings.Contains(fmt.Sprint(err), "hunter") {
			t.Fatalf("%q: %v", text, err)
		}
	}
}
