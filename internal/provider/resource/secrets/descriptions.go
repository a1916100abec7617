package secrets

import (
	"strings"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
)

// A condition picks distributions by their secrets, for a description or a message.
type condition func(distro.Secrets) bool

func uses(attribute string) condition {
	return func(s distro.Secrets) bool { return s.Has(attribute) }
}

func rotatesToken(s distro.Secrets) bool { return s.RotateToken != nil }

func hasJoinManifest(s distro.Secrets) bool { return s.JoinManifest != nil }

func not(holds condition) condition { return func(s distro.Secrets) bool { return !holds(s) } }

// titles lists the distributions for which the condition holds.
func titles(holds condition, conjunction string) string {
	var found []string
	for _, installer := range all.Installers() {
		if holds(installer.Secrets()) {
			found = append(found, installer.Facts().Title)
		}
	}
	return all.Join(found, conjunction)
}

// ownNames says what each distribution calls a secret, as in "X's `server-ca`".
func ownNames(attribute string, holds condition, separator string) string {
	var names []string
	for _, installer := range all.Installers() {
		if secrets := installer.Secrets(); holds(secrets) {
			names = append(names, installer.Facts().Title+"'s "+secrets.Names[attribute])
		}
	}
	return strings.Join(names, separator)
}

// describe names a secret as each distribution does, and says which ones refuse it.
func describe(attribute string) string {
	return ownNames(attribute, uses(attribute), ", ") + "." + refusedUnless(uses(attribute))
}

func refusedUnless(holds condition) string {
	if others := titles(not(holds), "and"); others != "" {
		return " Refused for " + others + "."
	}
	return ""
}
