package all

import (
	"time"

	"terraform-provider-pve/internal/distro/pki"
)

// ParseBundle is pki.Parse for a bundle that must hold all the secrets of a known distribution.
func ParseBundle(text string) (pki.Bundle, error) {
	b, err := pki.Parse(text)
	if err != nil {
		return pki.Bundle{}, err
	}
	if installer := FindInstaller(b.Distribution); installer == nil || !installer.Secrets().Complete(b) {
		return pki.Bundle{}, pki.ErrDamaged
	}
	return b, nil
}

// FillBundle makes whichever secrets the bundle lacks. Its distribution must be one of the Installers.
func FillBundle(b pki.Bundle, now time.Time) (pki.Bundle, error) {
	return FindInstaller(b.Distribution).Secrets().Fill(b, now)
}
