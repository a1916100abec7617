package ssh

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pkg/sftp"

	"terraform-provider-pve/internal/base/problem"
)

// Check proves that the named files can be written in dir, or that dir can be made. It makes and removes
// a directory, since nothing less shows that an NFS server squashes root.
func (c *Client) Check(ctx context.Context, host, dir string, names ...string) error {
	if err := checkPaths(dir, names); err != nil {
		return err
	}
	probe := scratchName(names)
	return c.do(ctx, route{host: host}, func(conn *connection) error {
		existing := path.Clean(dir)
		for ; existing != "/"; existing = path.Dir(existing) {
			if _, err := conn.files.Stat(existing); !errors.Is(err, fs.ErrNotExist) {
				break
			}
		}
		err := conn.files.MkdirAll(path.Join(existing, probe))
		if err == nil {
			err = conn.files.RemoveAll(path.Join(existing, probe))
		}
		return conn.explain("write to", dir, err)
	})
}

// WriteFiles makes dir if need be and puts files there, by name, with mode 0600. None appears
// before all are written and read back, and each appears whole.
func (c *Client) WriteFiles(ctx context.Context, host, dir string, files map[string][]byte) error {
	names := slices.Sorted(maps.Keys(files))
	if err := checkPaths(dir, names); err != nil {
		return err
	}
	staging := path.Join(dir, scratchName(names))
	write := func(remote *sftp.Client) error {
		if err := remote.RemoveAll(staging); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := remote.MkdirAll(staging); err != nil {
			return err
		}
		defer func() { _ = remote.RemoveAll(staging) }()
		// SFTP creates files readable by all. In here, nobody can open one before its mode is set.
		if err := remote.Chmod(staging, 0o700); err != nil {
			return err
		}
		for _, name := range names {
			if err := errors.Join(writeVerified(remote, path.Join(staging, name), files[name]), ctx.Err()); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		for _, name := range names {
			if err := remote.PosixRename(path.Join(staging, name), path.Join(dir, name)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return remote.RemoveDirectory(staging)
	}
	return c.do(ctx, route{host: host}, func(conn *connection) error { return conn.explain("write to", dir, write(conn.files)) })
}

// RemoveFiles removes the named files from dir, and what an interrupted write of them left. One that
// is not there counts as removed.
func (c *Client) RemoveFiles(ctx context.Context, host, dir string, names ...string) error {
	if err := checkPaths(dir, names); err != nil {
		return err
	}
	return c.do(ctx, route{host: host}, func(conn *connection) error {
		var failures []error
		if err := conn.files.RemoveAll(path.Join(dir, scratchName(names))); !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
		}
		for _, name := range names {
			if err := conn.files.Remove(path.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, err)
			}
		}
		return conn.explain("remove files from", dir, errors.Join(failures...))
	})
}

func writeVerified(remote *sftp.Client, name string, data []byte) error {
	file, err := remote.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if err = file.Chmod(0o600); err == nil {
		_, err = file.Write(data)
	}
	if _, ok := remote.HasExtension("fsync@openssh.com"); ok && err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if file, err = remote.Open(name); err != nil {
		return err
	}
	var stored bytes.Buffer
	_, err = io.Copy(&stored, file)
	if err == nil && !bytes.Equal(stored.Bytes(), data) {
		err = errors.New("the file reads back differently than it was written")
	}
	return errors.Join(err, file.Close())
}

// scratchName goes by the first of the names, so that a later run finds what a killed one had staged.
func scratchName(names []string) string {
	first := ""
	if len(names) > 0 {
		first = slices.Min(names)
	}
	sum := sha256.Sum256([]byte(first))
	return fmt.Sprintf(".terraform-pve-%x", sum[:12])
}

func checkPaths(dir string, names []string) error {
	if !path.IsAbs(dir) {
		return fmt.Errorf("the directory %q is not an absolute path", dir)
	}
	for _, name := range names {
		if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") {
			return fmt.Errorf("%q is not a plain file name", name)
		}
	}
	return nil
}

func (c *connection) explain(action, dir string, err error) error {
	if err == nil {
		return nil
	}
	return problem.New(fmt.Sprintf("Cannot %s %s on %s", action, dir, c.target.name),
		"Logged in as %s, but got: %w\n\nCheck that the path is a directory, and that its storage is mounted, has room and lets root write (on NFS: no_root_squash).", c.target, err)
}
