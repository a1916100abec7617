package conformance

import (
	"fmt"
	"regexp"
)

// knownDifferences is the whole list. They count as differences but do not fail the test. Each pattern
// is searched in "METHOD path -> recorded body".
var knownDifferences = []struct{ pattern, reason string }{
	{`^GET \S*/tasks -> .*status:RUNNING.*type:qmstart`, "an instant start has ended before the list is read"},
	{`^GET /cluster/resources -> .*status:unknown type:node`, "a host's figures were missing for a moment while recording"},
}

func knownDifference(e exchange) string {
	for _, known := range knownDifferences {
		if matched, _ := regexp.MatchString(known.pattern, e.call()+" -> "+fmt.Sprint(e.Body)); matched {
			return known.reason
		}
	}
	return ""
}
