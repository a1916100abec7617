// Package textfile reads the files that users hand over, however an editor saved them. Its errors
// quote neither text nor path, because what was taken for a path may be a mangled secret.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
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
