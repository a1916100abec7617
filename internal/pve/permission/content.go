package permission

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// missingContent is the cause of a problem that adding content types to a storage would mend.
type missingContent struct {
	storage proxmox.Storage
	types   []string
}

func (m missingContent) Error() string {
	return fmt.Sprintf("Storage %s does not take %s content", m.storage.Name, strings.Join(m.types, " or "))
}

// command repeats the types that are there, since the option replaces the list.
func (m missingContent) command() string {
	all := strings.Trim(strings.Join(slices.Concat(m.storage.Content, m.types), ","), ",")
	return fmt.Sprintf("  pvesm set %s --content %s", shellWord(m.storage.Name), all)
}

// MissingContent is the problem of a storage that could take a content type, and is not set to.
// ready are the storages that do take it.
func MissingContent(attribute string, storage proxmox.Storage, content string, ready []string) error {
	// Proxmox refuses "none" beside any type.
	storage.Content = slices.DeleteFunc(slices.Clone(storage.Content), func(have string) bool { return have == "none" })
	cause := missingContent{storage, []string{content}}
	p := problem.At(attribute, cause.Error(), "To add the type, run as root on any host:\n\n%s", cause.command())
	if len(ready) > 0 {
		p.Detail += fmt.Sprintf("\n\nOr set %s to one of: %s.", attribute, problem.Choices(ready))
	}
	p.Cause = cause
	return p
}

// OnlyMissingContent keeps those of some joined errors that MissingContent made.
func OnlyMissingContent(err error) error {
	return errors.Join(slices.DeleteFunc(problem.Parts(err), func(part error) bool { return !errors.As(part, new(missingContent)) })...)
}
