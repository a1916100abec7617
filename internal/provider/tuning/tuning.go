// Package tuning sets the process up for plans of many resources.
package tuning

import (
	"os"
	"runtime/debug"
	"slices"
	"strings"
)

// PaceCollector keeps the collector from running for every few megabytes of the framework's garbage, for
// as long as its result is alive; being never touched, that takes no memory. It also lets a large heap
// grow by less than usual, because the framework holds on to every request's context until it exits.
func PaceCollector() []byte {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(70)
	}
	return make([]byte, 48<<20)
}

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
