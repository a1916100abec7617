package textfile

import (
	"encoding/base64"
	"errors"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

// ToUTF8 is the one place where text is decoded. It drops a leading byte order mark, converts the
// UTF-16 that such a mark announces, as PowerShell's > writes it, and leaves all else as it is.
func ToUTF8(text string) string {
	text, _, _ = transform.String(unicode.BOMOverride(transform.Nop), text) // Damaged UTF-16 becomes U+FFFD, and is no error.
	return text
}

// Decode is ToUTF8 for a file. It also drops the marks that joined files have at the start of a
// line, and refuses UTF-16 without a mark, which it does not guess at.
func Decode(text string) (string, error) {
	if text = ToUTF8(text); strings.Contains(text[:min(len(text), 2)], "\x00") {
		return "", errors.New("it is UTF-16 without a byte order mark, or not text, and must be saved as UTF-8")
	}
	return strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark, "\n"), nil
}

// Unwrap is Decode for a value that may also be base64 of the text, on one line or several.
func Unwrap(value string) (string, error) {
	text, err := Decode(value)
	if err != nil {
		return "", err
	}
	if raw, err := FromBase64(text); err == nil {
		return Decode(raw)
	}
	return text, nil
}

// FromBase64 takes any blanks, line breaks and padding. With an error it returns what came before the damage.
func FromBase64(text string) (string, error) {
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
	return string(raw), err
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
