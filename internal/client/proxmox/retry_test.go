package proxmox

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/base/problem"
)

const noWorker = "got no worker upid - start worker failed"

func TestOnlyFailuresThatPassAndDidNoWorkAreRetried(t *testing.T) {
	var (
		read   = request{method: http.MethodGet, path: "/pools"}
		acl    = request{method: http.MethodPut, path: "/access/acl"}
		clone  = request{method: http.MethodPost, path: "/nodes/pve1/qemu/100/clone"}
		resize = request{method: http.MethodPut, path: "/nodes/pve1/qemu/100/resize"}
		upload = request{method: http.MethodPost, path: "/nodes/pve2/storage/local/upload", upload: &uploadBody{}}
	)
	refusal := func(message string) error { return &APIError{Status: http.StatusInternalServerError, Message: message} }
	task := func(status string, log ...string) error { return &TaskError{ExitStatus: status, LogTail: log} }
	lost := unknownOutcome{io.EOF}
	for _, c := range []struct {
		request request
		err     error
		retried bool
	}{
		{clone, refusal(noWorker), true},
		{clone, refusal("unable to fork worker - Cannot allocate memory"), true},
		{clone, task("migration aborted: " + noWorker), false},
		{clone, refusal("unable to create VM 101: config file already exists"), false},
		{clone, lost, false},
		{clone, &APIError{Status: 595, Message: "Connection refused"}, true},
		{clone, &APIError{Status: 595, Message: "No route to host"}, false},
		{clone, refusal("RPCEnvironment init request failed: ipcc_send_rec[1] failed: Connection refused"), true},
		{read, refusal("ipcc_send_rec[4] failed: Connection refused"), true},
		{acl, refusal("ipcc_send_rec[4] failed: Connection refused"), false},
		{acl, refusal("ACL update failed: cfs-lock 'file-user_cfg' error: got lock request timeout"), true},
		{acl, refusal("ACL update failed: cfs-lock 'file-user_cfg' error: no quorum!"), false},
		{acl, refusal("'file-user_cfg'-locked command timed out - aborting"), false},
		{clone, refusal("cfs-lock 'storage-ceph' error: got lock request timeout"), false},
		{upload, lost, true},
		{upload, refusal("can't activate storage 'local' on node 'pve2': command '/usr/bin/ssh' failed: exit code 255"), true},
		{upload, refusal("can't activate storage 'nfs' on node 'pve2': command '/usr/bin/ssh' failed: exit code 2"), false},
		{upload, task("import failed: exit code 1", "lost connection"), true},
		{upload, task("import failed: cp: No space left on device"), false},
		{upload, task("checksum mismatch: got 'a' != expect 'b'"), false},
		{resize, task("command '/usr/bin/qemu-img resize' failed: got timeout"), true},
		{resize, task("disk 'scsi0' does not exist"), false},
		{resize, task("can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout"), false},
		{clone, task("command '/usr/bin/qemu-img' failed: got timeout"), false},
		{read, refusal("rbd error: got timeout"), true},
		{request{method: http.MethodGet, path: "/nodes/pve1/qemu/100/agent/info"}, refusal("qga command 'guest-info' failed - got timeout"), false},
	} {
		if got := c.request.attemptsFor(c.err) > 1; got != c.retried {
			t.Errorf("%s after %q: retried is %t", c.request, c.err, got)
		}
	}
}

func TestEveryWayToStartATaskOutlastsALostWorker(t *testing.T) {
	vm := VM{Host: "pve1", ID: 100}
	for name, c := range map[string]struct {
		call    func(context.Context, *Client) error
		warning string
	}{
		"task":   {call: runClone},
		"start":  {call: func(ctx context.Context, c *Client) error { return c.Start(ctx, vm) }},
		"put":    {call: func(ctx context.Context, c *Client) error { return c.Put(ctx, "/cluster/sdn", nil, nil) }},
		"create": {func(ctx context.Context, c *Client) error { return c.CreateVM(ctx, vm, "", nil) }, "qm unlock 100"},
		"upload": {uploadSeed, "rm /var/tmp/pveupload-*"},
	} {
		t.Run(name, func(t *testing.T) {
			e := startEndpoint(t, inTurn(refusing("500 "+noWorker, ""), taskHandler(taskEnded("OK"))))
			ctx, warnings := problem.Collect(t.Context())
			if err := c.call(ctx, clientFor(t, e.URL)); err != nil {
				t.Fatal(err)
			}
			if list := warnings.List(); (len(list) > 0) != (c.warning != "") || len(list) > 0 && !strings.Contains(list[0].Detail, c.warning) {
				t.Errorf("warnings: %v", list)
			}
		})
	}
}

func uploadSeed(ctx context.Context, c *Client) error {
	return c.UploadImport(ctx, "pve2", "local", "a.raw", []byte("seed"))
}

func TestAnUploadThatIsCutOffIsSentAgainButNotForever(t *testing.T) {
	if err := uploadSeed(t.Context(), clientFor(t, startEndpoint(t, inTurn(hangingUp, hangingUp, taskHandler(taskEnded("OK")))).URL)); err != nil {
		t.Fatal(err)
	}
	broken := startEndpoint(t, hangingUp)
	if err := uploadSeed(t.Context(), clientFor(t, broken.URL)); !IsOutcomeUnknown(err) || broken.requests.Load() != 6 {
		t.Fatalf("%d requests, %v", broken.requests.Load(), err)
	}
}

func TestATaskThatProxmoxCouldNotListIsNotTakenForRefused(t *testing.T) {
	e := startEndpoint(t, refusing("500 can't lock file '/var/log/pve/tasks/.active.lock' - got timeout", ""))
	if err := runClone(t.Context(), clientFor(t, e.URL)); !IsOutcomeUnknown(err) || IsLockContention(err) || e.requests.Load() != 1 {
		t.Fatalf("%d requests, %v", e.requests.Load(), err)
	}
}

func TestUploadsShareAQueueAcrossHostsAndSilentAgentsLeaveAWorkerFree(t *testing.T) {
	upload := func(host string, size int64) request {
		return request{method: http.MethodPost, path: Path("nodes", host, "storage", "local", "upload"), upload: &uploadBody{size: size}}
	}
	agent := func(method, host string) request {
		return request{method: method, path: VM{Host: host, ID: 100}.path("agent", "ping")}
	}
	var s slots
	for _, r := range []request{
		upload("pve2", 1<<30), upload("pve2", 1<<10), upload("pve3", 1<<10),
		agent(http.MethodGet, "pve1"), agent(http.MethodPost, "pve1"), agent(http.MethodGet, "pve2"),
	} {
		if _, err := s.take(t.Context(), r); err != nil {
			t.Fatal(err)
		}
	}
	for _, r := range []request{upload("pve4", 1<<30), upload("pve4", 1<<10), agent(http.MethodGet, "pve1")} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, err := s.take(ctx, r); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s did not have to wait: %v", r, err)
		}
		cancel()
	}
}
