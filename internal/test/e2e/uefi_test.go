//go:build e2e

package e2e_test

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

const uefiConfig = `
resource "pve_k8s_template" "uefi" {
  name        = "uefi"
  storage     = "ceph-vm"
  image       = { url = "%[1]s/uefi.qcow2", checksum = "%[1]s/SHA256SUMS" }
  secure_boot = true
  tpm         = true
  prepare = {
    user_data = "#cloud-config\npackages: [conntrack]\n"
    proxy     = { http = "http://builder:%[2]s@%[3]s" }
  }
}

resource "pve_k8s_node_vm" "n" {
  for_each = { drive = null, disk = "#!/bin/sh\necho from the seed >/etc/seeded\n" }

  cluster      = "uefi"
  name         = each.key
  template     = pve_k8s_template.uefi.ref
  linked_clone = each.key == "drive"
  cores        = 1
  memory_mib   = 1024
  cloud_init   = { user_data = each.value }
}
`

// endorsementKey prints the RSA key that swtpm_setup keeps at 0x81010001. The bytes are a TPM2_ReadPublic.
const endorsementKey = `python3 -c "
tpm = open('/dev/tpmrm0', 'r+b', buffering=0)
tpm.write(bytes.fromhex('80010000000e0000017381010001'))
reply = tpm.read(4096)
assert reply[6:10] == bytes(4) and len(reply) > 256, reply.hex()
print(reply[10:].hex())"`

func TestClonesOfAUEFITemplateBootSecurelyWithTPMsOfTheirOwn(t *testing.T) {
	const password = "proxy-password-of-the-build"
	c := &cluster{rig: startRig(t), t: t}
	c.guests.emulates = func(string) bool { return true }
	proxy, packages := startPackageProxy(t, "builder:"+password)
	c.vmsBefore, c.workspace = c.API.VMNames(), c.Workspace(t).Write(fmt.Sprintf(uefiConfig, serveUEFIImage(t), password, proxy))
	finish := func(command string) { c.finish(c.workspace.Start(command)).ExpectSuccess() }

	c.stage("one apply prepares the template through a proxy, and makes a linked and a full clone", func() {
		finish("apply")
		for _, name := range []string{"qemu-guest-agent", "conntrack"} {
			_, proxied := packages.Load(name)
			c.expect("whether "+name+" came through the proxy", fmt.Sprint(proxied), "true")
		}
	})
	keys := map[string]string{}
	c.stage("both booted by UEFI with Secure Boot, read their seeds, and have different TPMs", func() {
		for _, name := range []string{"drive", "disk"} {
			c.shell(name, "cloud-init status --wait; true")
			c.expect("its name", c.shell(name, "hostname"), name)
			c.expect("its chipset", c.shell(name, "grep -o Q35 /sys/class/dmi/id/product_name"), "Q35")
			c.expect("its SecureBoot variable", c.shell(name, "od -An -tu1 -j4 /sys/firmware/efi/efivars/SecureBoot-*"), "1")
			c.expect("its TPM's version", c.shell(name, "cat /sys/class/tpm/tpm0/tpm_version_major"), "2")
			// The agent logs this command, so the brackets keep the patterns from matching themselves.
			search := fmt.Sprintf("grep -rls -e '[%c]%s' -e '[%c]%s' /etc /var/lib/cloud /var/log /root; true", password[0], password[1:], proxy[0], proxy[1:])
			c.expect("what is left of the proxy", c.shell(name, search), "")
			keys[name] = c.shell(name, endorsementKey)
		}
		c.expect("the cloud-init drive", c.shell("drive", "blkid -t LABEL=cidata -o device"), "/dev/sr0")
		c.expect("the seed disk's script", c.shell("disk", "cat /etc/seeded"), "from the seed")
		c.expect("whether they share an endorsement key", fmt.Sprint(keys["drive"] == keys["disk"]), "false")
		c.workspace.ExpectEmptyPlan()
	})
	c.stage("a TPM keeps its key through a power cut", func() {
		c.shell("drive", "sync")
		c.cutPower("drive")
		c.expect("its endorsement key", c.shell("drive", endorsementKey), keys["drive"])
	})
	c.stage("destroy leaves nothing", func() {
		finish("destroy")
		c.expect("the VMs", strings.Join(c.API.VMNames(), " "), strings.Join(c.vmsBefore, " "))
	})
}

// serveUEFIImage returns the URL of a folder with the image and its SHA256SUMS.
func serveUEFIImage(t *testing.T) string {
	root, err := daemon.ModuleRoot()
	must(t, err)
	image := filepath.Join(root, ".tools", "e2e", "uefi.qcow2")
	sum, _ := digest(t, image)
	routes := http.NewServeMux()
	routes.HandleFunc("/uefi.qcow2", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, image) })
	routes.HandleFunc("/SHA256SUMS", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "%s *uefi.qcow2\n", strings.TrimPrefix(sum, "sha256:"))
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

// startPackageProxy asks for a login, and takes every request to the mirror. It returns its address, and the packages that it was asked for.
func startPackageProxy(t *testing.T, login string) (string, *sync.Map) {
	packages := &sync.Map{}
	mirror := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1"})
	mirror.Transport = &http.Transport{}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(login)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		name, _, _ := strings.Cut(filepath.Base(r.URL.Path), "_")
		packages.Store(name, true)
		mirror.ServeHTTP(w, r)
	})}
	listener, err := net.Listen("tcp", gateway+":0")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { must(t, server.Close()) })
	return listener.Addr().String(), packages
}
