package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
)

func (r *replay) translate(text string) string {
	for recorded, live := range r.live {
		text = strings.ReplaceAll(text, recorded, live)
		text = strings.ReplaceAll(text, url.QueryEscape(recorded), url.QueryEscape(live))
	}
	return text
}

func (r *replay) send(e exchange) answer {
	form := url.Values{}
	for name, value := range e.Params {
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			form.Add(name, r.translate(fmt.Sprint(item)))
		}
	}
	target, body, contentType := r.server.URL()+r.translate(e.Path), []byte(form.Encode()), "application/x-www-form-urlencoded"
	var err error
	switch {
	case e.Encoding == "json":
		body, err = json.Marshal(e.Params)
		body, contentType = []byte(r.translate(string(body))), "application/json"
	case e.Encoding == "multipart":
		body, contentType, err = encodeUpload(form, e.Params["filename"])
	case e.Encoding == "" && (e.Method == http.MethodGet || e.Method == http.MethodDelete):
		target, body = target+"?"+form.Encode(), nil
	}
	if err != nil {
		r.t.Fatal(err)
	}
	request, err := http.NewRequestWithContext(r.t.Context(), e.Method, target, bytes.NewReader(body))
	if err != nil {
		return answer{Reason: err.Error()}
	}
	request.Header, request.Host = r.credentials(e.As), e.Via
	request.Header.Set("Content-Type", contentType)
	return r.receive(request)
}

func (r *replay) receive(request *http.Request) answer {
	response, err := r.client.Do(request)
	if err != nil {
		return answer{Reason: err.Error()}
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		r.t.Fatal(err)
	}
	a := answer{Status: response.StatusCode}
	if _, a.Reason, _ = strings.Cut(response.Status, " "); decode(text, &a.Body) != nil {
		a.Body = string(text)
	}
	return a
}

func encodeUpload(form url.Values, file any) (body []byte, contentType string, err error) {
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	for _, name := range []string{"content", "checksum-algorithm", "checksum"} {
		if form.Has(name) {
			err = errors.Join(err, writer.WriteField(name, form.Get(name)))
		}
	}
	part, partErr := writer.CreateFormFile("filename", fmt.Sprint(field(file, "name")))
	if partErr == nil {
		_, partErr = fmt.Fprint(part, field(file, "data"))
	}
	err = errors.Join(err, partErr, writer.Close())
	return out.Bytes(), writer.FormDataContentType(), err
}

func (r *replay) credentials(identity string) http.Header {
	const wrong = "=00000000-0000-0000-0000-000000000000"
	token := func(text string) http.Header { return http.Header{"Authorization": {"PVEAPIToken=" + text}} }
	cookie := func(ticket string) http.Header {
		return http.Header{"Cookie": {"PVEAuthCookie=" + url.QueryEscape(ticket)}}
	}
	switch identity {
	case "none":
		return http.Header{}
	case "root-token":
		return token(r.server.AdminToken())
	case "unknown-token":
		return token("root@pam!nosuch" + wrong)
	case "unknown-user-token":
		return token("ghost@pve!admin" + wrong)
	case "wrong-secret":
		return token("root@pam!admin" + wrong)
	case "token-without-secret":
		return token("root@pam!admin")
	case "token-as-bearer":
		return http.Header{"Authorization": {"Bearer " + r.server.AdminToken()}}
	case "bad-ticket":
		return cookie("PVE:root@pam:00000000::bad")
	case "root-ticket-no-csrf":
		return cookie(r.ticket)
	case "root-ticket":
		header := cookie(r.ticket)
		header.Set("CSRFPreventionToken", r.csrf)
		return header
	}
	return token(identity + "=" + r.tokens[identity])
}
