package faults

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"time"

	"terraform-provider-pve/internal/test/testenv"
)

// templateImages are as much of each format as anything reads.
var templateImages = func() map[string][]byte {
	iso := func(label string) []byte { return append(make([]byte, 0x8001), "CD001"+label...) }
	return map[string][]byte{"old.img": testenv.QCOW2(3), "new.img": testenv.QCOW2(4), "old.iso": iso("old"), "new.iso": iso("new")}
}()

func offerImages(r *rig) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(templateImages[request.URL.Path[1:]]))
	}))
	r.t.Cleanup(server.Close)
	r.ws.WriteFile("images.tf", fmt.Sprintf("locals { images = %q }", server.URL))
	r.ws.WriteFile("old.img", string(templateImages["old.img"]))
}

func fromURL(name string) string {
	return fmt.Sprintf(`image = { url = "${local.images}/%s", checksum = "sha256:%x" }`, name, sha256.Sum256(templateImages[name]))
}

func k8sTemplate(settings, image string) string {
	return fmt.Sprintf("resource \"pve_k8s_template\" \"one\" {\nname = \"base\"\n%s\n%s\n}\n", settings, image)
}

func templateScenario(name string, steps ...step) scenario {
	return scenario{
		name: "template-" + name, resource: "pve_k8s_template", arrange: offerImages, steps: steps,
		noise: []*regexp.Regexp{regexp.MustCompile(`(owner=)\w+`)},
	}
}

const (
	onSharedStorage = `storage = "ceph-vm"`
	onTwoHosts      = "storage = \"local-lvm\"\nhosts = [\"pve1\", \"pve2\"]\npool = \"foreign\""
	onOneHost       = "storage = \"local-lvm\"\nhosts = [\"pve1\"]"
)

var _ = register(
	templateScenario("url",
		step{name: "create", config: k8sTemplate(onSharedStorage, fromURL("old.img"))},
		step{name: "new-image", config: k8sTemplate(onSharedStorage, fromURL("new.img"))},
		step{name: "delete"}),
	templateScenario("file-per-host",
		step{name: "create", config: k8sTemplate(onTwoHosts, `image = { path = "old.img" }`)},
		step{name: "delete"}),
	templateScenario("iso",
		step{name: "create", config: k8sTemplate(onOneHost, fromURL("old.iso"))},
		step{name: "new-image", config: k8sTemplate(onOneHost, fromURL("new.iso"))},
		step{name: "delete"}),
	templateScenario("prepare",
		step{name: "create", config: k8sTemplate(onSharedStorage+"\ndisk_gib = 8\nprepare = {}", fromURL("old.img"))}),
	templateScenario("uefi",
		step{name: "create", config: k8sTemplate(onSharedStorage+"\nsecure_boot = true\ntpm = true\nprepare = {}", fromURL("old.img"))}),
)
