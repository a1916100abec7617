// Package fault lets a test refuse, delay or break chosen requests and their tasks.
package fault

import (
	"regexp"
	"slices"
	"sync"
)

// List holds the faults that are in force. The zero value has none.
type List struct {
	mu     sync.Mutex
	faults []*injected
}

// Fault changes what happens to matching requests. Of several that match, the oldest applies.
type Fault struct {
	Method string // empty matches any
	Path   string // a regular expression, searched in the unescaped path below /api2/json
	Times  int    // zero means until removed

	// Before runs first. It may call the server.
	Before func()
	// Hold keeps the request waiting until it is closed.
	Hold <-chan struct{}
	// Status refuses the request with Message as its text; nothing takes effect.
	Status  int
	Message string
	// DropReply lets the request take effect, then closes the connection without an answer.
	DropReply bool
	// After runs once the request has taken effect, before its reply. It may call the server.
	After func()

	// HoldTask keeps the request's task from beginning until it is closed.
	HoldTask <-chan struct{}
	// HoldTaskMidway stops the task in the middle of its work instead, with its locks taken.
	HoldTaskMidway <-chan struct{}
	// FailTask fails the task midway with exactly this exit status. It cleans up as it would.
	FailTask string
	// KillTask ends the task's process midway, as the OOM killer would. It cleans nothing up.
	KillTask bool
	// TaskWarnings are logged by the task, which then ends with "WARNINGS: n".
	TaskWarnings []string
}

type injected struct {
	Fault
	path *regexp.Regexp
	used int
}

// Inject adds a fault. It panics when Path is not a regular expression.
func (l *List) Inject(f Fault) (remove func()) {
	fault := &injected{Fault: f, path: regexp.MustCompile(f.Path)}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = append(l.faults, fault)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.faults = slices.DeleteFunc(l.faults, func(other *injected) bool { return other == fault })
	}
}

func (l *List) Take(method, path string) Fault {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.faults {
		if (f.Method == "" || f.Method == method) && f.path.MatchString(path) && (f.Times == 0 || f.used < f.Times) {
			f.used++
			return f.Fault
		}
	}
	return Fault{}
}
