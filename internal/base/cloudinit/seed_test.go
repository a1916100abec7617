package cloudinit_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"terraform-provider-pve/internal/base/cloudinit"
)

func TestHostileTextStaysTextForCloudInit(t *testing.T) {
	if !installed(t, "cloud-init") {
		return
	}
	key := publicKey + ` a: "b" #c \ {{ d }} é`
	seed := cloudinit.Seed{InstanceID: "1:20", Hostname: "2026-01-01", Region: "no", Zone: "a\nseedfrom: x", Username: "null", SSHKeys: []string{key}}
	g := boot(t, render(t, seed))
	if g.InstanceID != seed.InstanceID || g.Hostname != seed.Hostname || g.Region != seed.Region || g.Zone != seed.Zone ||
		!slices.Equal(g.Keys["null"], seed.SSHKeys) {
		t.Errorf("cloud-init read %+v", g)
	}
}

func TestMetaDataHasTheKeysThatTalosReads(t *testing.T) {
	files := render(t, cloudinit.Seed{
		InstanceID: "id", Hostname: "w-1", ProviderID: "proxmox://dc1/120", Region: "dc1", Zone: "pve1", InstanceType: "4VCPU-8GB", UserData: []byte(talos),
	})
	var got map[string]string
	must(t, yaml.Unmarshal(files.MetaData, &got))
	want := map[string]string{
		"instance-id": "id", "hostname": "w-1", "local-hostname": "w-1", "provider-id": "proxmox://dc1/120",
		"region": "dc1", "zone": "pve1", "availability-zone": "pve1", "instance-type": "4VCPU-8GB",
	}
	// Talos takes the host name only when there is a network-config.
	if !maps.Equal(got, want) || string(files.UserData) != talos || len(files.NetworkConfig) == 0 {
		t.Errorf("got %q", files)
	}
}

func TestLoginAndCustomDataBothTakeEffect(t *testing.T) {
	if !installed(t, "cloud-init") {
		return
	}
	const ascii, ownUsers = "#!/bin/sh\necho join\n", "#cloud-config\nusers:\n  - name: app\n"
	for name, c := range map[string]struct {
		username, userData, vendorData string
		keysGoTo                       string
		users, packages, scripts       []string
	}{
		"keys beside user data":   {"", cloudConfig, "", "debian", []string{"debian"}, []string{"jq"}, nil},
		"users with default":      {"", ownUsers + "  - default\n", "", "debian", []string{"app", "debian"}, nil, nil},
		"users without default":   {"ops", ownUsers, "", "ops", []string{"app", "ops"}, nil, nil},
		"root":                    {"root", script, "", "root", []string{"root"}, nil, []string{script}},
		"only vendor data":        {"ops", "", script, "ops", []string{"ops"}, nil, []string{script}},
		"jinja and vendor script": {"ops", jinja, script, "ops", []string{"ops"}, []string{"dc1"}, []string{script}},
		"script and vendor jinja": {"ops", script, jinja, "ops", []string{"ops"}, []string{"dc1"}, []string{script}},
		"vendor cloud-config":     {"ops", ownUsers, cloudConfig, "ops", []string{"app", "ops"}, []string{"jq"}, nil},
		"vendor multipart":        {"ops", ownUsers, multipartOf("packages: [jq]", ascii), "ops", []string{"app", "ops"}, []string{"jq"}, []string{ascii}},
		"vendor multipart left open": {
			"ops", ownUsers, strings.TrimSuffix(multipartOf("packages: [jq]", ascii), "\n\r\n--MIMEBOUNDARY--\r\n"),
			"ops", []string{"app", "ops"}, []string{"jq"}, []string{strings.TrimSpace(ascii)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := render(t, cloudinit.Seed{Username: c.username, SSHKeys: []string{publicKey}, UserData: []byte(c.userData), VendorData: []byte(c.vendorData)})
			g := boot(t, files)
			if g.Hostname != "prod-w-1" || !slices.Equal(g.Keys[c.keysGoTo], []string{publicKey}) || !slices.Equal(g.Users, c.users) ||
				!slices.Equal(g.Packages, c.packages) || !slices.Equal(g.Scripts, c.scripts) {
				t.Errorf("cloud-init would set up %+v", g)
			}
			if c.userData != "" && string(files.UserData) != c.userData {
				t.Errorf("the user data became %q", files.UserData)
			}
		})
	}
}

