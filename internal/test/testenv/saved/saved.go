// Package saved writes a text as editors and Windows save it, and checks that a reader is not misled.
package saved

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// Reader returns what a text means, in a form that can be compared.
type Reader func(text string) (string, error)

func forms(clean string) map[string]string {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, mark).NewEncoder().String(crlf)
		return text
	}
	return map[string]string{
		"a byte order mark":       "\ufeff" + clean,
		"CRLF":                    crlf,
		"a mark and CRLF":         "\ufeff" + crlf,
		"mixed line ends":         strings.Replace(clean, "\n", "\r\n", 2),
		"no final newline":        strings.TrimSuffix(clean, "\n"),
		"a blank at the end":      strings.TrimSuffix(clean, "\n") + " \n",
		"empty lines at the end":  clean + "\n  \n\n",
		"UTF-16 from PowerShell":  utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16, big-endian":      utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 without its mark": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
	}
}

// Alike wants each form to read as the clean text does. UTF-16 may instead be refused by its name.
func Alike(t *testing.T, clean string, read Reader) {
	t.Helper()
	want, err := read(clean)
	if err != nil || want == "" {
		t.Fatalf("the clean text gave %q, %v", want, err)
	}
	for name, text := range forms(clean) {
		got, err := read(text)
		if err != nil && strings.HasPrefix(name, "UTF-16") && strings.Contains(err.Error(), "UTF-16") {
			continue
		}
		if err != nil || got != want {
			t.Errorf("with %s: got %.300q, %v; want %.300q", name, got, err, want)
		}
	}
}

// Joined wants files that each have a byte order mark to read, once joined, as clean ones do.
func Joined(t *testing.T, first, between, second string, read Reader) {
	t.Helper()
	want, cleanErr := read(first + between + second)
	if got, err := read("\ufeff" + first + between + "\ufeff" + second); cleanErr != nil || err != nil || got != want {
		t.Errorf("joined: got %.300q, %v; want %.300q, %v", got, err, want, cleanErr)
	}
}

// ByPath hands read the path of a file that holds the text.
func ByPath(t *testing.T, read Reader) Reader {
	path := filepath.Join(t.TempDir(), "zoë's file (2)")
	return func(text string) (string, error) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return "", err
		}
		return read(path)
	}
}

// InBase64 hands read what filebase64 gives for the text.
func InBase64(read Reader) Reader {
	return func(text string) (string, error) { return read(base64.StdEncoding.EncodeToString([]byte(text))) }
}

// RefusesOddPaths wants a device, a directory and a file past the limit to be refused as such.
func RefusesOddPaths(t *testing.T, limitMiB int64, read Reader) {
	t.Helper()
	huge := filepath.Join(t.TempDir(), "huge")
	if err := os.WriteFile(huge, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(huge, limitMiB<<20+1); err != nil {
		t.Fatal(err)
	}
	for path, cause := range map[string]string{"/dev/zero": "is a device", t.TempDir(): "is a directory", huge: fmt.Sprintf("larger than %d MiB", limitMiB)} {
		if _, err := read(path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want %q", path, err, cause)
		}
	}
}

// Aliases is two keys of a YAML mapping, which take 64 KiB as written and mib once expanded.
func Aliases(mib int) string {
	return "long: &a " + strings.Repeat("x", 64<<10) + "\nmany: [" + strings.Repeat("*a,", mib*16) + "]\n"
}
