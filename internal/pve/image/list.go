package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/checksum"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

const (
	listLimitMiB = 4
	listTimeout  = time.Minute
)

// ParseList returns where image.checksum says that a list of checksums is, or nil if it names none.
// It takes a URL, and Packer's file:URL and file:PATH.
func ParseList(text string) (*Source, error) {
	text = strings.TrimSpace(textfile.ToUTF8(text))
	where, prefixed := strings.CutPrefix(text, "file:")
	scheme, _, hasScheme := strings.Cut(where, "://")
	switch {
	case !prefixed && (!hasScheme || strings.ContainsAny(scheme, " \t")): // A line of a list may name its file by URL.
		return nil, nil
	case where != "" && !hasScheme:
		return &Source{Path: strings.TrimPrefix(where, "//")}, nil
	}
	u, err := ParseURL(where)
	if err != nil {
		return nil, problem.At("image.checksum", "The URL of the image's checksums is not valid",
			"It must start with https:// or http:// and a host, with special characters percent-encoded. For a local list, write file:PATH.")
	}
	return &Source{URL: u}, nil
}

// ListedChecksum reads the list, and returns the image's entry. The error of a missing local list wraps fs.ErrNotExist.
func (s Source) ListedChecksum(ctx context.Context) (checksum.Sum, error) {
	text, err := s.List.readText(ctx)
	if err != nil {
		return checksum.Sum{}, problem.At("image.checksum", "The list of the image's checksums cannot be read",
			"%s: %w. Check that the machine which runs the provider can read it, or set image.checksum to the hash itself.", s.List, err)
	}
	list, err := checksum.ParseList(text)
	var sum checksum.Sum
	if err == nil {
		sum, err = list.Find(s.nameIn(list))
	}
	if err != nil {
		return sum, problem.At("image.checksum", "The image's checksum is not in the list",
			"%s: %w. Name the list that is published beside the image, or set image.checksum to the hash itself.", s.List, err)
	}
	return sum, nil
}

// nameIn is the image's path. A list that is named after the image and has one entry is about it, even where
// the image is a link such as "latest" and the entry names the release.
func (s Source) nameIn(list checksum.List) string {
	if names := list.Names(); len(names) == 1 && strings.HasPrefix(path.Base(s.List.slashPath()), path.Base(s.slashPath())+".") {
		return names[0]
	}
	return s.slashPath()
}

func (s Source) slashPath() string {
	if s.URL != nil {
		return s.URL.Path
	}
	return filepath.ToSlash(s.Path)
}

// SamePlace tells whether two sources name one file.
func (s Source) SamePlace(other Source) bool {
	none := &url.URL{}
	return s.Path == other.Path && s.String() == other.String() && cmp.Or(s.URL, none).RawQuery == cmp.Or(other.URL, none).RawQuery
}

func (s Source) readText(ctx context.Context) (string, error) {
	if s.URL == nil {
		return textfile.Read(s.Path, listLimitMiB)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, errors.New("it did not arrive within a minute"))
	defer cancel()
	body, err := get(ctx, s.URL)
	if err != nil {
		return "", err
	}
	defer func() { _ = body.Close() }()
	text, err := io.ReadAll(io.LimitReader(body, listLimitMiB<<20+1))
	if len(text) > listLimitMiB<<20 {
		return "", fmt.Errorf("it is larger than %d MiB, which no list of checksums is", listLimitMiB)
	}
	return string(text), err
}
