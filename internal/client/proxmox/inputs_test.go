package proxmox

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestEndpointsAreAcceptedAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"https://pve.example.test:8006/":              "https://pve.example.test:8006",
		"https://192.0.2.5:8006/api2/json":            "https://192.0.2.5:8006",
		" HTTPS://192.0.2.5:8006//api2/json/\r\n":     "https://192.0.2.5:8006",
		"https://pve.example.test":                    "https://pve.example.test",
		`"https://lb.example.test/pve/api2/json"`:     "https://lb.example.test/pve",
		"https://lb.example.test/api/api2/json":       "https://lb.example.test/api",
		"pve1":                                        "https://pve1",
		"pve1:8006":                                   "https://pve1:8006",
		"2001:db8::5":                                 "https://[2001:db8::5]",
		"https://[2001:db8::5]:8006":                  "https://[2001:db8::5]:8006",
		"https://pve1:8006/#v1:0:=qemu%2F100:4:::::%": "https://pve1:8006",
		"https://pve1:8006/?console=kvm":              "https://pve1:8006",
	} {
		if got, err := ParseEndpoint(text); err != nil || got.String() != want {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestMalformedEndpointsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "not a URL",
		"http://pve1:8006":               "https://",
		"https://pve1:8006/api":          "/api2/json",
		"https://pve1:8006/api2/extjs":   "/api2/json",
		"https://root:hunter2@pve1:8006": "credentials",
		"https://pve1:hunter2":           "not a URL",
		"https://pve1:80060":             "not a URL",
		"https://pve1:":                  "not a URL",
		"https://pve1,pve2":              "not a URL",
		"https:/pve1":                    "not a URL",
	} {
		if _, err := ParseEndpoint(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v; want %q", text, err, want)
		}
	}
}

func glue(random *rand.Rand, pieces ...string) string {
	var text strings.Builder
	for range random.IntN(8) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestAnAcceptedEndpointParsesToItself(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20000 {
		text := glue(random, "https://", "pve1", ":8006", "/", "/api2/json", "/api", "[::1]", "#x", "?q", "%20", "%2F", " ", "@", ".")
		if first, err := ParseEndpoint(text); err == nil {
			if second, err := ParseEndpoint(first.APIURL()); err != nil || second != first {
				t.Fatalf("%q gives %q, and that %q, %v", text, first, second, err)
			}
		}
	}
}

func TestTokensAreAcceptedAsPeoplePasteThem(t *testing.T) {
	const want = "tf@pve!ci=0b1c-secret"
	for _, text := range []string{
		want, want + "\r\n", "\ufeff" + want, "'" + want + "'", "PVEAPIToken=" + want,
		"Authorization: PVEAPIToken=" + want, `tf@pve\!ci=0b1c-secret`, "tf@pve!ci = 0b1c-secret",
	} {
		if got, err := ParseToken(text); got != want {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	if _, err := ParseToken("jo@example.test@sso!ci=0b1c"); err != nil {
		t.Errorf("an e-mail address as the user: %v", err)
	}
}

func TestMalformedTokensSayWhatIsMissing(t *testing.T) {
	for text, want := range map[string]string{
		"0b1c": "lacks the token's id", "ci=0b1c": "lacks the token's id", "root!ci=0b1c": "realm",
		"tf@pve!ci": "lacks the secret", "tf@pve!1=0b1c": "the name after", "tf@pve!ci=0b1c=0b1c": "not the UUID",
	} {
		if _, err := ParseToken(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want %q", text, err, want)
		}
	}
}

func TestATokenIsNeverQuotedAndAlwaysFitsAHeader(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 20000 {
		text := glue(random, "tf@pve", "tf@pve!ci=", "!", "=", "hunter2", "\n", " ", `\`, "\x00")
		token, err := ParseToken(text)
		_, userErr := ParseUsername(text)
		if strings.Contains(fmt.Sprint(err, userErr), "hunter2") || strings.ContainsAny(token, " \n\x00") {
			t.Fatalf("%q gives %q, %v, %v", text, token, err, userErr)
		}
	}
}

func TestFingerprintsAreAcceptedInAnySpelling(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 500 {
		want := make([]Fingerprint, 1+random.IntN(3))
		var spelled []string
		for i := range want {
			for j := range want[i] {
				want[i][j] = byte(random.UintN(256))
			}
			digits := strings.ReplaceAll(want[i].String(), ":", pick(":", "", " ", "-"))
			spelled = append(spelled, pick("", "sha256:", "SHA256 Fingerprint=", "SHA-256 ")+pick(digits, strings.ToLower(digits)))
		}
		text := strings.Join(spelled, pick(",", ", ", "\r\n"))
		if got, err := ParseFingerprints(text); !slices.Equal(got, want) {
			t.Fatalf("%q gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", strings.Repeat("AB:", 20), strings.Repeat("zz", 32)} {
		if _, err := ParseFingerprints(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestAPathSegmentStaysOneSegment(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 2000 {
		segment := glue(random, "a", "/", ".", "?", "#", "%", " ", ":", "é")
		parts := strings.Split(Path("nodes", segment, 120), "/")
		if back, _ := url.PathUnescape(parts[2]); len(parts) != 4 || back != segment || parts[2] == ".." || strings.ContainsAny(parts[2], "?# ") {
			t.Fatalf("%q gives %q", segment, parts)
		}
	}
}

func TestScalarsAreReadWhateverTheirJSONType(t *testing.T) {
	var got struct {
		Ints  []Int
		Bools []Bool
		Texts []Text
	}
	err := json.Unmarshal([]byte(`{"ints":[7,"7",7.9,"1e3",true,null,"",9007199254740993],
		"bools":[1,"1",true,0,"0",false,null,""],"texts":["a\n",4096,true,null]}`), &got)
	want := `{[7 7 7 1000 1 0 0 9007199254740993] [true true true false false false false false] [a` + "\n" + ` 4096 1 ]}`
	if err != nil || fmt.Sprint(got) != want {
		t.Fatalf("%v, %v", got, err)
	}
	if json.Unmarshal([]byte(`"many"`), new(Int)) == nil || json.Unmarshal([]byte(`"perhaps"`), new(Bool)) == nil {
		t.Fatal("words were read as a number or a boolean")
	}
}
