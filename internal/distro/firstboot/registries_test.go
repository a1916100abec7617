package firstboot_test

import (
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/registries"
	"terraform-provider-pve/internal/distro/yamldoc"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

const (
	containerdConfig = "etc/containerd/config.toml"
	hostsFolder      = "etc/containerd/certs.d/"
	// oddPassword has what TOML, YAML, sed or a placeholder would trip over.
	oddPassword = password + "\"'\\&/ü\n[{{plugin}}{{node-ip}}"
)

func withRegistries(s spec) spec {
	s.Registries = map[string]registries.Spec{
		"docker.io":             {Mirrors: []string{"https://harbor.example/hub", "http://cache.example:5000"}, Username: "robot$a", Password: oddPassword + "\r\n"},
		"harbor.example":        {CACertificate: bundles()["k3s"].CA.Certificate},
		"registry.example:5000": {},
		"*":                     {Mirrors: []string{"harbor.example"}},
	}
	return s
}

// toml returns what lies below the keys of a TOML file, as JSON in the file's order.
func (g *guest) toml(name string, keys ...string) string {
	g.t.Helper()
	const program = `import functools, json, operator, sys, tomllib
print(json.dumps(functools.reduce(operator.getitem, sys.argv[2:], tomllib.load(open(sys.argv[1], "rb"))), separators=",:", ensure_ascii=False), end="")`
	return run(g.t, need.SystemOrSkip(g.t, "/usr/bin/python3"), append([]string{"-c", program, g.path(name)}, keys...)...)
}

func (g *guest) wantContainerdLogin(plugin string) {
	g.t.Helper()
	var registry map[string]any
	must(g.t, json.Unmarshal([]byte(g.toml(containerdConfig, "plugins", plugin, "registry")), &registry))
	wantAll(g.t, yamldoc.JSON(registry), `/etc/containerd/certs.d`)
	expect.Equal(g.t, "the logins", yamldoc.JSON(registry["configs"]), `{"harbor.example":{"auth":{"password":`+yamldoc.JSON(oddPassword)+`,"username":"robot$a"}}}`)
	expect.Same(g.t, "the files with the password", g.holding(password), "/"+containerdConfig, "/etc/pve-k8s/registry-logins.toml")
	wantNone(g.t, g.output+g.read("calls"), password)
}

func TestContainerdGetsMirrorsInOrderAndEachHostItsOwnCAAndLogin(t *testing.T) {
	t.Parallel()
	g := preparedGuest(t).boot(withRegistries(worker))
	const mirror, ca = `{"capabilities":["pull","resolve"],"override_path":true`, `"ca":"/` + hostsFolder + `harbor.example/ca.crt"`
	for folder, want := range map[string]string{
		"docker.io":             `{"host":{"https://harbor.example/v2/hub":` + mirror + `,` + ca + `},"http://cache.example:5000/v2":` + mirror + `}}}`,
		"_default":              `{"host":{"https://harbor.example/v2":` + mirror + `,` + ca + `}}}`,
		"harbor.example":        `{` + ca + `,"host":{}}`,
		"registry.example:5000": `{"host":{}}`,
	} {
		expect.Equal(t, folder, g.toml(hostsFolder+folder+"/hosts.toml"), want)
	}
	expect.Equal(t, "the CA", g.read(hostsFolder+"harbor.example/ca.crt"), bundles()["k3s"].CA.Certificate)
	g.wantContainerdLogin("io.containerd.grpc.v1.cri")
}

func TestAContainerdConfigurationOfTheImageGetsTheRegistriesToo(t *testing.T) {
	t.Parallel()
	const first, second = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images"
	const cgroups = "[plugins.runc.options]\n  SystemdCgroup = true\n"
	for name, c := range map[string]struct{ config, plugin, failure string }{
		"the default of 1.7": {plugin: first, config: "version = 2\n" + cgroups + `  [plugins."` + first + `".registry]` + "\n    config_path = \"\"\n\n" +
			`    [plugins."` + first + `".registry.configs]` + "\n" + `    [plugins."` + first + `".registry.mirrors]` + "\n[plugins.transfer]\n  config_path = \"\"\n"},
		"the default of 2.0": {plugin: second, config: "version = 3\n    [plugins.'" + second + "'.registry]\n      config_path = ''\n" + cgroups},
		"the default of 2.2": {plugin: second, config: "version = 3\n[plugins.'" + second + "'.registry]\n  config_path = '/etc/containerd/certs.d:/etc/docker/certs.d'\n" + cgroups},
		"a short one":        {plugin: first, config: "version = 2\n" + strings.TrimSpace(cgroups)},
		"with old mirrors":   {failure: "in another way", config: "version = 2\n" + cgroups + `[plugins."` + first + `".registry.mirrors."docker.io"]` + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, s := preparedGuest(t), withRegistries(worker)
			g.write(containerdConfig, c.config)
			if c.failure != "" {
				g.bootFails(s, c.failure)
				return
			}
			g.cutPower(s, "systemctl restart containerd")
			g.rerun().wantContainerdLogin(c.plugin)
		})
	}
}

func TestK3sGetsTheSameInItsRegistriesFile(t *testing.T) {
	t.Parallel()
	const file = "etc/rancher/k3s/registries.yaml"
	s := withRegistries(specOf("k3s", distro.Worker))
	g := k3sGuest(t).boot(s)
	text, err := yaml.YAMLToJSON([]byte(g.read(file)))
	must(t, err)
	expect.Equal(t, file, string(text), `{"configs":{"harbor.example":{"auth":{"password":`+yamldoc.JSON(oddPassword)+`,"username":"robot$a"},`+
		`"tls":{"ca_file":"/etc/pve-k8s/registries/harbor.example.crt"}}},"mirrors":{"*":{"endpoint":["https://harbor.example/v2"]},`+
		`"docker.io":{"endpoint":["https://harbor.example/v2/hub","http://cache.example:5000/v2"]},"harbor.example":{"endpoint":[]},"registry.example:5000":{"endpoint":[]}}}`)
	expect.Equal(t, "the CA", g.read("etc/pve-k8s/registries/harbor.example.crt"), bundles()["k3s"].CA.Certificate)
	expect.Same(t, "the files with the password", g.holding(password), "/etc/pve-k8s/registries.yaml", "/"+file)

	s.Registries = map[string]registries.Spec{"*": {CACertificate: bundles()["k3s"].CA.Certificate}}
	expect.Equal(t, "a CA for every registry", firstboot.Setting(render(t, s).UserData, "registries.yaml"),
		"configs:\n  '*':\n    tls:\n      ca_file: /etc/pve-k8s/registries/_default.crt\nmirrors: {}\n")

	own := k3sGuest(t)
	own.write(file, "mirrors: {}\n")
	own.bootFails(s, "brings its own")
}
