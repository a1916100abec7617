package textfile

import (
	"encoding/base64"
	"errors"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

// ErrEncoding is for what Decode does not guess at.
var ErrEncoding = errors.New("it is UTF-16 without a byte order mark, or not text, and must be saved as UTF-8")

// Decode returns UTF-8 without byte order marks, also where joined files brought theirs to the
// start of a later line. It takes the UTF-16 that PowerShell's > writes.
func Decode(text string) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	if err != nil || strings.Contains(text[:min(len(text), 2)], "\x00") {
		return "", ErrEncoding
	}
	return strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark, "\n"), nil
}

// Unwrap is Decode for a value that may also be base64 of the text, on one line or several.
func Unwrap(value string) (string, error) {
	text, err := Decode(value)
	if err != nil {
		return "", err
	}
	if raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "=")); err == nil {
		return Decode(string(raw))
	}
	return text, nil
}

// TrimLines removes indentation, trailing blanks, carriage returns and byte order marks, for formats
// such as PEM in which they mean nothing. Lines keep their numbers.
func TrimLines(text string) string {
	lines := strings.Split(strings.NewReplacer(byteOrderMark, "", "\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return strings.Join(lines, "\n")
}
