package hostshell

import (
	"io"
	"net"

	"github.com/pkg/sftp"
)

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
