package manifests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/checksum"
	"terraform-provider-pve/internal/base/wait"
)

const (
	fetchAttempts = 5
	fetchTimeout  = time.Minute
)

func (e Entry) parseURL() (*url.URL, checksum.Sum, error) {
	u, err := url.Parse(strings.TrimSpace(e.URL))
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, checksum.Sum{}, e.refuse("url", "It is not an http or https URL. For a local file, set content = file(PATH) instead.")
	}
	sum, err := checksum.Parse(e.Checksum)
	if err != nil {
		return nil, sum, e.refuse("checksum", "It is not a checksum: %w.", err)
	}
	return u, sum, nil
}

func (e Entry) fetch(ctx context.Context) (string, error) {
	u, sum, err := e.parseURL()
	if err != nil {
		return "", err
	}
	shown := u.Scheme + "://" + u.Host + u.Path // The rest may hold credentials.
	var body []byte
	attempts := 0
	err = wait.Until(ctx, func(ctx context.Context) (done bool, err error) {
		var temporary bool
		body, temporary, err = get(ctx, u)
		if attempts++; temporary && attempts < fetchAttempts {
			return false, nil
		}
		return true, err
	})
	switch {
	case errors.Is(err, context.Canceled):
		return "", err
	case err != nil:
		return "", e.refuse("url", "Could not fetch %s: %w. The machine that runs Terraform fetches it. Apply again, point url at a mirror, or give the text as content.", shown, err)
	case len(body) > maxBytes:
		return "", e.tooLarge("url")
	}
	verifier := sum.Verifier()
	_, _ = verifier.Write(body) // A hash never fails.
	if err := verifier.Verify(); err != nil {
		return "", e.refuse("checksum", "%s is not the pinned file: %w. Check that url is the raw file at a fixed version, and correct url or checksum.", shown, err)
	}
	return string(body), nil
}

// get also reports whether a failure may be temporary.
func get(ctx context.Context, u *url.URL) (body []byte, temporary bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, false, err
	}
	response, err := (&http.Client{Timeout: fetchTimeout}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, true, failure.Err // Without the URL.
	} else if err != nil {
		return nil, true, err
	}
	defer func() { _ = response.Body.Close() }()
	if code := response.StatusCode; code != http.StatusOK {
		return nil, code >= 500 || code == http.StatusTooManyRequests, fmt.Errorf("the server answered %s", response.Status)
	}
	body, err = io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	return body, err != nil, err
}
