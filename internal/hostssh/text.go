package hostssh

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxTextSize = 16 << 20

// readText reads a file whose path may start with ~. Its errors leave the path out, because what
// was taken for a path may be a mangled secret.
func readText(path string) (text string, err error) {
	defer func() {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
	}()
	if strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fs.ErrNotExist
		}
		path = filepath.Join(home, path[2:])
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxTextSize+1))
	if len(data) > maxTextSize {
		return "", errors.New("it is larger than 16 MiB")
	}
	return string(data), err
}

// trimmedLines splits text into lines without indentation, carriage returns or byte order marks.
func trimmedLines(text string) []string {
	lines := strings.Split(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return lines
}
