// Package textfile reads the files that users hand over, however an editor saved them. Its errors
// quote neither text nor path, because what was taken for a path may be a mangled secret.
package textfile

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// pipeWait leaves a password manager the time to fill a named pipe.
const pipeWait = 10 * time.Second

// Read returns a file of at most limitMiB as Decode does. The path may start with ~.
func Read(path string, limitMiB int) (string, error) {
	path = ExpandHome(path)
	if err := Check(path, limitMiB); err != nil {
		return "", err
	}
	data, err := readWithin(path, limitMiB<<20+1, time.After(pipeWait))
	if err != nil {
		return "", withoutPath(err)
	}
	if len(data) > limitMiB<<20 {
		return "", tooLarge(limitMiB)
	}
	return Decode(string(data))
}

// Check refuses, without opening it, a path that is missing, a folder, a device or too large.
func Check(path string, limitMiB int) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return withoutPath(err)
	case info.IsDir():
		return errors.New("it is a directory, not a file")
	case info.Mode()&fs.ModeDevice != 0 && path != os.DevNull:
		return errors.New("it is a device, not a file")
	case info.Size() > int64(limitMiB)<<20:
		return tooLarge(limitMiB)
	}
	return nil
}

// readWithin gives up on a pipe that nothing writes to, whose opening cannot be interrupted.
func readWithin(path string, most int, expired <-chan time.Time) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		file, err := os.Open(path)
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(file, int64(most)))
			_ = file.Close()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-expired:
		return nil, fmt.Errorf("it did not end within %s, like a pipe that nothing writes to", pipeWait)
	}
}

// ExpandHome resolves a leading ~, which no shell has seen.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`)) {
		return filepath.Join(home, path[2:])
	}
	return path
}

func tooLarge(limitMiB int) error { return fmt.Errorf("it is larger than %d MiB", limitMiB) }

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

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
