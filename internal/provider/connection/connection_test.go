package connection

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

var str = types.StringValue

// variables makes an environment from NAME=value pairs. The first of a name wins.
func variables(pairs ...string) Environment {
	return func(name string) string {
		for _, pair := range pairs {
			if value, found := strings.CutPrefix(pair, name+"="); found {
				return value
			}
		}
		return ""
	}
}

func mustConnect(t *testing.T, m Model, pairs ...string) *Set {
	t.Helper()
	s, err := New(t.Context(), m, variables(pairs...), "test")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("want an error with %q and no secret, got: %v", phrase, err)
	}
}

func TestCredentialsAreTakenWholeFromTheFirstFamilyThatHasThem(t *testing.T) {
	for _, c := range []struct {
		m          Model
		env        []string
		want, lack string
	}{
		{m: Model{APIToken: str("a@pve!arg=1")}, env: []string{"PVE_API_TOKEN=a@pve!env=2"}, want: "a@pve!arg=1"},
		{m: Model{APIToken: str("")}, env: []string{"PVE_API_TOKEN=a@pve!env=2\n", "PROXMOX_VE_API_TOKEN=junk"}, want: "a@pve!env=2"},
		{m: Model{Username: str("a@pve"), Password: str(" p \n")}, env: []string{"PVE_API_TOKEN=junk"}, want: "a@pve p "},
		{m: Model{Username: str("a@pve")}, env: []string{"PVE_PASSWORD=p"}, want: "a@pvep"},
		{env: []string{"PROXMOX_VE_USERNAME=b@pam", "PROXMOX_VE_PASSWORD=p", "PM_API_TOKEN=a@pve!pm=3"}, want: "b@pamp"},
		{env: []string{"PVE_USERNAME=a@pve", "PM_USER=c@pam", "PM_PASS=p"}, want: "c@pamp"},
		{env: []string{`PM_API_TOKEN_ID=a@pve\!pm` + "\n", "PM_API_TOKEN_SECRET=3"}, want: "a@pve!pm=3"},
		{env: []string{"PM_API_TOKEN_ID=a@pve!pm", "PM_API_TOKEN=3"}, want: "a@pve!pm=3"},
		{env: []string{"PM_API_TOKEN_ID=a@pve!pm=3", "PM_API_TOKEN_SECRET=3"}, want: "a@pve!pm=3"},
		{m: Model{Username: str("a@pve")}, env: []string{"PROXMOX_VE_PASSWORD=hunter2", "PVE_API_TOKEN=a@pve!env=2"}, lack: "Set PVE_PASSWORD or the argument password"},
		{env: []string{"PROXMOX_VE_USERNAME=a@pve", "PM_PASS=hunter2"}, lack: "Set PROXMOX_VE_PASSWORD"},
		{env: []string{"PM_API_TOKEN_SECRET=hunter2"}, lack: "Set PM_API_TOKEN_ID"},
		{lack: "no Proxmox credentials"},
	} {
		c.m.Endpoint = str("pve1:8006")
		api, err := readAPI(t.Context(), c.m, variables(c.env...), true)
		if c.lack != "" {
			wantError(t, api.unusable, c.lack)
		} else if got := api.config.Token + api.config.Username + api.config.Password; got != c.want || api.unusable != nil {
			t.Errorf("%q gives %q, %v; want %q", c.env, got, api.unusable, c.want)
		}
		if err != nil {
			t.Errorf("%q: %v", c.env, err)
		}
	}
}

