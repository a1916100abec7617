package proxmox

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflogtest"
)

func TestARequestKeepsTheProxysPathAndHeaders(t *testing.T) {
	e := startEndpoint(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen := strings.Join([]string{r.Method, r.RequestURI, string(body), r.Header.Get("X-Portal"), r.Header.Get("Authorization")}, " ")
		answering(fmt.Sprintf("%q", seen))(w, r)
	})
	c := clientWith(t, Config{
		Endpoints: []string{e.URL + "/dc 1/api2/json"}, Token: testToken, Trust: Trust{Insecure: true},
		Headers: map[string]string{"x-portal": "open"},
	})
	path, params := Path("storage", "local:iso/a b"), url.Values{"k": {"1", "a&b"}}
	var put, deleted string
	if err := c.Put(t.Context(), path, params, &put); err != nil {
		t.Fatal(err)
	}
	if err := c.Delete(t.Context(), path, params, &deleted); err != nil {
		t.Fatal(err)
	}
	const uri, headers = " /dc%201/api2/json/storage/local:iso%2Fa%20b", " open PVEAPIToken=" + testToken
	if put != "PUT"+uri+" k=1&k=a%26b"+headers || deleted != "DELETE"+uri+"?k=1&k=a%26b "+headers {
		t.Fatalf("the server saw\n%s\n%s", put, deleted)
	}
}

func TestOnlyATrustedCertificateGetsTheToken(t *testing.T) {
	e := startEndpoint(t, answering("null"))
	pin := Fingerprint(sha256.Sum256(e.Certificate().Raw))
	get := func(endpoint string, trust Trust) error {
		return clientWith(t, Config{Endpoints: []string{endpoint}, Token: testToken, Trust: trust}).Get(t.Context(), "/version", nil, nil)
	}
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: e.Certificate().Raw}))
	trust, err := Trust{}.WithCAs(text)
	if err != nil {
		t.Fatal(err)
	}
	otherName := strings.Replace(e.URL, "127.0.0.1", "localhost", 1)

	wantWords(t, get(e.URL, Trust{}), "not trusted", pin.String(), "ca_certificate")
	wantWords(t, get(otherName, trust), "not trusted", "localhost")
	wantWords(t, get(e.URL, Trust{CAs: trust.CAs, Fingerprints: []Fingerprint{{1}}}), "matches none in tls_fingerprint", pin.String())
	if n := e.requests.Load(); n != 0 {
		t.Fatalf("an untrusted server got %d requests", n)
	}

	if err := get(otherName, Trust{Fingerprints: []Fingerprint{{1}, pin}}); err != nil {
		t.Errorf("with a pin: %v", err)
	}
	for _, newline := range []string{"\n", "\r\n", "\n    ", `\n`, " "} {
		trust, err := Trust{}.WithCAs("\ufeff" + strings.ReplaceAll(text, "\n", newline))
		if err == nil {
			err = get(e.URL, trust)
		}
		if err != nil {
			t.Errorf("with a CA whose lines end in %q: %v", newline, err)
		}
	}
}

