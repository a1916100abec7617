package openssh

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// isolated runs start in a mount namespace that has the server's own accounts, and the directories
// that sshd wants of root. The processes that it starts stay there, so the machine's files do not change.
func (s *Server) isolated(start func() error) error {
	if os.Geteuid() != 0 {
		return start()
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so nothing else runs in the namespace.
		err := s.enterNamespace()
		if err == nil {
			err = start()
		}
		result <- err
	}()
	return <-result
}

func (s *Server) enterNamespace() error {
	if err := syscall.Unshare(syscall.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE); err != nil {
		return err
	}
	for _, name := range []string{"passwd", "shadow", "sudoers.d"} {
		if err := bind(filepath.Join(s.dir, name), "/etc/"+name); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	// sshd confines itself to /run/sshd on Debian and to /var/empty elsewhere. It and sudo keep records in the others.
	if err := s.emptyDirs("/run", "sshd", "sudo"); err != nil {
		return err
	}
	return s.emptyDirs("/var", "empty", "log")
}

// emptyDirs covers parent with a tmpfs that has new directories of these names, and parent's other
// directories and links. A mount on each name alone would need it to exist.
func (s *Server) emptyDirs(parent string, names ...string) error {
	entries, err := os.ReadDir(parent)
	if err != nil {
		return err
	}
	stage := filepath.Join(s.dir, "stage")
	if err := mount("tmpfs", stage, "tmpfs", 0); err != nil {
		return err
	}
	errs := []error{os.Chmod(stage, 0o755)}
	for _, name := range names {
		errs = append(errs, os.Mkdir(filepath.Join(stage, name), 0o755))
	}
	for _, entry := range entries {
		from, to := filepath.Join(parent, entry.Name()), filepath.Join(stage, entry.Name())
		if _, err := os.Lstat(to); err == nil {
			continue
		}
		if target, err := os.Readlink(from); err == nil {
			errs = append(errs, os.Symlink(target, to))
		} else if entry.IsDir() {
			errs = append(errs, os.Mkdir(to, 0o755), bind(from, to))
		}
	}
	return errors.Join(append(errs, mount(stage, parent, "", syscall.MS_MOVE))...)
}

func bind(from, to string) error { return mount(from, to, "", syscall.MS_BIND|syscall.MS_REC) }

func mount(from, to, kind string, flags uintptr) error {
	return os.NewSyscallError("mount on "+to, syscall.Mount(from, to, kind, flags, ""))
}
