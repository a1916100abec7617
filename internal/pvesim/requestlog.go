package pvesim

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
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
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

var secretParam = regexp.MustCompile(`password|secret|^(otp|tfa-challenge|keys|keyring|encryption-key|input-data|lock-token)$`)

func (s *Server) record(r Request) {
	flat := map[string]string{}
	for name := range r.Params {
		if secretParam.MatchString(name) {
			r.Params.Set(name, hiddenPassword)
		}
		flat[name] = strings.Join(r.Params[name], ",")
	}
	s.requests = append(s.requests, r)
	if s.options.RequestLog != nil {
		// A log that cannot be written is no reason to fail the request.
		_ = json.NewEncoder(s.options.RequestLog).Encode(struct {
			Time   time.Time         `json:"time"`
			Method string            `json:"method"`
			Path   string            `json:"path"`
			Params map[string]string `json:"params"`
			Status int               `json:"status"`
		}{r.Time, r.Method, r.Path, flat, r.Status})
	}
}

func (s *Server) checkSchema(method, path string, params url.Values) {
	schema := s.schemas[s.release]
	// The schema of release 9 is 9.1's.
	if schema == nil || s.release >= 9 && isSDNFilter(path) {
		return
	}
	for _, violation := range schema.Check(method, path, params) {
		s.violations = append(s.violations, fmt.Sprintf("release %d: %s %s: %s", s.release, method, path, violation))
	}
}