func TestEachRefusalHasItsOwnAdvice(t *testing.T) {
	for _, c := range []struct {
		status, body string
		words        []string
	}{
		{"401 Authentication failed!", "", []string{"refused the API token tf@pve!ci", "pveum user token list tf@pve", "api_token"}},
		{"403 Permission check failed (/vms/120, VM.Audit|VM.Clone)", `{"data":null}`, []string{"lacks VM.Audit or VM.Clone on /vms/120", "pveum acl modify /vms/120 --tokens 'tf@pve!ci'"}},
		{"403 Permission check failed", "", []string{"does not say which", "POST /nodes/pve2/qemu"}},
		{"500 cluster not ready - no quorum?", "", []string{"lost quorum", "pvecm status"}},
		{"595 No route to host", "", []string{"host pve2 is unreachable", "No route to host"}},
		{"596 Connection timed out", "", []string{"pve2 did not reply in time", "may have been made"}},
		{"596 tls_process_server_certificate: certificate verify failed", "", []string{"pvecm updatecerts"}},
		{"200 OK", "\n<html><title>Sign in</title></html>", []string{"is not the Proxmox API", `titled "Sign in"`, "headers"}},
		{"200 OK", `{"status":"ok"}`, []string{"is not the Proxmox API"}},
		{"302 Found\r\nLocation: /login?state=hunter2", "", []string{`a redirect to "/login"`}},
		{"502 Bad Gateway", "<html></html>", []string{"cannot reach Proxmox", "may have been made"}},
		{"500 first line", `{"data":null,"message":"first line\nsecond line\n"}`, []string{"first line\nsecond line (HTTP 500)"}},
		{"501 for data too large", "for data too large", []string{": for data too large (HTTP 501)"}},
		{"400 Parameter verification failed.", `{"errors":{"net0":"bad\n","cores":"low","name":"long"}}`, []string{"failed. cores: low; name: long; net0: bad"}},
	} {
		t.Run(c.status[:3], func(t *testing.T) {
			e := startEndpoint(t, refusing(c.status, c.body))
			wantWords(t, clientFor(t, e.URL).Post(t.Context(), "/nodes/pve2/qemu", url.Values{"cipassword": {"hunter2"}}, nil), c.words...)
			if n := e.requests.Load(); n != 1 {
				t.Errorf("the write was sent %d times", n)
			}
		})
	}
}

func TestRefusalsAreClassified(t *testing.T) {
	classes := map[string]func(error) bool{
		"forbidden": IsForbidden, "down": IsHostDown, "lock": IsLockContention, "stale": IsStaleDigest, "unknown": IsOutcomeUnknown,
	}
	for status, want := range map[string]string{
		"403 Permission check failed (/, Sys.Audit)":  "forbidden",
		"595 Connection refused":                      "down",
		"596 Broken pipe":                             "unknown",
		"504 Gateway Timeout":                         "unknown",
		"500 VM is locked (clone)":                    "lock",
		"500 VM 120 qmp command failed - got timeout": "",
		"500 can't lock file '/var/lock/qemu-server/lock-120.conf' - got timeout": "lock",
		"500 cfs-lock 'file-user_cfg' error: got lock request timeout":            "lock",
		"500 checksum mismatch (file change by other user?)":                      "stale",
		"500 detected modified configuration - file changed by other user?":       "stale",
	} {
		err := clientFor(t, startEndpoint(t, refusing(status, "")).URL).Put(t.Context(), "/nodes/pve2/qemu/120/config", nil, nil)
		for name, is := range classes {
			if is(err) != (name == want) {
				t.Errorf("%s: %s is %t", status, name, is(err))
			}
		}
	}
}

func TestAProxysOwnRefusalDoesNotPassForProxmoxs(t *testing.T) {
	err := clientFor(t, startEndpoint(t, refusing("403 Forbidden", "<html></html>")).URL).Get(t.Context(), "/version", nil, nil)
	if wantWords(t, err, "HTML page (HTTP 403)"); IsForbidden(err) {
		t.Fatal("it counts as a missing privilege")
	}
}

func TestARefusedConnectionSuggestsProxmoxsPort(t *testing.T) {
	err := clientFor(t, stoppedEndpoint(t)).Post(t.Context(), "/pools", nil, nil)
	if wantWords(t, err, "Cannot connect", `"https://127.0.0.1:8006"`); IsOutcomeUnknown(err) {
		t.Fatal("a write that never left counts as perhaps done")
	}
}

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 1<<16), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	})
	wantWords(t, clientFor(t, e.URL).Get(t.Context(), "/version", nil, nil), "larger than 32 MiB")
}

