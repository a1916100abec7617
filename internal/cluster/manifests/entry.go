// Package manifests applies Kubernetes manifests by server-side apply. It never uninstalls anything.
//
// An Entry is fetched (entry.go) and parsed (parse.go) into objects. apply.go puts them in order and retries,
// and write.go writes each. A Secret that changes restarts its pods (restart.go). The Inventory
// in state lists what was applied, so that a plan can notice a deleted object.
package manifests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/checksum"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/base/yamltext"
)

// The limits of one entry.
const (
	MaxMiB     = 16
	MaxObjects = 2000

	maxBytes = MaxMiB << 20
)

// Entry is one manifest: Content, or what URL serves.
type Entry struct {
	Name, Content, URL, Checksum string
	// Replace maps literal text to what takes its place.
	Replace map[string]string
	// Omit lists objects as Kind/name.
	Omit []string
}

func attribute(entry string) string { return fmt.Sprintf("manifests[%q]", entry) }

func (e Entry) refuse(field, format string, args ...any) error {
	return problem.At(attribute(e.Name)+"."+field, fmt.Sprintf("The manifest %q cannot be used", e.Name), format, args...)
}

func (e Entry) sourceField() string {
	if e.URL != "" {
		return "url"
	}
	return "content"
}

func (e Entry) tooLarge(field string) error {
	return e.refuse(field, "It is larger than %d MiB. Split it into several entries.", MaxMiB)
}

// Check finds what is wrong with the entries without fetching any.
func Check(entries []Entry) error {
	var errs []error
	var all []object
	for _, e := range entries {
		if e.URL != "" {
			_, _, err := e.parseURL()
			errs = append(errs, err)
			continue
		}
		objects, err := e.objects(e.Content)
		all, errs = append(all, objects...), append(errs, err)
	}
	return errors.Join(append(errs, checkDistinct(all, nil))...)
}

func (e Entry) load(ctx context.Context) ([]object, error) {
	if e.URL == "" {
		return e.objects(e.Content)
	}
	text, err := e.fetch(ctx)
	if err != nil {
		return nil, err
	}
	return e.objects(text)
}

func (e Entry) objects(text string) ([]object, error) {
	if len(text) > maxBytes {
		return nil, e.tooLarge(e.sourceField())
	}
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, e.refuse(e.sourceField(), "%w.", err)
	}
	if text, err = e.applyReplace(text); err != nil {
		return nil, err
	}
	if yamltext.ExpandedSize(text) > maxBytes {
		return nil, e.refuse(e.sourceField(), "With its YAML aliases written out, it is larger than %d MiB. Use fewer aliases, or split it into several entries.", MaxMiB)
	}
	objects, err := parse(e.Name, text)
	if err != nil {
		return nil, e.refuse(e.sourceField(), "%w.", err)
	}
	for _, omitted := range e.Omit {
		before := len(objects)
		objects = slices.DeleteFunc(objects, func(o object) bool { return strings.EqualFold(o.GetKind()+"/"+o.GetName(), omitted) })
		if len(objects) == before {
			return nil, e.refuse("omit", "The manifest has no %q. Write Kind/name, such as \"StorageClass/fast\", or take it out of omit.", omitted)
		}
	}
	return objects, nil
}

// applyReplace works in one pass, so that no replacement sees another's result.
func (e Entry) applyReplace(text string) (string, error) {
	if len(e.Replace) == 0 {
		return text, nil
	}
	// A checkout on Windows changes the line ends of a manifest, or of the configuration.
	unix := strings.NewReplacer("\r\n", "\n").Replace
	text = unix(text)
	keys, size := slices.Sorted(maps.Keys(e.Replace)), len(text)
	var pairs []string
	for i, key := range keys {
		from, to := unix(key), unix(e.Replace[key])
		if from == "" || !strings.Contains(text, from) {
			return "", e.refuse("replace", "The manifest does not contain %q. Copy the text from it exactly, or take it out of replace.", key)
		}
		for _, other := range keys[:i] {
			if strings.Contains(key, other) || strings.Contains(other, key) {
				return "", e.refuse("replace", "%q and %q overlap. Make one replacement of them.", other, key)
			}
		}
		if size += strings.Count(text, from) * max(0, len(to)-len(from)); size > maxBytes {
			return "", e.tooLarge("replace")
		}
		pairs = append(pairs, from, to)
	}
	return strings.NewReplacer(pairs...).Replace(text), nil
}

// checkDistinct refuses an object that is given twice, since each apply would undo the other.
func checkDistinct(objects []object, others Inventory) error {
	identity := func(r Ref) string {
		return strings.Join([]string{r.kind().GroupKind().String(), r.namespace(), r.Name}, "/")
	}
	seen := map[string]string{}
	for entry, refs := range others {
		for _, ref := range refs {
			seen[identity(ref)] = entry
		}
	}
	for _, o := range objects {
		ref := o.ref()
		if first, repeated := seen[identity(ref)]; repeated {
			return problem.At(attribute(o.entry), fmt.Sprintf("%s is given twice", ref),
				"It is in %s and again in %s. Remove one, or leave it out of one entry with omit = [%q].",
				attribute(first), attribute(o.entry), ref.Kind+"/"+ref.Name)
		}
		seen[identity(ref)] = o.entry
	}
	return nil
}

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
