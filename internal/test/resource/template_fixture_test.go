package resource

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-pve/internal/test/testenv"
)

const templateAddress = "pve_k8s_template.t"

func sum(file []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(file)) }

type imageServer struct {
	*httptest.Server
	requests atomic.Int32
}

func serveImages(t *testing.T, files map[string][]byte) *imageServer {
	s := &imageServer{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if file, ok := files[r.URL.Path]; ok {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file))
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func template(name, storage, image string, more ...string) string {
	return fmt.Sprintf("resource \"pve_k8s_template\" %q {\nname = %q\nstorage = %q\nimage = { %s }\n%s\n}\n",
		name, name, storage, image, strings.Join(more, "\n"))
}

func (s *imageServer) image(path, checksum string) string {
	return fmt.Sprintf("url = %q, checksum = %q", s.URL+path, checksum)
}

func templateCopies(t *testing.T, ws *testenv.Workspace) (ids map[string]int) {
	t.Helper()
	if err := ws.Resource(templateAddress).Get("vm_ids").Decode(&ids); err != nil {
		t.Fatal(err)
	}
	return ids
}

// holdings lists every guest, and every volume on every host.
func holdings(sim *testenv.Sim) (all []string) {
	var guests []struct{ ID string }
	sim.API.Get(&guests, "/cluster/resources", "type=vm")
	for _, guest := range guests {
		all = append(all, guest.ID)
	}
	for _, host := range []string{"pve1", "pve2", "pve3"} {
		for _, storage := range []string{"local", "local-lvm", "ceph-vm"} {
			all = append(all, sim.API.Volumes(host, storage)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// expectOnly wants nothing new since before but these VMs and their volumes, and nothing gone.
func expectOnly(t *testing.T, sim *testenv.Sim, before []string, ids map[string]int) {
	t.Helper()
	got := slices.DeleteFunc(holdings(sim), func(item string) bool {
		for _, id := range ids {
			if item == fmt.Sprint("qemu/", id) || strings.Contains(item, fmt.Sprintf("-%d-disk-0", id)) || strings.Contains(item, fmt.Sprintf("-%d-cloudinit", id)) {
				return true
			}
		}
		return false
	})
	if !slices.Equal(got, before) {
		t.Fatalf("beside %v, Proxmox holds\n%q; want\n%q", ids, got, before)
	}
}

func nodeOfTemplate(more string) string {
	return `resource "pve_k8s_node_vm" "n" {
		cluster  = "prod"
		name     = "prod-w-1"
		template = pve_k8s_template.t.ref
		` + more + "\n}\n"
}