func TestLoginThatCloudInitWouldDropIsRefused(t *testing.T) {
	if !installed(t, "cloud-init") {
		return
	}
	const ownUsers = "users:\n  - name: app\n"
	for name, c := range map[string]struct{ username, userData, attribute, phrase string }{
		"no default user":   {"", "#cloud-config\n" + ownUsers, "ssh_keys", "- default"},
		"in multipart":      {"", multipartOf(ownUsers, "#!/bin/sh\n"), "ssh_keys", "- default"},
		"in jinja":          {"", jinja + "users:\n- name: {{ v1.region }}\n", "ssh_keys", "- default"},
		"in an archive":     {"", "#cloud-config-archive\n- content: 'users: [app]'\n", "ssh_keys", "- default"},
		"keys turned off":   {"ops", "#cloud-config\nallow_public_ssh_keys: no\n", "ssh_keys", "allow_public_ssh_keys"},
		"root turned off":   {"root", "#cloud-config\ndisable_root: true\n", "ssh_keys", "disable_root"},
		"another user":      {"ops", "#cloud-config\nuser: {name: app}\n", "username", "`user`"},
		"vendor turned off": {"ops", "#cloud-config\nvendor_data: {enabled: false}\n", "username", "user: {name: ops}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			seed := cloudinit.Seed{Username: c.username, SSHKeys: []string{publicKey}, UserData: []byte(c.userData)}
			_, err := seed.Render()
			wantProblem(t, err, "cloud_init."+c.attribute, c.phrase)

			// The refusal is justified only if cloud-init really would lose the login.
			seed.UserData = []byte(script)
			files := render(t, seed)
			files.UserData = []byte(c.userData)
			if keys := boot(t, files).Keys; c.username == "" && len(keys) > 0 || len(keys[c.username]) > 0 {
				t.Errorf("cloud-init would have installed %v", keys)
			}
		})
	}
}

func TestWhatCannotReachTheGuestIsRefused(t *testing.T) {
	nearlyFull := []byte(script + strings.Repeat("#", cloudinit.MaxFileSize-100))
	for _, c := range []struct {
		seed              cloudinit.Seed
		attribute, phrase string
	}{
		{cloudinit.Seed{UserData: []byte(talos), SSHKeys: []string{publicKey}}, "ssh_keys", "Talos has no SSH"},
		{cloudinit.Seed{UserData: []byte(ignition), Username: "core"}, "username", "passwd.users"},
		{cloudinit.Seed{UserData: []byte(talos), VendorData: []byte(script)}, "vendor_data", "only user data"},
		{cloudinit.Seed{UserData: []byte("#include\nfile:///seed\n"), Username: "ops"}, "username", "#include"},
		{cloudinit.Seed{Username: "ops\nruncmd: []"}, "username", "not valid"},
		{cloudinit.Seed{Username: "ops", UserData: []byte(script), VendorData: nearlyFull}, "vendor_data", "1 MiB"},
	} {
		_, err := c.seed.Render()
		wantProblem(t, err, "cloud_init."+c.attribute, c.phrase)
	}
}

func TestGeneratedCloudConfigPassesCloudInitsSchema(t *testing.T) {
	if !installed(t, "cloud-init") {
		return
	}
	path := filepath.Join(t.TempDir(), "user-data")
	must(t, os.WriteFile(path, render(t, cloudinit.Seed{Username: "root"}).UserData, 0o600))
	wantAll(t, run(t, "cloud-init", "schema", "--config-file", path), "Valid")
}

func TestWithoutSecretsKeepsTheInstanceAndDropsTheData(t *testing.T) {
	if !installed(t, "cloud-init") {
		return
	}
	files := render(t, cloudinit.Seed{UserData: []byte(cloudConfig), VendorData: []byte(cloudConfig), NICs: []cloudinit.NIC{{Address: "dhcp"}}})
	later := files.WithoutSecrets()
	for name, data := range byName(later) {
		if len(data) == 0 || bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s is %q", name, data)
		}
	}
	if g := boot(t, later); g.InstanceID != "id-1" || g.Hostname != "prod-w-1" || !bytes.Equal(later.NetworkConfig, files.NetworkConfig) {
		t.Errorf("cloud-init read %+v", g)
	}
}
