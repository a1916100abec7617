package cloudinit_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/cloudinit"
)

func TestEqualDataSavedDifferentlyGivesEqualBytes(t *testing.T) {
	savings := []func(string) string{
		func(s string) string { return strings.TrimSuffix(s, "\n") },
		func(s string) string { return "    " + strings.ReplaceAll(s, "\n", "\n    ") },
		func(s string) string { return "\t" + strings.ReplaceAll(s, "\n", "\n\t") },
		func(s string) string { return "\n  \n" + s + "\n\n" },
		func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		func(s string) string { return "\ufeff" + s },
	}
	packings := []func(string) string{
		func(s string) string { return s }, encoded, gzipped,
		func(s string) string { return gzipped(s)[:20] + "\r\n  " + gzipped(s)[20:] + "\n" },
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, want := range []string{cloudConfig, script, jinja, talos, ignition, "#cloud-config\n", "#include\nfile:///seed\n"} {
		for range 60 {
			text := want
			for _, save := range savings {
				if random.IntN(2) == 0 {
					text = save(text)
				}
			}
			got, err := cloudinit.Normalize(packings[random.IntN(len(packings))](text))
			if err != nil || string(got) != want {
				t.Fatalf("%q gives %q, %v", text, got, err)
			}
		}
	}
}

func TestMultipartPassesUntouched(t *testing.T) {
	whole := multipartOf(cloudConfig, script)
	for _, want := range []string{whole, strings.TrimSuffix(whole, "--MIMEBOUNDARY--\r\n"), "From nobody Mon Jan  5 10:00:00 2026\n" + whole} {
		for _, text := range []string{want, "\ufeff\n" + want, gzipped(want)} {
			if got, err := cloudinit.Normalize(text); err != nil || string(got) != want {
				t.Errorf("%q gives %q, %v", text, got, err)
			}
		}
	}
}

func TestDamagedUTF16IsRefused(t *testing.T) {
	for name, text := range map[string]string{"an odd length": "\xff\xfe#\x00!\x00a", "a lone surrogate": "\xff\xfe#\x00!\x00\x00\xd8a\x00"} {
		if got, err := cloudinit.Normalize(encoded(text)); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
			t.Errorf("%s gives %q, %v", name, got, err)
		}
	}
}

func TestUTF16WithItsMarkIsConvertedAndAMarkWithinTheTextStays(t *testing.T) {
	const marked = "#!/bin/sh\ncat >a.csv <<EOF\n\ufeffname\nEOF\n"
	for text, want := range map[string]string{
		"\xff\xfe#\x00!\x00\xeb\x00":          "#!ë\n",
		encoded("\xfe\xff\x00#\x00!\x00\xeb"): "#!ë\n",
		"\ufeff" + marked:                     marked,
	} {
		if got, err := cloudinit.Normalize(text); err != nil || string(got) != want {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestBlankDataIsNoData(t *testing.T) {
	if got, err := cloudinit.Normalize("\ufeff \r\n"); got != nil || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMistakesAreRefusedWithTheFixAndWithoutTheContent(t *testing.T) {
	for _, c := range []struct{ text, phrase string }{
		{"\x00#\x00c", "UTF-16"},
		{"#\x00c\x00l\x00", "UTF-16"},
		{encoded("\x00v\x00\xeb"), "UTF-16"},
		{encoded("#!/bin/sh\necho \xfc\n"), "not UTF-8"},
		{"\n\n#cloud-config\na: 1\nb: " + secret + ": x\n", "line 5"},
		{"#cloud-config\na:\n\t- " + secret, "line 3"},
		{"#cloud-config\na: 1\npassword: *" + secret, "line 3"},
		{"#cloud-config\necho " + secret, "not a YAML mapping"},
		{"#cloud-config\na: 1\n---\nb: " + secret, "several YAML documents"},
		{"#cloud-config\n" + talos[:strings.Index(talos, "---")], "maintenance mode"},
		{"runcmd: [" + secret + "]", "lacks its header"},
		{"# cloud-config\npackages: [jq]", "lacks its header"},
		{"# Managed by Terraform\n" + cloudConfig, "Move line 2 to the top"},
		{"\n---\n" + cloudConfig, "Move line 3 to the top"},
		{"## template: jinja\npackages: [jq]", "second header"},
		{"variant: fcos\nversion: 1.5.0", "butane"},
		{`{"ignition": {"version": "` + secret, "does not parse"},
		{"./cloud-init/" + secret, `file("PATH")`},
		{"/etc/userdata", `file("PATH")`},
		{`C:\data\user`, `file("PATH")`},
		{"join.yaml\n", `file("PATH")`},
		{"local:snippets/node.yaml", "user_data_volume"},
		{"user=local:snippets/node.yaml", "user_data_volume"},
		{gzipped(cloudConfig)[:41], "damaged"},
		{"Content-Type: multipart/mixed; boundary=x\n\n--x\n", "MIME-Version"},
		{"Content-Type: multipart/mixed; boundary=x\nMIME-Version: 1.0\n\n--y\n\n" + secret, "boundary"},
		{script + strings.Repeat("#", cloudinit.MaxFileSize), "1 MiB"},
		{gzipped(script + strings.Repeat("#", 8*cloudinit.MaxFileSize)), "1 MiB"},
	} {
		_, err := cloudinit.Normalize(c.text)
		wantProblem(t, err, "", c.phrase)
	}
}

func TestDamagedDataIsRefusedOrNormalisedForGood(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	samples := []string{cloudConfig, script, jinja, talos, ignition, multipartOf(cloudConfig, script)}
	for i := range 3000 {
		text := []byte(samples[i%len(samples)])
		for range 3 {
			const noise = " \t\n#:-*&[{\"\x00"
			text[random.IntN(len(text))] = noise[random.IntN(len(noise))]
		}
		once, err := cloudinit.Normalize(string(text))
		if err != nil {
			wantProblem(t, err, "", "")
		} else if twice, err := cloudinit.Normalize(string(once)); err != nil || string(twice) != string(once) {
			t.Fatalf("%q gives %q, then %q, %v", text, once, twice, err)
		}
	}
}

func TestNetworkDataMustNameItsVersion(t *testing.T) {
	for _, want := range []string{"version: 2\nethernets: {}\n", "network:\n  version: 1\n  config: []\n", "network: {config: disabled}\n"} {
		if got, err := cloudinit.NormalizeNetwork("\ufeff  " + strings.ReplaceAll(want, "\n", "\r\n  ")); err != nil || string(got) != want {
			t.Errorf("%q gives %q, %v", want, got, err)
		}
	}
	for text, phrase := range map[string]string{"ethernets: {}": "version: 2", "net.yaml": `file("PATH")`, "version: 2\na: b: c": "line 2"} {
		_, err := cloudinit.NormalizeNetwork(text)
		wantProblem(t, err, "", phrase)
	}
}
