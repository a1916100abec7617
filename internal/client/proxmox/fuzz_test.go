package proxmox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func FuzzSettingAPropertyChangesNoOther(f *testing.F) {
	f.Add("local:vm-1-disk-0,size=4G,serial=a=b", "size", "8G")
	f.Add("virtio=BC:24:11:00:00:01, ,bridge=vmbr0", "tag", "")
	f.Add("cputype=host", "", "kvm64")
	f.Fuzz(func(t *testing.T, text, key, value string) {
		before := ParseProperties(text)
		keys := map[string]bool{}
		for _, p := range before {
			if keys[p.key] || p.key == "" && (strings.Contains(p.value, "=") || strings.TrimSpace(p.value) == "") {
				return // Proxmox stores no key twice, and no = without a key.
			}
			keys[p.key] = true
		}
		if strings.ContainsAny(key, ",=") || strings.Contains(value, ",") || strings.TrimSpace(value) != value || key == "" && strings.Contains(value, "=") {
			return // The schemas' validators keep these out.
		}
		after := ParseProperties(before.With(key, value).String())
		if after.Get(key) != value || !slices.Equal(after.With(key, ""), before.With(key, "")) || !slices.Equal(before, ParseProperties(text)) {
			t.Fatalf("%q with %q=%q is %q", text, key, value, after)
		}
	})
}

func FuzzASizeIsNeverNegativeAndItsUnitsAgree(f *testing.F) {
	for _, seed := range []string{"3584M", "1.5T", "1", "1e400G", "NaN", "-0K"} {
		f.Add(seed, uint32(len(seed)))
	}
	f.Fuzz(func(t *testing.T, text string, count uint32) {
		if size, err := parseSizeMiB(text); err == nil && (size < 0 || size > 1<<42) {
			t.Fatalf("%q is %d MiB", text, size)
		}
		n := int64(count)
		for text, want := range map[string]int64{fmt.Sprint(n, "M"): n, fmt.Sprint(n<<10, "K"): n, fmt.Sprint(n<<20 + 1): n + 1, fmt.Sprint(n>>1, "G"): n >> 1 << 10} {
			if got, err := parseSizeMiB(text); err != nil || got != want {
				t.Fatalf("%q is %d MiB, %v", text, got, err)
			}
		}
	})
}

func FuzzATaskIDReachesOnlyItsOwnStatus(f *testing.F) {
	for _, seed := range []string{testUPID, "UPID:..:1:2:3:a/../b:?c=#:%zz:", "UPID:pve1", ""} {
		f.Add(seed)
	}
	asked := make(chan *url.URL, 16)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL
		taskEnded("OK")(w, r)
	}))
	f.Cleanup(server.Close)
	client, err := New(Config{Endpoints: []string{server.URL}, Token: testToken, Trust: Trust{Insecure: true}})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, upid string) {
		if len(upid) > 1000 {
			return
		}
		if err := client.Wait(t.Context(), upid); (err == nil) != (len(asked) == 1) {
			t.Errorf("%q took %d requests, %v", upid, len(asked), err)
		}
		for len(asked) > 0 {
			u := <-asked
			segments := strings.Split(strings.TrimPrefix(u.EscapedPath(), apiRoot+"/nodes/"), "/")
			if len(segments) != 4 || segments[0] == ".." || u.RawQuery != "" || !strings.HasSuffix(u.Path, "/tasks/"+upid+"/status") {
				t.Errorf("%q asked for %s", upid, u)
			}
		}
	})
}

func FuzzAnEndpointReadsBackFromItsAPIURL(f *testing.F) {
	for _, seed := range []string{"pve1:8006/#v1:0", "'https://proxy.example.com/a b/api2/json/'", "2001:db8::5", "[fe80::1%25eth0]:8006", "https://u:p@h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		endpoint, err := ParseEndpoint(text)
		if err != nil {
			return
		}
		again, err := ParseEndpoint(endpoint.APIURL())
		u, urlErr := url.Parse(endpoint.APIURL())
		if err != nil || urlErr != nil || again != endpoint || u.Scheme != "https" || u.User != nil || u.RawQuery != "" {
			t.Fatalf("%q became %q, then %q, %v", text, endpoint, again, err)
		}
	})
}

func FuzzATokenIsOneHeaderValueThatReadsBackAsItself(f *testing.F) {
	for _, seed := range []string{testToken, `Authorization: PVEAPIToken=a@b.c@pve\!ci = "1-2"` + "\r\n", "a@pve!ci=1\nX: y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token, err := ParseToken(text)
		if err != nil {
			return
		}
		again, err := ParseToken(token)
		if err != nil || again != token || strings.ContainsAny(token, " \t\r\n\x00") || !strings.Contains(tokenID(token), "!") {
			t.Fatalf("%q became %q, then %q, %v", text, token, again, err)
		}
	})
}

func FuzzFingerprintsReadBackAsProxmoxShowsThem(f *testing.F) {
	f.Add("sha256 Fingerprint=" + strings.Repeat("aB:", 32) + strings.Repeat("0x01", 32))
	f.Fuzz(func(t *testing.T, text string) {
		list, _ := ParseFingerprints(text)
		for _, one := range list {
			if again, err := ParseFingerprints(one.String()); err != nil || !slices.Equal(again, []Fingerprint{one}) {
				t.Fatalf("%s reads back as %s, %v", one, again, err)
			}
		}
	})
}
