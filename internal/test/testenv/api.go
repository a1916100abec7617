package testenv

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/test/testenv/await"
)

// IdleConnTimeout drops a connection well before Proxmox does, after five seconds. A write that
// meets Proxmox's close fails, and net/http does not repeat it.
const IdleConnTimeout = time.Second

// API is a Proxmox client for arranging and asserting. It shares no code with the provider's.
// Paths are below /api2/json, and params are "name=value".
type API struct {
	t           testing.TB
	base, token string
	client      *http.Client
}

// NewAPI connects as PVE_ENDPOINT, PVE_API_TOKEN, PVE_CA_CERTIFICATE and PVE_INSECURE in env say.
func NewAPI(t testing.TB, env map[string]string) *API {
	t.Helper()
	insecure, _ := strconv.ParseBool(env["PVE_INSECURE"])
	config := &tls.Config{InsecureSkipVerify: insecure}
	if ca := env["PVE_CA_CERTIFICATE"]; ca != "" {
		text := []byte(ca)
		if !strings.Contains(ca, "-----BEGIN") {
			var err error
			text, err = os.ReadFile(ca)
			must(t, err)
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(text)
	}
	transport := &http.Transport{TLSClientConfig: config, IdleConnTimeout: IdleConnTimeout}
	t.Cleanup(transport.CloseIdleConnections)
	base := strings.TrimSuffix(strings.TrimRight(env["PVE_ENDPOINT"], "/"), "/api2/json")
	return &API{t: t, base: base, token: env["PVE_API_TOKEN"], client: &http.Client{Transport: transport, Timeout: await.Patience}}
}

// As returns a client that uses another token.
func (a *API) As(token string) *API {
	other := *a
	other.token = token
	return &other
}

func (a *API) send(method, path string, params []string) ([]byte, error) {
	values := url.Values{}
	for _, param := range params {
		name, value, _ := strings.Cut(param, "=")
		values.Add(name, value)
	}
	target, form := a.base+path, values.Encode()
	if form != "" && (method == http.MethodGet || method == http.MethodDelete) {
		target, form = target+"?"+form, ""
	}
	req, err := http.NewRequest(method, target, strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "PVEAPIToken="+a.token)
	if form != "" {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s %s", method, path, resp.Status, body)
	}
	return body, err
}

// Try makes one call and decodes its data into out, which may be nil.
func (a *API) Try(out any, method, path string, params ...string) error {
	body, err := a.send(method, "/api2/json"+path, params)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, &struct{ Data any }{out})
}

// Get reads into out.
func (a *API) Get(out any, path string, params ...string) {
	a.t.Helper()
	must(a.t, a.Try(out, http.MethodGet, path, params...))
}

// Do makes a call that must succeed, and waits for its task if it starts one.
func (a *API) Do(method, path string, params ...string) {
	a.t.Helper()
	must(a.t, a.TryTask(method, path, params...))
}

// TryTask is Do, but returns the call's or the task's failure.
func (a *API) TryTask(method, path string, params ...string) error {
	var data Text
	if err := a.Try(&data, method, path, params...); err != nil || !strings.HasPrefix(string(data), "UPID:") {
		return err
	}
	upid := string(data)
	statusPath := fmt.Sprintf("/nodes/%s/tasks/%s/status", strings.Split(upid, ":")[1], url.PathEscape(upid))
	for deadline := time.Now().Add(await.Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var task struct{ Status, ExitStatus string }
		switch err := a.Try(&task, http.MethodGet, statusPath); {
		case err != nil:
			return err
		case task.Status == "running":
		case task.ExitStatus == "OK" || strings.HasPrefix(task.ExitStatus, "WARNINGS"):
			return nil
		default:
			return fmt.Errorf("%s %s: the task failed: %s", method, path, task.ExitStatus)
		}
	}
	return fmt.Errorf("%s %s: the task is still running", method, path)
}

// Text is any JSON value as text: a string without its quotes, null as "", the rest as written.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = Text(data)
	}
	return nil
}
