package certificate

import (
	"encoding/pem"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv/saved"
)

func TestACAReadsAlikeAsTextBase64AndPath(t *testing.T) {
	one, key := saved.CA(t, "one")
	two, _ := saved.CA(t, "two")
	for _, read := range []saved.Reader{ReadCA, saved.InBase64(ReadCA), saved.ByPath(t, ReadCA), saved.InBase64(saved.ByPath(t, ReadCA))} {
		saved.Alike(t, one+two, read)
		saved.Joined(t, one, "", two, read)
		for name, text := range map[string]string{
			"clean":         one + two,
			"indented":      strings.ReplaceAll(one+two, "\n", "\n    "),
			"folded":        strings.ReplaceAll(one+two, "\n", `\n`),
			"with comments": "subject=CN = one\n" + one + "# Two\n" + two,
			"with its key":  one + key + two,
		} {
			if got, err := read(text); got != one+two || err != nil {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		}
	}
	saved.RefusesOddPaths(t, LimitMiB, ReadCA)
}

func TestAFileInTheHomeFolderMayBeDER(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	ca, _ := saved.CA(t, "corporate")
	der, _ := pem.Decode([]byte(ca))
	if err := os.WriteFile(filepath.Join(home, "root.cer"), der.Bytes, 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadCA("~/root.cer\n"); got != ca || err != nil || !IsPath("~/root.cer") || IsPath(ca) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestErrorsGiveTheCauseAndQuoteNoContent(t *testing.T) {
	ca, key := saved.CA(t, "one")
	keyLines := strings.Split(key, "\n")
	byPath := saved.ByPath(t, ReadCA)
	for _, c := range []struct {
		read        saved.Reader
		value, want string
	}{
		{ReadCA, key, "holds a private key"},
		{byPath, key, "holds a private key"},
		{byPath, "<html>" + keyLines[1], "holds no PEM certificate"},
		{byPath, "", "holds no PEM certificate"},
		{ReadCA, ca + ca[:200], "cut short"},
		{ReadCA, ca + ca[:100] + ca[140:], "number 2 is damaged"},
		{ReadCA, strings.Join(keyLines[1:3], "\n"), "BEGIN and END"},
		{ReadCA, keyLines[1], "nor a readable file"},
		{ReadCA, " ", "empty"},
		{ReadCA, "certs/absent.pem", `"certs/absent.pem": no such file`},
	} {
		if _, err := c.read(c.value); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), keyLines[1]) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := ReadCA("absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestWhatIsReadFromADamagedTextReadsTheSameAgain(t *testing.T) {
	ca, _ := saved.CA(t, "one")
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text := []byte(ca + ca)
		text[random.IntN(len(text))] = byte(random.IntN(256))
		if clean, err := ReadCA(string(text)); err == nil {
			if again, err := ReadCA(clean); again != clean || err != nil {
				t.Fatalf("%q gave %q, and then %q, %v", text, clean, again, err)
			}
		}
	}
}
