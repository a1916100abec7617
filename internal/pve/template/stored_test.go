package template

import (
	"os/exec"
	"testing"

	"terraform-provider-pve/internal/base/checksum"
	"terraform-provider-pve/internal/pve/image"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/test/testenv/need"
)

// A release that changed the digest would outdate every node.
func TestDigestAndMarkStayAsReleased(t *testing.T) {
	spec := Spec{Image: image.Source{Checksum: checksum.Sum{Algorithm: "md5", Hex: "00"}}, DiskGiB: 8, Prepare: &Preparation{Revision: "1"}}
	if got, err := spec.Digest(t.Context()); got != "b3a7976e49c9" || err != nil {
		t.Errorf("the digest is %s, %v", got, err)
	}
	const description = "notes\n\npve-k8s-template/v1 content=abc&id=9000&name=t&owner=me&stage=ready"
	mk, _ := mark.ReadTemplate(description, 9000)
	if want := (mark.Template{ID: 9000, Name: "t", Content: "abc", Owner: "me", Stage: mark.Ready}); mk != want || mk.Description(description) != description {
		t.Errorf("the mark is %+v, written as %q", mk, mk.Description(description))
	}
	if _, ours := mark.ReadTemplate(description, 9001); ours {
		t.Error("a clone made by hand is taken for ours")
	}
}

// It is no cloud-config, so `cloud-init schema` has nothing to check in it.
func TestPreparationScriptPassesShellcheck(t *testing.T) {
	if shellcheck, ok := need.System(t, "shellcheck"); ok {
		if out, err := exec.CommandContext(t.Context(), shellcheck, "prepare.sh").CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	}
}
