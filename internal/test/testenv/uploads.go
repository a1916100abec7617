package testenv

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"terraform-provider-pve/internal/pvesim"
)

// SeedsOnHosts returns HOST/FILE for each cloud-init image in the storage local that is neither deleted nor blank.
func (s *Sim) SeedsOnHosts() (seeds []string) {
	s.API.t.Helper()
	var hosts []struct{ Node string }
	s.API.Get(&hosts, "/nodes")
	for _, host := range hosts {
		files, err := filepath.Glob(filepath.Join(s.HostRoot(host.Node), "var/lib/vz/import/*"))
		must(s.API.t, err)
		for _, file := range files {
			content, err := os.ReadFile(file)
			must(s.API.t, err)
			if bytes.Contains(bytes.ToLower(content), []byte("cidata")) {
				seeds = append(seeds, host.Node+"/"+filepath.Base(file))
			}
		}
	}
	slices.Sort(seeds)
	return seeds
}

// RefuseErasing fails every delete of a seed, and from the first of those on, every upload.
func (s *Sim) RefuseErasing() (mend func()) {
	var (
		full    = pvesim.Fault{Method: http.MethodPost, Path: "/upload$", Status: http.StatusInternalServerError, Message: "No space left on device"}
		once    sync.Once
		unblock = func() {}
	)
	allow := s.Inject(pvesim.Fault{
		Method: http.MethodDelete, Path: `/content/.*(/pve-k8s_.*|_seed)\.raw$`, Status: http.StatusForbidden, Message: "Permission check failed",
		Before: func() { once.Do(func() { unblock = s.Inject(full) }) },
	})
	return func() {
		allow()
		once.Do(func() {})
		unblock()
	}
}
