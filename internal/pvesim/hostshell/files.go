package hostshell

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/pkg/sftp"
)

// files serves a directory as "/". The only links in it are the simulator's, which stand for
// mounts of shared storage. Clients see them as directories and can neither make nor move one,
// so cleaning a path is enough to confine it.
type files string

func (root files) local(name string) string {
	return filepath.Join(string(root), filepath.FromSlash(path.Clean("/"+name)))
}

func withoutPath(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

func (root files) Fileread(r *sftp.Request) (io.ReaderAt, error) { return root.OpenFile(r) }

func (root files) OpenFile(r *sftp.Request) (sftp.WriterAtReaderAt, error) {
	asked, flags := r.Pflags(), os.O_RDONLY
	for flag, set := range map[int]bool{os.O_RDWR: asked.Write, os.O_CREATE: asked.Creat, os.O_TRUNC: asked.Trunc, os.O_EXCL: asked.Excl} {
		if set {
			flags |= flag
		}
	}
	file, err := os.OpenFile(root.local(r.Filepath), flags, 0o644)
	if err != nil {
		return nil, withoutPath(err)
	}
	return file, nil
}

func (root files) Filecmd(r *sftp.Request) error {
	name := root.local(r.Filepath)
	switch r.Method {
	case "Setstat":
		return withoutPath(setAttributes(name, r.AttrFlags(), r.Attributes()))
	case "Mkdir":
		return withoutPath(os.Mkdir(name, 0o755))
	case "Rmdir":
		return withoutPath(syscall.Rmdir(name))
	case "Remove":
		if err := refuseDirectory(name); err != nil {
			return err
		}
		return withoutPath(os.Remove(name))
	case "Rename": // Unlike the POSIX extension, it never replaces a file.
		if _, err := os.Lstat(root.local(r.Target)); err == nil {
			return syscall.EEXIST
		}
		return root.PosixRename(r)
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (root files) PosixRename(r *sftp.Request) error {
	from, to := root.local(r.Filepath), root.local(r.Target)
	for _, name := range []string{from, to} {
		if err := refuseDirectory(name); err != nil {
			return err
		}
	}
	return withoutPath(os.Rename(from, to))
}

func refuseDirectory(name string) error {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return syscall.EISDIR
	}
	return nil
}

// setAttributes ignores owners: everything is root's.
func setAttributes(name string, set sftp.FileAttrFlags, to *sftp.FileStat) error {
	if to == nil {
		return sftp.ErrSSHFxBadMessage
	}
	_, err := os.Stat(name)
	if err == nil && set.Size {
		err = os.Truncate(name, int64(to.Size))
	}
	if err == nil && set.Permissions {
		err = os.Chmod(name, to.FileMode().Perm())
	}
	if err == nil && set.Acmodtime {
		err = os.Chtimes(name, to.AccessTime(), to.ModTime())
	}
	return err
}

func (root files) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	name := root.local(r.Filepath)
	switch r.Method {
	case "Stat":
		info, err := os.Stat(name)
		return listing{rootOwned{info}}, withoutPath(err)
	case "List":
		entries, err := os.ReadDir(name)
		var list listing
		for _, entry := range entries {
			if info, err := os.Stat(filepath.Join(name, entry.Name())); err == nil {
				list = append(list, rootOwned{info})
			}
		}
		return list, withoutPath(err)
	}
	return nil, sftp.ErrSSHFxOpUnsupported
}

type rootOwned struct{ fs.FileInfo }

func (rootOwned) Uid() uint32 { return 0 }
func (rootOwned) Gid() uint32 { return 0 }

type listing []fs.FileInfo

func (l listing) ListAt(page []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(l)) {
		return 0, io.EOF
	}
	return copy(page, l[offset:]), nil
}

// Change is an SFTP request that changes a host's files.
type Change struct {
	// Method is Put, Setstat, Mkdir, Rmdir, Remove, Rename or PosixRename.
	Method string
	// Make carries the change out, and HangUp cuts the client's connection.
	Make, HangUp func() error
}

// OnChange hands every change to a function, whose error is the client's answer.
func (f *Fleet) OnChange(handle func(Change) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.onChange = handle
}

// watchedFiles is files, with its changes passed through the fleet's function.
type watchedFiles struct {
	files
	fleet *Fleet
	conn  net.Conn
}

func (w watchedFiles) change(method string, carryOut func() error) error {
	w.fleet.mu.Lock()
	handle := w.fleet.onChange
	w.fleet.mu.Unlock()
	if handle == nil {
		return carryOut()
	}
	return handle(Change{Method: method, Make: carryOut, HangUp: w.conn.Close})
}

func (w watchedFiles) Filewrite(r *sftp.Request) (io.WriterAt, error) { return w.OpenFile(r) }

func (w watchedFiles) OpenFile(r *sftp.Request) (file sftp.WriterAtReaderAt, err error) {
	err = w.change("Put", func() error {
		file, err = w.files.OpenFile(r)
		return err
	})
	return file, err
}

func (w watchedFiles) Filecmd(r *sftp.Request) error {
	return w.change(r.Method, func() error { return w.files.Filecmd(r) })
}

func (w watchedFiles) PosixRename(r *sftp.Request) error {
	return w.change("PosixRename", func() error { return w.files.PosixRename(r) })
}
