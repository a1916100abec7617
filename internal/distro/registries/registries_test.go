package registries_test

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/registries"
	"terraform-provider-pve/internal/pvesim/kubesim/pki"
	"terraform-provider-pve/internal/test/testenv/expect"
)

type specs = map[string]registries.Spec

func parse(t *testing.T, given specs) registries.Config {
	t.Helper()
	c, err := registries.Parse(given, nil)
	expect.NoError(t, err)
	return c
}

func login(name string, mirrors ...string) registries.Spec {
	return registries.Spec{Mirrors: mirrors, Username: name, Password: "hunter2"}
}

func mirrored(mirrors ...string) registries.Spec { return registries.Spec{Mirrors: mirrors} }

func TestAMirrorIsTheRootOfItsAPI(t *testing.T) {
	for given, want := range map[string]string{
		"mirror.example":                                  "https://mirror.example/v2",
		"http://10.0.0.5:5000/":                           "http://10.0.0.5:5000/v2",
		"https://[fd00::5]:5000/v2/":                      "https://[fd00::5]:5000/v2",
		"https://Harbor.example:443/dockerhub":            "https://harbor.example/v2/dockerhub",
		"https://harbor.example/v2/dockerhub":             "https://harbor.example/v2/dockerhub",
		"https://art.example/artifactory/api/docker/a/v2": "https://art.example/artifactory/api/docker/a/v2",
		"https://docker.io":                               "https://registry-1.docker.io/v2",
	} {
		expect.Equal(t, given, parse(t, specs{"quay.io": mirrored(given)}).Mirrors["quay.io"][0].URL(), want)
	}
}

func TestALoginGoesToOneHost(t *testing.T) {
	for want, given := range map[string]specs{
		"registry.example:5000=a":                 {"registry.example:5000": login("a")},
		"registry-1.docker.io=a":                  {"index.docker.io": login("a")},
		"harbor.example=a":                        {"docker.io": login("a", "harbor.example/hub", "mirror.gcr.io"), "quay.io": login("a", "harbor.example/quay")},
		"cache.example=a":                         {"*": login("a", "cache.example")},
		"plain.example=a":                         {"plain.example": login("a", "http://plain.example")},
		"ghcr.io=a":                               {"ghcr.io": login("a", "public.example"), "public.example": {}},
		"harbor.example:443=b":                    {"quay.io": mirrored("harbor.example:443"), "harbor.example:443": login("b")},
		"harbor.example=b registry-1.docker.io=a": {"docker.io": login("a", "harbor.example/hub"), "harbor.example": login("b")},
	} {
		var got []string
		for host, login := range parse(t, given).Logins {
			got = append(got, host+"="+login.Username)
		}
		slices.Sort(got)
		expect.Equal(t, "the logins", strings.Join(got, " "), want)
	}
}

func TestACAIsTextOrAPathAndServesTheRegistryAndItsTLSMirrors(t *testing.T) {
	authority, err := pki.NewAuthority("corp")
	expect.NoError(t, err)
	ca, file := string(authority.Certificate), filepath.Join(t.TempDir(), "ca.crt")
	expect.NoError(t, os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(ca, "\n", "\r\n")), 0o600))
	c := parse(t, specs{
		"docker.io": {Mirrors: []string{"harbor.example/hub", "http://plain.example"}, CACertificate: file},
		"*":         {Mirrors: []string{"harbor.example/all"}, CACertificate: ca},
	})
	if want := map[string]string{"harbor.example": ca, "registry-1.docker.io": ca}; !maps.Equal(c.CAs, want) {
		t.Errorf("the CAs are %q, want %q", c.CAs, want)
	}
	expect.Equal(t, "the CA of every registry", parse(t, specs{"*": {CACertificate: ca}}).CAs["*"], ca)
}

func TestARefusalNamesItsAttributeAndNoPassword(t *testing.T) {
	for _, test := range []struct {
		attribute string
		given     specs
	}{
		{`registries["https://a.example"]`, specs{"https://a.example": {}}},
		{`registries["a.example/project"]`, specs{"a.example/project": {}}},
		{`registries["dockerhub"]`, specs{"dockerhub": {}}},
		{`registries["*.example"]`, specs{"*.example": {}}},
		{`registries`, specs{"u:hunter2@a.example": {}}},
		{`registries["registry-1.docker.io"]`, specs{"docker.io": {}, "registry-1.docker.io": {}}},
		{`registries["a.example"].mirrors[0]`, specs{"a.example": mirrored("https://u:hunter2@b.example")}},
		{`registries["a.example"].mirrors[1]`, specs{"a.example": login("a", "b.example", "oci://b.example")}},
		{`registries["a.example"].mirrors[0]`, specs{"a.example": mirrored("b.example/../x")}},
		{`registries["a.example"].ca_certificate`, specs{"a.example": {CACertificate: "absent.crt"}}},
		{`registries["a.example"].username`, specs{"a.example": {Password: "hunter2"}}},
		{`registries["a.example"].username`, specs{"a.example": login("u:hunter2")}},
		{`registries["a.example"].password`, specs{"a.example": {Username: "u"}}},
		{`registries["a.example"].password`, specs{"a.example": {Username: "u", Password: "hunter2\x01"}}},
		{`registries["*"].username`, specs{"*": login("a")}},
		{`registries["b.example"].username`, specs{"a.example": login("a", "harbor.example/a"), "b.example": login("b", "harbor.example/b")}},
	} {
		_, err := registries.Parse(test.given, nil)
		if blamed := problem.Blamed(err); len(blamed) != 1 || blamed[0] != test.attribute || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v at %v, want one problem at %s without the password", err, blamed, test.attribute)
		}
	}
}

func TestWhatIsNotKnownYetIsNoFault(t *testing.T) {
	unknown := problem.Unknown{`registries["*"].mirrors`, `registries["a.example"].password`}
	_, err := registries.Parse(specs{"*": login("a"), "a.example": {Username: "a", Mirrors: []string{"m.example"}}, "b.example": login("a", "m.example")}, unknown)
	expect.NoError(t, unknown.DropProblems(err))
}

func TestAnAcceptedNameOrMirrorIsOnePlainWordWithinItsFolder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "a.b", "1", ".", "..", ":", ":5", "/", "'", `"`, "$", " ", "\n", "%2f", "%22", "\\", "*", "[", "]", "::", "ü", "{{", "#"}
	text := func() (joined string) {
		for range 1 + random.IntN(4) {
			joined += pieces[random.IntN(len(pieces))]
		}
		return joined
	}
	folder, mirrorURL := regexp.MustCompile(`^[\w\[][\w.:\[\]-]*$`), regexp.MustCompile(`^https://[\w.:/\[\]~-]+$`)
	for range 20000 {
		c, _ := registries.Parse(specs{text(): {}, "z.example": mirrored(text())}, nil)
		for name, mirrors := range c.Mirrors {
			if !folder.MatchString(registries.Directory(name)) || len(mirrors) > 0 && !mirrorURL.MatchString(mirrors[0].URL()) {
				t.Fatalf("%q with %v was accepted", name, mirrors)
			}
		}
	}
}
