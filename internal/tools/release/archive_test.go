//go:build release

package release_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func (r *release) providerBinary() string { return "terraform-provider-pve_v" + r.version }

func (r *release) providerFiles(t *testing.T) fs.FS {
	t.Helper()
	archive, err := zip.OpenReader(filepath.Join(r.dist, r.asset(platform+".zip")))
	must(t, err)
	t.Cleanup(func() { must(t, archive.Close()) })
	return archive
}

func (r *release) checkLayout(t *testing.T) {
	for binary, files := range map[string]fs.FS{r.providerBinary(): r.providerFiles(t), "pvesim": os.DirFS(r.simulator)} {
		names, err := fs.Glob(files, "*")
		must(t, err)
		if want := []string{"LICENSE", "THIRD_PARTY_NOTICES", binary}; !slices.Equal(names, want) {
			t.Errorf("an archive holds %q, not %q", names, want)
		}
	}

	manifest := read(t, r.source, "terraform-registry-manifest.json")
	want := fmt.Sprintf("%x  %s\n%x  %s\n",
		sha256.Sum256(read(t, r.dist, r.asset(platform+".zip"))), r.asset(platform+".zip"), sha256.Sum256(manifest), r.asset("manifest.json"))
	if got := string(read(t, r.dist, r.asset("SHA256SUMS"))); got != want {
		t.Errorf("the checksums are\n%snot\n%s", got, want)
	}

	var parsed struct {
		Version  int
		Metadata struct {
			Protocols []string `json:"protocol_versions"`
		}
	}
	must(t, json.Unmarshal(manifest, &parsed))
	if parsed.Version != 1 || !slices.Equal(parsed.Metadata.Protocols, []string{"6.0"}) {
		t.Errorf("the manifest is %s", manifest)
	}
}

func (r *release) checkSignatures(t *testing.T) {
	sh, sums := shell{t: t, dir: r.dist, env: r.env}, r.asset("SHA256SUMS")
	sh.run("gpg", "--verify", sums+".sig", sums)
	sh.run("gpg", "--verify", r.simulatorArchive()+".asc", r.simulatorArchive())
	if bytes.HasPrefix(read(t, r.dist, sums+".sig"), []byte("-----")) {
		t.Error("the registries refuse an armoured signature")
	}
}

func (r *release) checkNotices(t *testing.T) {
	for binary, files := range map[string]fs.FS{r.providerBinary(): r.providerFiles(t), "pvesim": os.DirFS(r.simulator)} {
		text := func(name string) string {
			content, err := fs.ReadFile(files, name)
			must(t, err)
			return string(content)
		}
		if !strings.HasPrefix(text("LICENSE"), "Mozilla Public License Version 2.0") {
			t.Errorf("%s is not under MPL-2.0", binary)
		}
		info, err := buildinfo.Read(strings.NewReader(text(binary)))
		must(t, err)
		// Both programs link a YAML library that has a NOTICE file.
		want := []string{info.GoVersion + ": LICENSE", ": NOTICE ====", "Apache License", "The Go Authors"}
		for _, module := range info.Deps {
			want = append(want, "==== "+module.Path+"@"+module.Version+": ")
		}
		notices := text("THIRD_PARTY_NOTICES")
		for _, part := range want {
			if !strings.Contains(notices, part) {
				t.Errorf("the notices of %s lack %q", binary, part)
			}
		}
	}
}
