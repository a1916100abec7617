package need

import (
	"runtime"
	"syscall"
)

// mayMakeNamespaces is false for root in a container that is not privileged.
func mayMakeNamespaces() bool {
	result := make(chan bool)
	go func() {
		runtime.LockOSThread() // Never unlocked, so the namespaces end with the thread.
		result <- syscall.Unshare(syscall.CLONE_NEWNS|syscall.CLONE_NEWNET) == nil && syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "") == nil
	}()
	return <-result
}
