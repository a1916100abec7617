//go:build unix

package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAPipeIsReadIfSomethingWritesToItAndGivenUpOnIfNot(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	go func() { _ = os.WriteFile(pipe, []byte("secret\n"), 0o600) }()
	if text, err := Read(pipe, 1); text != "secret\n" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
	if _, err := readWithin(pipe, 1, time.After(0)); err == nil || !strings.Contains(err.Error(), "pipe") {
		t.Errorf("a silent pipe gave %v", err)
	}
}

func TestTheNullDeviceIsEmptyAndAMissingPathIsNotQuoted(t *testing.T) {
	if text, err := Read(os.DevNull, 1); text != "" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
	if _, err := Read(filepath.Join(t.TempDir(), "hunter2"), 1); !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
