package image

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAListIsReadFromEachSpellingOfItsPlace(t *testing.T) {
	hash := strings.Repeat("ab", 32)
	files := map[string]string{
		"/SHA256SUMS": hash + " *a+b latest.img\n", "/a+b latest.img.CHECKSUM": "SHA256 (a-20260101.img) = " + hash,
		"/other.img.CHECKSUM": hash + "  other.img", "/login": "<html>", "/huge": strings.Repeat("x", listLimitMiB<<20+1),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, found := files[r.URL.Path]; found {
			_, _ = w.Write([]byte(text))
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	local := filepath.Join(t.TempDir(), "sums")
	expect.NoError(t, os.WriteFile(local, []byte(files["/SHA256SUMS"]), 0o600))
	private := strings.Replace(server.URL, "//", "//me:hunter2@", 1)
	imageURL, err := ParseURL(server.URL + "/a%2Bb%20latest.img?signed=1")
	expect.NoError(t, err)

	for given, want := range map[string]string{
		server.URL + "/SHA256SUMS":                hash,
		" file:" + server.URL + "/SHA256SUMS\n":   hash,
		server.URL + "/a+b%20latest.img.CHECKSUM": hash,
		"file:" + local:                           hash,
		"file://" + local:                         hash,
		server.URL + "/other.img.CHECKSUM":        `no entry for "a+b latest.img"`,
		server.URL + "/login":                     "web page",
		server.URL + "/huge":                      "larger than 4 MiB",
		private + "/absent?key=hunter2":           "404 Not Found",
		"ftp://me:hunter2@127.0.0.1/SHA256SUMS":   "must start with https://",
		"file:":                                   "must start with https://",
	} {
		source, got := Source{URL: imageURL}, ""
		if source.List, err = ParseList(given); err == nil {
			sum, readErr := source.ListedChecksum(t.Context())
			got, err = sum.Hex, readErr
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
	for _, literal := range []string{"", hash, "sha256:" + hash, hash + "  https://127.0.0.1/a.img", "SHA256 (https://127.0.0.1/a.img) = " + hash} {
		if list, err := ParseList(literal); list != nil || err != nil {
			t.Errorf("%q is taken for a list: %v", literal, err)
		}
	}
}
