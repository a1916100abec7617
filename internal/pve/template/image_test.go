package template_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"terraform-provider-pve/internal/pve/template"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func packed(t *testing.T, plain []byte) []byte {
	var out bytes.Buffer
	packer, err := xz.NewWriter(&out)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := packer.Write(plain); err != nil || packer.Close() != nil {
		t.Fatal("packing failed: ", err)
	}
	return out.Bytes()
}

func TestEachKindOfImageGivesADiskOfItsRealSize(t *testing.T) {
	t.Parallel()
	raw := make([]byte, 4<<20)
	files := map[string][]byte{
		"/disk.img": raw, "/misnamed.raw": testenv.QCOW2(2), "/talos.raw.xz": packed(t, raw), "/unnamed": packed(t, testenv.QCOW2(6)), "/private.qcow2": testenv.QCOW2(7),
	}
	sim, server := testenv.Start(t), serve(t, files)
	before, all := holdings(sim), map[string]int{}
	for file, size := range map[string]string{"disk.img": "4M", "misnamed.raw": "2G", "talos.raw.xz": "4M", "unnamed": "6G", "private.qcow2": "7G"} {
		s, spec := newState(t, sim), template.Spec{Name: strings.Split(file, ".")[0], Storage: "ceph-vm"}
		if spec.Name == "private" {
			spec.Image = fromURL(t, strings.Replace(server, "//", "//me:hunter2@", 1)+"/"+file+"?sig=hunter2", "")
			result := s.apply(spec).ExpectSuccess().ExpectWarning("private is not verified")
			expect.Equal(t, "whether the URL's secret got out", strings.Contains(fmt.Sprint(sim.Requests(), result), "hunter2"), false)
		} else {
			spec.Image = fromURL(t, server+"/"+file, sum(files["/"+file]))
			s.apply(spec).ExpectSuccess()
		}
		all[file] = s.IDs["pve1"]
		expect.Equal(t, "the disk of "+file, sim.API.VM(all[file]).Option("scsi0", "size"), size)
	}
	expectOnly(t, sim, before, all)
}

func TestBadImagesAreNamedAndLeaveNothing(t *testing.T) {
	t.Parallel()
	sim, server := testenv.Start(t), serve(t, map[string][]byte{"/a.xz": packed(t, testenv.QCOW2(1)), "/login": []byte("<html>Sign in</html>")})
	before := holdings(sim)
	for _, c := range []struct {
		name, path, checksum string
		phrases              []string
	}{
		{"inner", "/a.xz", sum(testenv.QCOW2(1)), []string{"before any unpacking"}},
		{"page", "/login", "", []string{"web page"}},
		{"gone", "/gone.img", "", []string{"could not download"}},
		{"ubuntu-shared", "/a.xz", "", []string{"ubuntu-shared already exists", "left alone"}},
	} {
		newState(t, sim).apply(template.Spec{Name: c.name, Storage: "ceph-vm", Image: fromURL(t, server+c.path, c.checksum)}).ExpectError(c.phrases...)
	}
	expectOnly(t, sim, before, nil)
}
