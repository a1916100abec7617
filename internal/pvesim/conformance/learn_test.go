package conformance

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// learn notes the live counterparts of values that later requests send back.
func (r *replay) learn(e exchange, got answer) {
	if id, ok := e.data().(string); ok && (strings.HasPrefix(id, "UPID:") || e.call() == "POST /cluster/sdn/lock") {
		r.live[id] = fmt.Sprint(got.data())
	}
	text := func(a answer, key string) string {
		value, _ := field(a.data(), key).(string)
		return value
	}
	for _, key := range []string{"digest", "ticket"} {
		if text(e.answer, key) != "" {
			r.live[text(e.answer, key)] = text(got, key)
		}
	}
	r.learnFromList(e, got)
	if id := text(got, "full-tokenid"); id != "" && e.Method == http.MethodPost {
		r.tokens[id] = text(got, "value")
	}
	if text(got, "username") == "root@pam" {
		r.ticket, r.csrf = text(got, "ticket"), text(got, "CSRFPreventionToken")
	}
}

// learnFromList pairs the digests of two lists, and the tasks that no request returned.
func (r *replay) learnFromList(e exchange, got answer) {
	recorded, _ := e.data().([]any)
	live, _ := got.data().([]any)
	for _, item := range recorded {
		upid, isTask := field(item, "upid").(string)
		for _, other := range live {
			if digest := digestIn(item); digest != "" && digestIn(other) != "" {
				r.live[digest] = digestIn(other)
			}
			candidate, _ := field(other, "upid").(string)
			if isTask && r.live[upid] == "" && stableText(upid) == stableText(candidate) && !slices.Contains(slices.Collect(maps.Values(r.live)), candidate) {
				r.live[upid] = candidate
			}
		}
	}
}

func digestIn(item any) string {
	digest, _ := field(item, "digest").(string)
	if field(item, "key") == "digest" {
		digest, _ = field(item, "value").(string)
	}
	return digest
}
