package main

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// scheduleAsBatch has Linux switch less often between this process's descendants. The tests run dozens of
// Go programs on few cores, each of whose runtimes would wake up every 20 µs. A refusal costs only time.
func scheduleAsBatch() {
	const timerSlack = 2 * time.Millisecond
	var priority int32
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_SCHED_SETSCHEDULER, 0, unix.SCHED_BATCH, uintptr(unsafe.Pointer(&priority)))
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
}
