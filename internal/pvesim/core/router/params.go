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
	"slices"
	"strconv"
	"strings"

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
