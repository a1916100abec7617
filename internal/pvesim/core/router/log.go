package router

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/published"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// Request is one answered API call. It holds no password, secret or file content.
type Request struct {
	Time   time.Time
	Method string
	Path   string // below /api2/json, unescaped
	Params url.Values
	Status int // also when a Fault dropped the reply

	StartedTask bool
}

// Requests returns every call so far, in the order of their answers.
func (s *Router) Requests() []Request {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	return slices.Clone(s.requests)
}

var secretParam = regexp.MustCompile(`password|secret|^(otp|tfa-challenge|keys|keyring|encryption-key|input-data|lock-token)$`)

func (s *Router) record(r Request) {
	flat := map[string]string{}
	for name := range r.Params {
		if secretParam.MatchString(name) {
			r.Params.Set(name, reply.HiddenPassword)
		}
		flat[name] = strings.Join(r.Params[name], ",")
	}
	s.requests = append(s.requests, r)
	if s.Cluster.Options.RequestLog != nil {
		// A log that cannot be written is no reason to fail the request.
		_ = json.NewEncoder(s.Cluster.Options.RequestLog).Encode(struct {
			Time   time.Time         `json:"time"`
			Method string            `json:"method"`
			Path   string            `json:"path"`
			Params map[string]string `json:"params"`
			Status int               `json:"status"`
		}{r.Time, r.Method, r.Path, flat, r.Status})
	}
}

func (s *Router) checkSchema(method, path string, params url.Values) {
	schema := s.schemas[s.Cluster.Release]
	if schema == nil || s.Cluster.Release >= 9 && s.Unpublished(path) {
		return
	}
	for _, violation := range schema.Check(method, path, params) {
		s.violations = append(s.violations, fmt.Sprintf("release %d: %s %s: %s", s.Cluster.Release, method, path, violation))
	}
}

// LoadSchemas also reads those of later releases, since the cluster can be upgraded.
func (s *Router) LoadSchemas(dir string) (err error) {
	s.schemas = map[int]*published.Schema{}
	for release := s.Cluster.Release; dir != "" && release <= 9; release++ {
		if s.schemas[release], err = published.Load(dir, release); err != nil {
			return err
		}
	}
	return nil
}

// SchemaViolations lists what the published schema had against the requests so far.
func (s *Router) SchemaViolations() []string {
	s.Cluster.Lock()
	defer s.Cluster.Unlock()
	return slices.Clone(s.violations)
}
