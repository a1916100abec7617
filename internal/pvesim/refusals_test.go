package pvesim_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
)

// No recording reaches what this file checks. It follows Proxmox's source.

func TestCommandsDependOnThePowerState(t *testing.T) {
	c := start(t, pvesim.Options{World: quickWorld()})
	contains(t, c.try("POST "+vm100+"/status/suspend"), "unable to find configuration file for VM 100")
	c.must("POST /nodes/pve1/qemu/9001/clone", "newid=100")
	contains(t, c.try("POST "+vm100+"/status/reset"), "VM 100 not running")
	c.must("POST " + vm100 + "/status/start")
	c.must("PUT "+vm100+"/config", "cores=4")
	c.must("POST " + vm100 + "/status/reset")
	contains(t, c.call("GET "+vm100+"/pending"), `"pending":4`)
	c.must("POST " + vm100 + "/status/suspend")
	contains(t, c.try("POST "+vm100+"/status/shutdown"), "VM is paused - cannot shutdown")
	c.must("POST "+vm100+"/status/shutdown", "forceStop=1")
	contains(t, c.call("GET "+vm100+"/status/current"), `"status":"stopped"`)
}

func TestAConfigWriteDuringACloneIsRefusedInEachReleasesWords(t *testing.T) {
	for release, refusal := range map[int]string{8: "can't lock file", 9: "VM is locked (clone)"} {
		w := quickWorld()
		w.Release = release
		c := start(t, pvesim.Options{World: w})
		c.Inject(pvesim.Fault{Path: "/clone$", HoldTaskMidway: make(chan struct{})})
		c.call("POST /nodes/pve1/qemu/9001/clone", "newid=100")
		contains(t, c.call("POST "+vm100+"/config", "cores=4"), refusal)
	}
}

func TestACloneOfASnapshotHasTheSnapshotsHardware(t *testing.T) {
	c := start(t, pvesim.Options{World: worldWithEveryStorage()})
	for id, storage := range map[string]string{"200": "ceph-vm", "201": "zfspool"} {
		c.must("POST /nodes/pve1/qemu", "vmid="+id, "cores=2", "scsi0="+storage+":1")
		c.must("POST /nodes/pve1/qemu/"+id+"/snapshot", "snapname=old")
	}
	c.must("PUT /nodes/pve1/qemu/200/config", "cores=8")
	c.must("PUT /nodes/pve1/qemu/200/resize", "disk=scsi0", "size=5G")
	c.must("POST /nodes/pve1/qemu/200/clone", "newid=100", "snapname=old")
	config := c.call("GET " + vm100 + "/config")
	contains(t, config, `"cores":2`, "vm-100-disk-0,size=1G")
	lacks(t, config, "snaptime")
	contains(t, c.try("POST /nodes/pve1/qemu/201/clone", "newid=101", "snapname=old"), "Full clone feature is not supported for a snapshot of")
}

func TestMalformedOptionsAreRefused(t *testing.T) {
	c := start(t, pvesim.Options{World: quickWorld()})
	c.must("POST /nodes/pve1/qemu", "vmid=100", "cdrom=none", "cpuunits=20000", "hotplug=disk,cpu", "startup=order=1,up=30", "rng0=/dev/urandom")
	contains(t, c.call("GET "+vm100+"/config"), `"ide2":"none,media=cdrom"`, `"cpuunits":10000`)
	for _, option := range []string{
		"hotplug=gpu", "startup=first", "boot=order=efidisk0", "keyboard=xx", "rng0=/dev/zero", "watchdog=model=x",
		"hookscript=local:snippets/none.sh", "efidisk0=ceph-vm:0,import-from=ceph-vm:base-9001-disk-0",
	} {
		contains(t, option+": "+c.try("PUT "+vm100+"/config", option), "400 Parameter verification failed")
	}
}

func TestOnlyRootItselfCopiesAVolume(t *testing.T) {
	c := start(t, pvesim.Options{World: quickWorld()})
	const content = "/nodes/pve1/storage/local-lvm/content"
	c.call("POST "+content, "vmid=9999", "filename=vm-9999-pvc-a", "size=1G")
	contains(t, c.call("POST "+content+"/vm-9999-pvc-a", "target=vm-9999-pvc-b"), "403 Permission check failed (user != root@pam)")

	var session struct{ Ticket, CSRFPreventionToken string }
	if err := json.Unmarshal([]byte(c.call("POST /access/ticket", "username=root@pam", "password="+c.RootPassword())), &session); err != nil {
		t.Fatal(err)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL()+"/api2/json"+content+"/vm-9999-pvc-a",
		strings.NewReader(`{"target": "vm-9999-pvc-b", "target_node": "pve2"}`))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Cookie", "PVEAuthCookie="+url.QueryEscape(session.Ticket))
	request.Header.Set("CSRFPreventionToken", session.CSRFPreventionToken)
	response, err := c.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	contains(t, c.call("GET /nodes/pve2/storage/local-lvm/content"), "local-lvm:vm-9999-pvc-b")
}

func TestDeletingANestedPoolLeavesItsGrantsUntilItsParentGoes(t *testing.T) {
	c := start(t, pvesim.Options{World: quickWorld()})
	c.must("POST /pools", "poolid=a")
	c.must("POST /pools", "poolid=a/b")
	c.must("POST /access/users", "userid=p@pve")
	c.must("PUT /access/acl", "path=/pool/a/b", "roles=PVEAuditor", "users=p@pve")
	contains(t, c.try("POST /pools", "poolid=a b"), "403 Permission check failed (, Pool.Allocate)")
	contains(t, c.try("PUT /pools", "poolid=a", "vms=9000,9000"), "VM 9000 is already a pool member")
	c.must("DELETE /pools", "poolid=a/b")
	contains(t, c.call("GET /access/acl"), "/pool/a/b")
	c.must("DELETE /pools", "poolid=a")
	lacks(t, c.call("GET /access/acl"), "/pool/a/b")
}
