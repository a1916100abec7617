package pvesim

import (
	"path/filepath"

	"github.com/google/uuid"
)

// backingFile holds the bytes of a disk that is too large for memory. Nothing writes to it, so
// all copies of the disk share it. The zero value is a disk without bytes.
type backingFile struct{ path, format string }

// keepFile makes an imported file outlive its volume.
func (s *Server) keepFile(file, format string) (backingFile, error) {
	kept := backingFile{filepath.Join(s.scratch, "backing-"+uuid.NewString()), format}
	return kept, install(file, kept.path)
}
