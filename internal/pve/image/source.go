// Package image knows where a disk image comes from, what it should hash to, and how to unpack it.
package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/checksum"
	"terraform-provider-pve/internal/base/problem"
)

// Source is a URL or a local file.
type Source struct {
	URL      *url.URL
	Path     string
	Checksum checksum.Sum
	// List is where Checksum comes from, if it was not given itself.
	List *Source
}

// ParseURL never repeats the text, which may hold a password or a signature.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, problem.At("image.url", "The image's URL is not valid",
			"It must start with https:// or http:// and a host, with special characters percent-encoded. For a local file, set image.path.")
	}
	u.Fragment, u.RawFragment = "", ""
	return u, nil
}

// String leaves out a URL's login and query.
func (s Source) String() string {
	if s.URL == nil {
		return s.Path
	}
	return s.URL.Scheme + "://" + s.URL.Host + s.URL.EscapedPath()
}

// Attribute is the one that names the source.
func (s Source) Attribute() string {
	if s.URL == nil {
		return "image.path"
	}
	return "image.url"
}

// MayHoldSecret is true of a URL with a login or a query.
func (s Source) MayHoldSecret() bool {
	return s.URL != nil && (s.URL.User != nil || s.URL.RawQuery != "")
}

// Named returns what the file's name says: its extension below any compression, such as ".iso".
func (s Source) Named() (extension string, compressed bool) {
	name := s.Path
	if s.URL != nil {
		name = s.URL.Path
	}
	name = strings.ToLower(name)
	if compressed = slices.Contains([]string{".xz", ".gz", ".zst", ".zstd", ".bz2"}, path.Ext(name)); compressed {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return path.Ext(name), compressed
}

// IsISO goes by the name, because the plan must know which kind of storage takes the file.
func (s Source) IsISO() bool {
	extension, _ := s.Named()
	return extension == ".iso"
}

// Identity changes when the image does, as far as can be told without fetching it. It is for hashing, not for showing.
func (s Source) Identity(ctx context.Context) (string, error) {
	if identity, stated := s.StatedIdentity(); stated {
		return identity, nil
	}
	file, err := s.open(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	sum := sha256.New()
	if _, err := io.Copy(sum, interruptible{ctx, file}); err != nil {
		return "", s.unreadable(err)
	}
	return checksum.Sum{Algorithm: "sha256", Hex: hex.EncodeToString(sum.Sum(nil))}.String(), nil
}

// StatedIdentity is Identity where that takes no reading. It reports false for a local file without a checksum.
func (s Source) StatedIdentity() (string, bool) {
	if !s.Checksum.IsZero() {
		return s.Checksum.String(), true
	}
	if s.URL != nil {
		return s.String() + "?" + s.URL.RawQuery, true
	}
	return "", false
}

func (s Source) open(ctx context.Context) (io.ReadCloser, error) {
	if s.URL == nil {
		if info, err := os.Stat(s.Path); err == nil && !info.Mode().IsRegular() {
			return nil, s.unreadable(errors.New("it is not a regular file"))
		}
		file, err := os.Open(s.Path)
		if err != nil {
			return nil, s.unreadable(err)
		}
		return file, nil
	}
	body, err := get(ctx, s.URL)
	if err != nil {
		return nil, s.unreadable(err)
	}
	return body, nil
}

// get leaves the URL out of its errors.
func get(ctx context.Context, from *url.URL) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	// Left to itself, net/http would unpack a .gz before it is hashed.
	request.Header.Set("Accept-Encoding", "identity")
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		next.Header.Del("Referer") // It would pass the query on.
		if len(via) >= 10 {
			return errors.New("it redirects more than ten times")
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return response.Body, nil
}

func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

func (s Source) unreadable(err error) error {
	return problem.At(s.Attribute(), "The image cannot be read", "%s: %w. Check that the machine which runs the provider can read all of it.", s, err)
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// ParseChecksum reads image.checksum. Blank text is no checksum.
func ParseChecksum(text string) (checksum.Sum, error) {
	sum, err := checksum.Parse(text)
	if err != nil && !errors.Is(err, checksum.ErrBlank) {
		return sum, problem.At("image.checksum", "The image's checksum cannot be read", "It is not a checksum: %w. For a whole list, give its URL, or \"file:PATH\".", err)
	}
	return sum, nil
}

// Mismatch is the error for a source whose bytes hash to got.
func (s Source) Mismatch(got string) error {
	if s.List != nil {
		return problem.At("image.checksum", "The image does not match its checksum",
			"%s has %s:%s, not %s, which was read from %s when the image was chosen. If its publisher has replaced the file since, "+
				"set image.checksum to the list's new entry, or name one release in image.url.", s, s.Checksum.Algorithm, got, s.Checksum.Hex, s.List)
	}
	return problem.At("image.checksum", "The image does not match its checksum",
		"%s has %s:%s, not %s. The checksum covers the file as it is published, before any unpacking. "+
			"If its publisher has replaced the file, take the new checksum, or a URL that names one release.", s, s.Checksum.Algorithm, got, s.Checksum.Hex)
}

func (s Source) verify(published *checksum.Verifier) error {
	if mismatch, ok := errors.AsType[*checksum.MismatchError](published.Verify()); ok && !s.Checksum.IsZero() {
		return s.Mismatch(mismatch.Got.Hex)
	}
	return nil
}
