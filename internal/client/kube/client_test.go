package kube_test

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/test/testenv/reserved"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestAKubeconfigIsReadInEveryFormPeopleKeepIt(t *testing.T) {
	text := startServer(t).kubeconfig("{token: admin}")
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	must(t, err)
	for name, form := range map[string]string{
		"plain":              text,
		"BOM and CRLF":       "\ufeff" + windows,
		"UTF-16":             utf16,
		"base64":             encode(text),
		"base64 of UTF-16":   encode(utf16),
		"wrapped base64":     regexp.MustCompile(`.{76}`).ReplaceAllString(encode(text), "$0\r\n") + "\n",
		"no current context": strings.Replace(text, "current-context: default\n", "", 1),
		"indented heredoc":   "\n  " + strings.ReplaceAll(text, "\n", "\n  "),
	} {
		t.Run(name, func(t *testing.T) {
			wantUser(t, connect(t, kube.Access{Kubeconfig: form}), "admin")
			wantUser(t, connect(t, kube.Access{ConfigPath: writeFile(t, t.TempDir(), "config", form)}), "admin")
		})
	}
}

func TestPathsStartAtHomeAndAtTheKubeconfigsFolder(t *testing.T) {
	s, home := startServer(t), t.TempDir()
	t.Setenv("HOME", home)
	pair, err := s.authority.Issue("alice")
	must(t, err)
	must(t, pair.Write(filepath.Join(home, "alice")))
	writeFile(t, home, "config", s.kubeconfig("{client-certificate: alice.crt, client-key: ~/alice.key}"))
	wantUser(t, connect(t, kube.Access{ConfigPath: "~/config"}), "alice")
}

func TestSeveralFilesMergeAndTheFirstWins(t *testing.T) {
	s, dir := startServer(t), t.TempDir()
	paths := strings.Join([]string{
		filepath.Join(dir, "absent"),
		writeFile(t, dir, "empty", ""),
		writeFile(t, dir, "a", s.kubeconfig("{token: first}")),
		writeFile(t, dir, "b", s.kubeconfig("{token: second}")),
		writeFile(t, dir, "c", strings.ReplaceAll(s.kubeconfig("{token: third}"), "default", "prod")),
	}, string(os.PathListSeparator))
	wantUser(t, connect(t, kube.Access{ConfigPath: paths}), "first")
	wantUser(t, connect(t, kube.Access{ConfigPath: paths, Context: "prod"}), "third")
}

func TestServerAndTLSNameCanBeOverridden(t *testing.T) {
	s := startServer(t)
	access := kube.Access{
		Kubeconfig: strings.Replace(s.kubeconfig("{token: admin}"), s.URL, "https://127.0.0.1:1\n    tls-server-name: other", 1),
		Server:     strings.TrimPrefix(s.URL, "https://") + "/",
	}
	_, err := whoAmI(t.Context(), connect(t, access))
	wantError(t, err, "kubernetes.tls_server_name")
	access.TLSServerName = "kubernetes"
	wantUser(t, connect(t, access), "admin")
}

func TestFailedRequestsAreExplained(t *testing.T) {
	s := startServer(t)
	for want, access := range map[string]kube.Access{
		"cannot be reached":        {Kubeconfig: s.kubeconfig("{token: " + secret + "}"), Server: "http://" + reserved.Address(t)},
		"is not trusted":           {Kubeconfig: s.kubeconfig("{token: " + secret + "}"), Server: startServer(t).URL},
		"kubeconfig's credentials": {Kubeconfig: s.kubeconfig("{token: revoked}")},
	} {
		_, err := whoAmI(t.Context(), connect(t, access))
		wantError(t, err, want)
	}
}

func TestBadKubeconfigsAreRefusedWithoutQuotingThemOrFallingBack(t *testing.T) {
	s, dir := startServer(t), t.TempDir()
	good := s.kubeconfig("{token: " + secret + "}")
	t.Setenv("KUBECONFIG", writeFile(t, dir, "ambient", good))
	t.Setenv("KUBERNETES_MASTER", s.URL)
	edited := func(old, replacement string) kube.Access {
		return kube.Access{Kubeconfig: strings.Replace(good, old, replacement, 1)}
	}
	user := func(settings string) kube.Access { return kube.Access{Kubeconfig: s.kubeconfig(settings)} }
	for _, tc := range []struct {
		want   string
		access kube.Access
	}{
		{"No kubeconfig is given", kube.Access{}},
		{"holds no clusters", kube.Access{Kubeconfig: " \n"}},
		{"holds no clusters", kube.Access{ConfigPath: writeFile(t, dir, "empty", "")}},
		{"use config_path", kube.Access{Kubeconfig: "~/.kube/config"}},
		{"is not a path", kube.Access{ConfigPath: good}},
		{"is not a path", kube.Access{ConfigPath: encode(good)}},
		{"is a directory", kube.Access{ConfigPath: dir}},
		{"larger than 16 MiB", kube.Access{Kubeconfig: strings.Repeat("#", 16<<20+1)}},
		{"near line", user("{token: " + secret + ": : [")},
		{"is not a kubeconfig", user("{token: [" + secret + "]}")},
		{"not base64", user("{client-key-data: " + secret + "}")},
		{"certificates cannot be used", user("{client-certificate-data: " + encode(secret) + ", client-key-data: " + encode(secret) + "}")},
		{"names cannot be read", user("{client-key: " + secret + "}")},
		{`auth-provider "oidc"`, user("{auth-provider: {name: oidc, config: {id-token: " + secret + "}}}")},
		{"needs a terminal", user("{exec: {apiVersion: client.authentication.k8s.io/v1, command: login, interactiveMode: Always}}")},
		{`one of ["default"]`, kube.Access{Kubeconfig: good, Context: "prod"}},
		{"several contexts", kube.Access{Kubeconfig: "contexts: [{name: a, context: {}}, {name: b, context: {}}]"}},
		{"incomplete", edited("cluster: default", "cluster: other")},
		{"address is not valid", edited(s.URL, `""`)},
		{"address is not valid", edited("https://", "https://me:"+secret+"@")},
		{"is not valid", edited(s.URL, s.URL+"\n    proxy-url: ftp://me:"+secret+"@127.0.0.1")},
	} {
		_, err := kube.New(tc.access)
		wantError(t, err, tc.want)
	}
	if _, err := kube.New(kube.Access{ConfigPath: filepath.Join(dir, "later")}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestDamageToAKubeconfigNeverShowsItsSecret(t *testing.T) {
	good := startServer(t).kubeconfig("\n    token: " + secret)
	good = regexp.MustCompile(`.*certificate-authority-data.*\n`).ReplaceAllString(good, "")
	random := rand.New(rand.NewPCG(1, 2))
	const marks = "\n\t :-[]{}*&!\"'#%"
	for range 1000 {
		damaged := []byte(good)
		damaged[random.IntN(len(damaged))] = marks[random.IntN(len(marks))]
		if _, err := kube.New(kube.Access{Kubeconfig: string(damaged)}); err != nil && strings.Contains(err.Error(), secret) {
			t.Fatalf("%v\nfor:\n%s", err, damaged)
		}
	}
}

func TestARefusedEvictionIsNotRetriedBehindTheCallersBack(t *testing.T) {
	var requests atomic.Int64
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()
	client := connect(t, kube.Access{Kubeconfig: startServer(t).kubeconfig("{}"), Server: busy.URL})
	err := client.PolicyV1().Evictions("default").Evict(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}})
	if !apierrors.IsTooManyRequests(err) || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}
