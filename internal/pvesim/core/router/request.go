package router

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

const maxBody = 512 << 10

// readParams gathers the query and the body. An uploaded file is saved in dir.
func readParams(r *http.Request, dir string) (params url.Values, upload string, err error) {
	params = r.URL.Query()
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case len(r.TransferEncoding) > 0:
		return params, "", reply.Refused("chunked transfer encoding not supported")
	case r.ContentLength == 0:
		return params, "", nil
	case r.Method == http.MethodGet || r.Method == http.MethodDelete:
		return params, "", reply.Refused("Unexpected content for method '%s'", r.Method)
	case mediaType == "multipart/form-data":
		upload, err = readMultipart(r, params, dir)
		return params, upload, err
	case r.ContentLength > maxBody:
		return params, "", reply.Refused("for data too large")
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return params, "", err
	}
	if mediaType == "application/json" {
		return params, "", readJSON(body, params)
	}
	// Proxmox takes a semicolon as text, where Go would refuse it.
	form, _ := url.ParseQuery(strings.ReplaceAll(string(body), ";", "%3B"))
	maps.Copy(params, form)
	return params, "", nil
}

func readJSON(body []byte, params url.Values) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var fields reply.Object
	if decoder.Decode(&fields) != nil {
		return reply.Fail("malformed JSON string")
	}
	for name, value := range fields {
		params[name] = jsonTexts(value)
	}
	return nil
}

func jsonTexts(value any) []string {
	switch v := value.(type) {
	case nil:
		return nil
	case bool:
		return []string{strconv.Itoa(reply.Bit(v))}
	case []any:
		var texts []string
		for _, item := range v {
			texts = append(texts, jsonTexts(item)...)
		}
		return texts
	}
	return []string{fmt.Sprint(value)}
}

// readMultipart knows only these fields, in this order, and then the file.
func readMultipart(r *http.Request, params url.Values, dir string) (string, error) {
	expected := []string{"content", "checksum-algorithm", "checksum"}
	reader, err := r.MultipartReader()
	if err != nil {
		return "", reply.Refused("%v", err)
	}
	for {
		part, err := reader.NextPart()
		if err != nil {
			return "", reply.Refused("upload failed: the request holds no file")
		}
		if part.FileName() != "" {
			if part.FormName() != "filename" {
				return "", reply.Refused("wrong field name '%s' for file upload, expected 'filename'", part.FormName())
			}
			params.Set("filename", part.FileName())
			return api.SaveTemp(part, dir)
		}
		position := slices.Index(expected, part.FormName())
		value, err := io.ReadAll(io.LimitReader(part, maxBody))
		if position < 0 || err != nil {
			return "", reply.Refused("upload failed: unexpected field '%s'", part.FormName())
		}
		expected = expected[position+1:]
		params.Set(part.FormName(), string(value))
	}
}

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
	for _, violation := range schema.check(method, path, params) {
		s.violations = append(s.violations, fmt.Sprintf("release %d: %s %s: %s", s.Cluster.Release, method, path, violation))
	}
}

// LoadSchemas also reads those of later releases, since the cluster can be upgraded.
func (s *Router) LoadSchemas(dir string) (err error) {
	s.schemas = map[int]*publishedSchema{}
	for release := s.Cluster.Release; dir != "" && release <= 9; release++ {
		if s.schemas[release], err = loadSchema(dir, release); err != nil {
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
