package manifests

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/saved"
)

func TestAManifestReadsAlikeHoweverItWasSaved(t *testing.T) {
	read := func(text string) (string, error) {
		objects, err := Entry{Name: "app", Replace: map[string]string{"VALUE": "zoë"}}.objects(text)
		var all string
		for _, o := range objects {
			all += fmt.Sprintln(o.Object)
		}
		return all, err
	}
	const namespace, settings = "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n", "data:\n  a: |\n    VALUE\n    b\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\n"
	saved.Alike(t, namespace+"---\n"+settings, read)
	saved.Joined(t, namespace, "---\n", settings, read)
	if _, err := read(settings + saved.Aliases(17)); err == nil || !strings.Contains(err.Error(), "aliases written out, it is larger than 16 MiB") {
		t.Errorf("got %v", err)
	}
}