func TestAStrayVariableCannotWeakenTheCertificateCheck(t *testing.T) {
	pin := strings.Repeat("ab", 32)
	for _, c := range []struct {
		m        Model
		env      []string
		insecure bool
	}{
		{Model{}, nil, false},
		{Model{}, []string{"PROXMOX_VE_INSECURE=1"}, true},
		{Model{}, []string{"PM_TLS_INSECURE=True"}, true},
		{Model{}, []string{"PVE_INSECURE=false", "PM_TLS_INSECURE=true"}, false},
		{Model{}, []string{"PVE_TLS_FINGERPRINT=" + pin, "PROXMOX_VE_INSECURE=true"}, false},
		{Model{Insecure: types.BoolValue(false)}, []string{"PVE_INSECURE=true"}, false},
		{Model{TLSFingerprint: str(pin)}, []string{"PVE_INSECURE=true"}, false},
		{Model{Insecure: types.BoolValue(true)}, []string{"PVE_CA_CERTIFICATE=absent.pem"}, true},
	} {
		if api, err := readAPI(t.Context(), c.m, variables(c.env...), true); err != nil || api.config.Trust.Insecure != c.insecure {
			t.Errorf("%q gives %+v, %v", c.env, api.config.Trust, err)
		}
	}
}

func TestAMalformedVariableIsNamedButNotPrinted(t *testing.T) {
	huge := filepath.Join(t.TempDir(), "huge.pem")
	if err := os.WriteFile(huge, make([]byte, 1<<20+1), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, pair := range []string{
		"PM_API_URL=https://root:hunter2@pve1", "PROXMOX_VE_API_TOKEN=hunter2", "PVE_REGION=eu/west", "PVE_INSECURE=hunter2",
		"PVE_TLS_FINGERPRINT=hunter2", "PVE_CA_CERTIFICATE=absent.pem", "PVE_CA_CERTIFICATE=" + huge,
		"PVE_CA_CERTIFICATE=-----BEGIN PRIVATE KEY-----\nhunter2", "PVE_USERNAME=a@pve!ci=hunter2",
	} {
		_, err := New(t.Context(), Model{}, variables(pair, "PVE_PASSWORD=hunter2"), "test")
		name, _, _ := strings.Cut(pair, "=")
		wantError(t, err, "the environment variable "+name)
	}
}

func TestContradictoryArgumentsAreRefused(t *testing.T) {
	header := func(name, value string) types.Map {
		return types.MapValueMust(types.StringType, map[string]attr.Value{name: str(value)})
	}
	for phrase, m := range map[string]Model{
		"two kinds of credentials": {APIToken: str("a@pve!ci=1"), Username: str("a@pve"), Password: str("hunter2")},
		"remove one of the two":    {Insecure: types.BoolValue(true), CACertificate: str("ca.pem")},
		"uses Authorization":       {Headers: header("Authorization", "hunter2")},
		"one line":                 {Headers: header("X-Key", "hunter2\nmore")},
	} {
		wantError(t, Validate(t.Context(), m), phrase)
	}
}

func TestUnknownValuesNeverFallBackToTheEnvironment(t *testing.T) {
	env := []string{"PVE_ENDPOINT=pve1:8006", "PVE_API_TOKEN=a@pve!ci=1", "PVE_REGION=dc", "PVE_KUBECONFIG=config", "PVE_INSECURE=1"}
	unknown := types.StringUnknown()
	for i, m := range []Model{
		{Endpoint: unknown}, {APIToken: unknown}, {Password: unknown}, {CACertificate: unknown}, {Insecure: types.BoolUnknown()},
		{FallbackEndpoints: types.ListValueMust(types.StringType, []attr.Value{unknown})},
	} {
		if _, err := mustConnect(t, m, env...).Proxmox(); !errors.Is(err, ErrUnknown) {
			t.Errorf("case %d: %v", i, err)
		}
	}

	s := mustConnect(t, Model{Region: unknown, SSH: types.ObjectUnknown(nil), Kubernetes: types.ObjectUnknown(nil)}, env...)
	if _, err := s.Proxmox(); err != nil {
		t.Errorf("the API depends on none of them, but: %v", err)
	}
	for _, s := range []*Set{s, From(nil)} {
		_, regionErr := s.Region(t.Context())
		_, sshErr := s.SSH()
		_, kubeErr := s.Kubernetes(t.Context(), types.Object{})
		if slices.ContainsFunc([]error{regionErr, sshErr, kubeErr}, func(err error) bool { return !errors.Is(err, ErrUnknown) }) || !s.HasKubernetes(types.Object{}) {
			t.Errorf("%v, %v, %v", regionErr, sshErr, kubeErr)
		}
	}
}

func TestTheAmbientKubeconfigIsNeverUsed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	const config = `{"apiVersion":"v1","kind":"Config","current-context":"c","users":[{"name":"u","user":{"token":"t"}}],
		"clusters":[{"name":"c","cluster":{"server":"https://127.0.0.1:6443"}}],"contexts":[{"name":"c","context":{"cluster":"c","user":"u"}}]}`
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", path)
	s := mustConnect(t, Model{}, "KUBECONFIG="+path)
	if client, err := s.Kubernetes(t.Context(), types.Object{}); client != nil || err != nil || s.HasKubernetes(types.Object{}) {
		t.Fatalf("with KUBECONFIG: %v, %v", client, err)
	}
	s = mustConnect(t, Model{}, "PVE_KUBECONFIG="+path)
	client, err := s.Kubernetes(t.Context(), types.Object{})
	if again, _ := s.Kubernetes(t.Context(), types.Object{}); client == nil || again != client {
		t.Fatalf("with PVE_KUBECONFIG: %v, %v, %v", client, again, err)
	}
}

