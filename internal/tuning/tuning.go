// Package tuning sets the process up for plans of many resources.
package tuning

import (
	"os"
	"slices"
	"strings"
)

// RaiseHeapFloor keeps the collector from running for every few megabytes of the framework's garbage,
// for as long as its result is alive. Unlike a higher GOGC it does not multiply a large heap, and
// being never touched it takes no memory itself.
func RaiseHeapFloor() []byte { return make([]byte, 24<<20) }

func silencedLogs(environ []string) []string {
	asked := slices.ContainsFunc(environ, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(strings.ToUpper(name), "TF_LOG") && value != ""
	})
	if asked {
		return nil
	}
	return []string{"TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK"}
}

// SilenceUnreadLogs switches the SDK's logs off when nobody has asked for a log. Left alone it
// writes hundreds of trace lines for each resource, which the CLI parses and drops.
func SilenceUnreadLogs() {
	for _, name := range silencedLogs(os.Environ()) {
		_ = os.Setenv(name, "off") // Failing costs only time.
	}
}
