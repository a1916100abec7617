package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestVersionsCompareByNumber(t *testing.T) {
	for text, want := range map[string]bool{
		"OpenTofu v1.11.0\non linux_amd64":                             true,
		"Terraform v2.0.0-beta1":                                       true,
		"Terraform v1.9.8\nYour version is old! The latest is 1.15.5.": false,
		"no version": false,
	} {
		if got := atLeast(text, "1.11"); got != want {
			t.Errorf("%q is at least 1.11: %t", text, got)
		}
	}
}

func TestADownloadMustMatchItsChecksum(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if filepath.Ext(r.URL.Path) == ".sha256" {
			fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte("/intact")))
		} else {
			fmt.Fprint(w, r.URL.Path)
		}
	}))
	defer server.Close()
	for name, want := range map[string]bool{"/intact": true, "/damaged": false} {
		path := filepath.Join(t.TempDir(), "program")
		err := fetchChecked(server.URL+name, path)
		if _, statErr := os.Stat(path); (err == nil) != want || (statErr == nil) != want {
			t.Errorf("%s: %v, %v", name, err, statErr)
		}
	}
}

func TestAFailedFetchSaysWhatToPutOnPath(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PATH", "") // Without an installer or Go, nothing is downloaded.
	for name, want := range map[string]string{"tofu": "put version 1.11 or later on PATH", "goreleaser": "put it on PATH"} {
		if err := fetch([]string{name}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
