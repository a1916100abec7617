// Package executable writes programs that a test is about to run.
package executable

import (
	"os"
	"syscall"
)

// Write is os.WriteFile while no goroutine forks. A child would hold the file open until its exec,
// and running the file meanwhile fails with "text file busy".
func Write(path string, content []byte, mode os.FileMode) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, mode)
}