func TestWritesToOneHostAreBoundedAndHoldUpNothingElse(t *testing.T) {
	arrived, release := make(chan struct{}, 20), make(chan struct{})
	var inFlight, excess atomic.Int32
	e := startEndpoint(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			if inFlight.Add(1) > writesPerHost {
				excess.Add(1)
			}
			defer inFlight.Add(-1)
		}
		arrived <- struct{}{}
		<-release
		answering("null")(w, r)
	})
	c := clientFor(t, e.URL)
	var all sync.WaitGroup
	send := func(times int, method, host string) {
		for range times {
			all.Go(func() {
				if err := c.Task(t.Context(), method, Path("nodes", host, "status"), nil); err != nil {
					t.Error(err)
				}
			})
		}
	}
	send(9, http.MethodPut, "pve1")
	send(10, http.MethodGet, "pve1")
	send(1, http.MethodPost, "pve2")
	for range writesPerHost + 10 + 1 {
		<-arrived
	}
	close(release)
	if all.Wait(); excess.Load() != 0 {
		t.Fatalf("%d writes went past the bound", excess.Load())
	}
}

// ticketServer hands out numbered tickets and honours only the one in valid.
func ticketServer(t *testing.T, valid *atomic.Int32) *testEndpoint {
	t.Helper()
	return startEndpoint(t, func(w http.ResponseWriter, r *http.Request) {
		switch cookie, _ := r.Cookie("PVEAuthCookie"); {
		case r.FormValue("password") == "hunter2":
			answering(fmt.Sprintf(`{"username":"tf@pve","ticket":"hunter2-%d","CSRFPreventionToken":"hunter2"}`, valid.Add(1)))(w, r)
		case cookie != nil && cookie.Value == fmt.Sprintf("hunter2-%d", valid.Load()):
			answering(`"hunter2"`)(w, r)
		default:
			refusing("401 authentication failure", "")(w, r)
		}
	})
}

func passwordClient(t *testing.T, password string, urls ...string) *Client {
	t.Helper()
	return clientWith(t, Config{Endpoints: urls, Username: "tf@pve", Password: password, Trust: Trust{Insecure: true}})
}

func TestTicketsAreRenewedWhenOldOrRefused(t *testing.T) {
	var valid atomic.Int32
	e := ticketServer(t, &valid)
	c := passwordClient(t, "hunter2", e.URL)
	for _, step := range []struct {
		name     string
		before   func()
		requests int32
	}{
		{"first", func() {}, 2},
		{"second", func() {}, 1},
		{"old", func() { c.servers[0].begun = time.Now().Add(-90 * time.Minute) }, 2},
		{"refused", func() { valid.Add(1) }, 3},
	} {
		step.before()
		err := c.Post(t.Context(), "/pools", nil, nil)
		if n := e.requests.Swap(0); err != nil || n != step.requests {
			t.Fatalf("%s: %d requests, %v", step.name, n, err)
		}
	}
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	e := ticketServer(t, new(atomic.Int32))
	c := passwordClient(t, "wrong-hunter2", e.URL)
	for range 3 {
		wantWords(t, c.Get(t.Context(), "/version", nil, nil), "refused the login of tf@pve")
	}
	if n := e.requests.Load(); n != 1 {
		t.Fatalf("%d requests", n)
	}
}

func TestASecondFactorIsAnsweredWithAdviceToUseAToken(t *testing.T) {
	e := startEndpoint(t, answering(`{"username":"tf@pve","ticket":"half","CSRFPreventionToken":"x","NeedTFA":1}`))
	wantWords(t, passwordClient(t, "hunter2", e.URL).Get(t.Context(), "/version", nil, nil), "second factor", "api_token")
}

func TestTheLogHasTheRequestButNoSecret(t *testing.T) {
	t.Setenv("TF_LOG", "TRACE")
	var log bytes.Buffer
	c := passwordClient(t, "hunter2", ticketServer(t, new(atomic.Int32)).URL)
	if err := c.Delete(tflogtest.RootLogger(t.Context(), &log), "/pools", url.Values{"k": {"hunter2"}}, nil); err != nil {
		t.Fatal(err)
	}
	if text := log.String(); !strings.Contains(text, `"method":"DELETE","path":"/pools","status":200`) || strings.Contains(text, "hunter2") {
		t.Fatal(text)
	}
}
