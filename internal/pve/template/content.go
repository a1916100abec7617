package template

import (
	"cmp"
	"context"
	"slices"

	"terraform-provider-pve/internal/base/checksum"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// ContentAfter returns the digest for the ref. That is Digest, unless the image has only gained or lost a checksum,
// now or earlier: the ref then stays, so that no node becomes outdated. before is the spec that was last applied,
// and has no image after an import. The result is empty if it takes Proxmox to tell, and api is nil.
func (s Spec) ContentAfter(ctx context.Context, api *proxmox.Client, before Spec, state State) (string, error) {
	digest, err := s.Digest(ctx)
	if err != nil || state.Content == "" || digest == state.Content {
		return digest, err
	}
	if digest == before.statedDigest() || digest == before.withoutChecksum().statedDigest() {
		return state.Content, nil
	}
	if gainsChecksum := before.Image.Checksum.IsZero() && !s.Image.Checksum.IsZero(); !gainsChecksum {
		return digest, nil
	}
	if api == nil {
		return "", nil
	}
	// Only the marks remember a checksum that was removed, or that was set before an import.
	built, err := builtFrom(ctx, api, state)
	switch {
	case err != nil:
		return "", err
	case slices.Contains(built, digest):
		return state.Content, nil
	case len(built) > 0 && !slices.Contains(built, state.Content):
		return digest, nil
	}
	unverified, err := s.withoutChecksum().Digest(ctx)
	if err != nil || unverified == state.Content {
		return unverified, err
	}
	return digest, nil
}

// builtFrom returns what each current copy that is in reach was built from.
func builtFrom(ctx context.Context, api *proxmox.Client, state State) (digests []string, err error) {
	e, err := findExisting(ctx, api, state.Name, state)
	if err != nil {
		return nil, err
	}
	for _, c := range e.own {
		if c.answersTo(state.Content) {
			digests = append(digests, c.mark.BuiltFrom())
		}
	}
	return digests, nil
}

// KeepsRefWithChecksumOf tells whether the spec differs from the one last applied in nothing that the ref is made
// from, once it has that one's checksum.
func (s Spec) KeepsRefWithChecksumOf(before Spec) bool {
	return !before.Image.Checksum.IsZero() && s.Image.SamePlace(before.Image) && s.SameDiskAs(before)
}

// SameDiskAs tells whether two specs would make the same of one image.
func (s Spec) SameDiskAs(other Spec) bool { return s.digestWith("") == other.digestWith("") }

func (s Spec) withoutChecksum() Spec {
	s.Image.Checksum = checksum.Sum{}
	return s
}

// statedDigest is Digest, or empty for a local file without a checksum, which may have changed since.
func (s Spec) statedDigest() string {
	identity, stated := s.Image.StatedIdentity()
	if !stated {
		return ""
	}
	return s.digestWith(identity)
}

// inputs is the digest of what a copy would now be built from.
func (s Spec) inputs() string {
	return cmp.Or(s.statedDigest(), s.Content)
}

// accepts tells whether a copy has the wanted content. With a checksum, it must have been built with that one.
func (s Spec) accepts(mk mark.Template) bool {
	return mk.Content == s.Content && (s.Image.Checksum.IsZero() || mk.BuiltFrom() == s.inputs())
}
