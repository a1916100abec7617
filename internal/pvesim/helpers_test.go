package pvesim_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv/await"
)

// cluster is a simulator and an administrator's client for it.
type cluster struct {
	*pvesim.Server
	t      *testing.T
	url    string
	client *http.Client
}

// quickWorld is the default world with short waits and no lag.
func quickWorld() pvesim.World {
	w := pvesim.DefaultWorld(9, 3, 64)
	w.TimeScale, w.StatsInterval = 0.01, 0
	return w
}

func start(t *testing.T, options pvesim.Options) *cluster {
	t.Helper()
	if options.World.Release == 0 {
		options.World = quickWorld()
	}
	server, err := pvesim.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(server.CACertificate()))
	return &cluster{server, t, server.URL(), &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Second}}}
}

// onFakeClock runs a test whose outcome depends on when things happen. Time passes only while everything waits,
// so the machine's speed changes nothing and no wait is real.
func onFakeClock(t *testing.T, options pvesim.Options, test func(*testing.T, *cluster)) {
	t.Helper()
	if options.World.Release == 0 {
		options.World = quickWorld()
	}
	synctest.Test(t, func(t *testing.T) {
		server, transport, err := pvesim.StartInMemory(options, t.TempDir())
		defer func() { _ = server.Close() }()
		if err != nil {
			t.Fatal(err)
		}
		test(t, &cluster{server, t, "https://pve1", &http.Client{Transport: transport}})
	})
}

// send returns the reply's data as JSON, or for a failure its status line.
func (c *cluster) send(method, path, contentType string, body io.Reader) string {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, body)
	if err != nil {
		c.t.Fatal(err)
	}
	request.Header.Set("Authorization", "PVEAPIToken="+c.AdminToken())
	request.Header.Set("Content-Type", contentType)
	response, err := c.client.Do(request)
	if err != nil {
		return "no reply"
	}
	defer func() { _ = response.Body.Close() }()
	var reply struct{ Data json.RawMessage }
	if response.StatusCode != http.StatusOK || json.NewDecoder(response.Body).Decode(&reply) != nil {
		return response.Status
	}
	return string(reply.Data)
}

// call takes "METHOD /path" and name=value parameters.
func (c *cluster) call(request string, params ...string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	form := url.Values{}
	for _, p := range params {
		name, value, _ := strings.Cut(p, "=")
		form.Add(name, value)
	}
	if method == http.MethodGet || method == http.MethodDelete {
		return c.send(method, "/api2/json"+path+"?"+form.Encode(), "", nil)
	}
	return c.send(method, "/api2/json"+path, "application/x-www-form-urlencoded", strings.NewReader(form.Encode()))
}

// wait turns a reply into its task's exit status. A call that finished at once is OK.
func (c *cluster) wait(reply string) string {
	c.t.Helper()
	var upid string
	if reply == "null" {
		return "OK"
	}
	if json.Unmarshal([]byte(reply), &upid) != nil {
		return reply
	}
	var status struct{ ExitStatus string }
	await.For(c.t, "the task to end", func() bool {
		text := c.call("GET /nodes/" + strings.Split(upid, ":")[1] + "/tasks/" + upid + "/status")
		return json.Unmarshal([]byte(text), &status) == nil && status.ExitStatus != ""
	})
	return status.ExitStatus
}

func (c *cluster) try(request string, params ...string) string {
	c.t.Helper()
	return c.wait(c.call(request, params...))
}

func (c *cluster) must(request string, params ...string) {
	c.t.Helper()
	if outcome := c.try(request, params...); outcome != "OK" {
		c.t.Fatalf("%s: %s", request, outcome)
	}
}

func (c *cluster) upload(name string, data []byte) {
	c.t.Helper()
	contains(c.t, c.wait(c.sendFile("pve1", name, data)), "OK")
}

func (c *cluster) sendFile(host, name string, data []byte) string {
	c.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField("content", "import")
	file, _ := form.CreateFormFile("filename", name)
	_, _ = file.Write(data)
	_ = form.Close()
	return c.send(http.MethodPost, "/api2/json/nodes/"+host+"/storage/local/upload", form.FormDataContentType(), &body)
}

func contains(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from %s", want, got)
		}
	}
}

func lacks(t *testing.T, got, unwanted string) {
	t.Helper()
	if strings.Contains(got, unwanted) {
		t.Errorf("%q is in %s", unwanted, got)
	}
}

const (
	vm100       = "/nodes/pve1/qemu/100"
	cloneLocal  = "POST /nodes/pve1/qemu/9000/clone"
	cloneShared = "POST /nodes/pve1/qemu/9001/clone"
)