func TestSSHVariablesComeFromOneFamily(t *testing.T) {
	bpg := []string{"PROXMOX_VE_SSH_USERNAME=bpg", "PROXMOX_VE_SSH_PASSWORD=p", "PVE_SSH_ADDRESSES=pve1=10.0.0.2:22, pve2 = [2001:db8::11]:2222,"}
	for own, want := range map[string]string{"": "bpg/p", "PVE_SSH_USERNAME=own": "own/"} {
		cfg, _, err := readSSH(t.Context(), types.Object{}, variables(slices.Concat(bpg, []string{own})...))
		if err != nil || cfg.Username+"/"+cfg.Password != want || fmt.Sprint(cfg.Addresses) != "map[pve1:10.0.0.2:22 pve2:[2001:db8::11]:2222]" {
			t.Errorf("with %q: %+v, %v", own, cfg, err)
		}
	}
}

func TestABadSSHVariableStopsOnlyThoseWhoUseSSH(t *testing.T) {
	for _, pair := range []string{"PVE_SSH_ADDRESSES=10.0.0.2", "PVE_SSH_ADDRESSES=pve1=10.0.0.2:ssh", "PROXMOX_VE_SSH_PRIVATE_KEY=-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2"} {
		_, err := mustConnect(t, Model{}, pair).SSH()
		name, _, _ := strings.Cut(pair, "=")
		wantError(t, err, name)
	}
}

func TestTheRegionDefaultsToTheClustersNameAndIsAskedForOnce(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/access/permissions") {
			_, _ = fmt.Fprint(w, `{"data":{}}`)
			return
		}
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		_, _ = fmt.Fprint(w, `{"data":[{"type":"cluster","name":"dc1"},{"type":"node","name":"pve1","ip":"192.0.2.1"}]}`)
	}))
	defer server.Close()
	s := mustConnect(t, Model{}, "PVE_ENDPOINT="+server.URL, "PVE_API_TOKEN=a@pve!ci=1", "PVE_INSECURE=1")

	_, err := s.Region(t.Context())
	wantError(t, err, "Set region")
	wantError(t, err, "pveum acl modify / ")
	region, err := s.Region(t.Context())
	address, _ := s.hostAddress(t.Context(), "pve1")
	if region != "dc1" || address != "192.0.2.1" || requests.Load() != 2 {
		t.Fatalf("%q, %q after %d requests: %v", region, address, requests.Load(), err)
	}
	_, err = s.hostAddress(t.Context(), "pve9")
	wantError(t, err, "ssh.addresses")
}
