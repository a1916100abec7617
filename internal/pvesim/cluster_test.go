package pvesim_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
)

func TestListingLagsButTagsAreLive(t *testing.T) {
	w := quickWorld()
	w.StatsInterval = time.Hour
	c := start(t, pvesim.Options{World: w})
	c.must("POST /nodes/pve1/qemu", "vmid=100", "name=fresh", "tags=k8s")
	listing := c.call("GET /cluster/resources", "type=vm")
	contains(t, listing, `"status":"unknown","tags":"k8s"`, "ubuntu-shared")
	lacks(t, listing, "fresh")
}

func TestContainersTakeAnID(t *testing.T) {
	w := quickWorld()
	w.Containers = []pvesim.Container{{ID: 100, Host: "pve1", Name: "dns", Running: true}}
	c := start(t, pvesim.Options{World: w})
	contains(t, c.call("GET /cluster/nextid"), "101")
	contains(t, c.call("GET /cluster/resources"), "lxc/100")
	contains(t, c.call("GET "+vm100+"/config"), "does not exist")
	contains(t, c.try(cloneLocal, "newid=100"), "File exists")
}

func TestMappedDeviceServesOneVMAtATime(t *testing.T) {
	w := quickWorld()
	w.PCIMappings = []pvesim.PCIMapping{{ID: "gpu", DeviceID: "10de:2236", Devices: map[string][]string{"pve1": {"0000:01:00.0"}}}}
	c := start(t, pvesim.Options{World: w})
	c.must("POST /nodes/pve1/qemu", "vmid=100", "hostpci0=mapping=gpu", "start=1")
	c.must("POST /nodes/pve1/qemu", "vmid=101", "hostpci0=mapping=gpu")
	contains(t, c.try("POST /nodes/pve1/qemu/101/status/start"), "already in use by VMID '100'")
	contains(t, c.try("POST /nodes/pve1/qemu/101/migrate", "target=pve2"), "missing mapped devices")
}

func TestUpgradeDropsPrivilegesThatRelease9Lacks(t *testing.T) {
	c := start(t, pvesim.Options{World: pvesim.DefaultWorld(8, 1, 16)})
	c.must("POST /access/roles", "roleid=Agent", "privs=VM.Audit,VM.Monitor")
	c.send(http.MethodPost, "/sim/upgrade", "", nil)
	contains(t, c.call("GET /version"), `"release":"9.`)
	contains(t, c.call("GET /access/roles/Agent"), `{"VM.Audit":1}`)
}

func TestChunkedBodiesAreRefused(t *testing.T) {
	c := start(t, pvesim.Options{})
	unknownLength := io.MultiReader(strings.NewReader("poolid=a"))
	contains(t, c.send(http.MethodPost, "/api2/json/pools", "application/x-www-form-urlencoded", unknownLength), "501 chunked")
}

func TestRequestLogHoldsNoSecrets(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	c := start(t, pvesim.Options{RequestLog: log})
	contains(t, c.call("POST /access/ticket", "username=root@pam", "password="+c.RootPassword()), "PVE:root@pam:")
	c.must("PUT /nodes/pve1/qemu/9000/config", "cipassword=hunter2")
	c.upload("seed.raw", []byte("hunter2"))
	text, err := os.ReadFile(log.Name())
	if err != nil {
		t.Fatal(err)
	}
	contains(t, string(text), `"path":"/access/ticket"`, `"filename":"seed.raw"`, `"status":200`)
	for _, secret := range []string{"hunter2", c.RootPassword()} {
		lacks(t, string(text)+fmt.Sprint(c.Requests()), secret)
	}
}

func TestRequestsAreHeldAgainstThePublishedSchema(t *testing.T) {
	const schema = `{"PUT /nodes/{node}/qemu/{vmid}/config": {"parameters": {"additionalProperties": 0, "properties": {
		"node": {"type": "string"}, "vmid": {"type": "integer"}, "cores": {"type": "integer", "maximum": "8"},
		"serial[n]": {"type": "string", "optional": 1, "pattern": "(?^:socket)"}}}}}`
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "pve-9.0.json"), []byte(schema), 0o600); err != nil {
		t.Fatal(err)
	}
	c := start(t, pvesim.Options{SchemaDir: dir})
	c.must("PUT /nodes/pve1/qemu/9000/config", "cores=8", "serial0=socket")
	if found := c.SchemaViolations(); len(found) > 0 {
		t.Fatal(found)
	}
	c.call("PUT "+vm100+"/config", "cores=9", "serial1=plug", "tablet=1")
	c.call("PUT " + vm100 + "/config")
	c.call("GET /version")
	contains(t, strings.Join(c.SchemaViolations(), "\n"),
		"cores: value must have a maximum", "serial1: value does not match", "tablet: property is not defined", "cores: property is missing", "no such operation")
}
