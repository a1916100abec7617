package permission

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// report gathers what root has to do for many resources. Terraform plans nothing that depends on a
// resource with an error, so errors of their own would take a round for each step of a chain.
type report struct {
	// open counts the reports that have begun and not ended. Modules that share a provider share the findings.
	open int
	// shown is true if the findings so far have gone out beside another error.
	shown bool
	findings
}

type findings struct {
	privileges missingPrivileges
	content    map[string]missingContent
	// others are the errors that came with those, and may only follow from them.
	others []string
}

const notReady = "Proxmox is not ready for this plan"

// BeginReport makes HoldBack gather, until EndReport.
func (c *Checker) BeginReport() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.open++
}

// EndReport returns what was gathered, with the commands that mend it, or "".
func (c *Checker) EndReport() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := c.describe(c.report.findings)
	c.report = report{open: max(c.report.open-1, 0)}
	if text == "" {
		return ""
	}
	return notReady + ". " + text
}

// HeldBack returns what has been gathered so far, or nil.
func (c *Checker) HeldBack() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heldBack()
}

func (c *Checker) heldBack() error {
	if text := c.describe(c.report.findings); text != "" {
		return problem.New(notReady, "%s", text)
	}
	return nil
}

// HoldBack takes over an error that root's commands would mend, if a report is open. It returns any other.
func (c *Checker) HoldBack(ctx context.Context, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil || c.report.open == 0 {
		return err
	}
	if !RootCanFix(err) {
		if c.report.shown {
			return err
		}
		// This error keeps the report from ending, and may only follow from what was held back.
		c.report.shown = true
		return errors.Join(err, c.heldBack())
	}
	c.report.shown = false
	for _, part := range problem.Parts(err) {
		c.report.add(part)
	}
	// The message that a later one would point to is never shown.
	clear(c.explained)
	// -target, or another resource's error, can keep the report from ending.
	problem.Warn(ctx, problem.New(notReady, "%s. An error at the end of the plan, or else the apply, has the commands to run.", summary(problem.Parts(err)[0])))
	return nil
}

// RootCanFix reports whether an error is, in part at least, a missing privilege or content type.
func RootCanFix(err error) bool {
	return errors.As(err, new(missingPrivileges)) || errors.As(err, new(missingContent))
}

func (f *findings) add(err error) {
	if lacking, ok := errors.AsType[missingPrivileges](err); ok {
		f.privileges = append(f.privileges, lacking...)
	} else if lack, ok := errors.AsType[missingContent](err); ok {
		if f.content == nil {
			f.content = map[string]missingContent{}
		}
		// A second command for the storage would undo the first.
		lack.types = slices.Compact(slices.Sorted(slices.Values(slices.Concat(lack.types, f.content[lack.storage.Name].types))))
		f.content[lack.storage.Name] = lack
	} else if text := err.Error(); !slices.Contains(f.others, text) {
		f.others = append(f.others, text)
	}
}

func summary(err error) string {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p.Summary
	}
	return err.Error()
}

// byChange has a paragraph for each change that needs more than those before it.
func (r missingPrivileges) byChange() (paragraphs []string) {
	// Resources are planned in no fixed order.
	sorted := missingPrivileges(slices.SortedStableFunc(slices.Values(r), func(a, b missingPrivilege) int { return cmp.Compare(a.change, b.change) }))
	groups := map[string]missingPrivileges{}
	for _, g := range sorted.distinct() {
		groups[g.change] = append(groups[g.change], g)
	}
	for _, change := range slices.Sorted(maps.Keys(groups)) {
		paragraphs = append(paragraphs, "To "+change+":\n"+groups[change].lines())
	}
	return paragraphs
}

func (c *Checker) describe(f findings) string {
	var paragraphs, commands []string
	if len(f.privileges) > 0 {
		paragraphs, commands = append([]string{c.acl.subject + " lacks privileges."}, f.privileges.byChange()...), c.acl.commands(f.privileges.byPath())
	}
	for _, name := range slices.Sorted(maps.Keys(f.content)) {
		paragraphs, commands = append(paragraphs, f.content[name].Error()+"."), append(commands, f.content[name].command())
	}
	if len(commands) == 0 {
		return ""
	}
	paragraphs = append(paragraphs, "To mend that, "+c.runAsRoot(commands))
	if len(f.privileges) > 0 {
		paragraphs = append(paragraphs, "Then plan again. What the credentials could not see until then may take a second round. "+planOnlyAdvice)
	}
	if len(f.others) > 0 {
		paragraphs = slices.Concat(paragraphs, []string{"Unless a name is mistyped, the commands also mend this:"}, slices.Sorted(slices.Values(f.others)))
	}
	return strings.Join(paragraphs, "\n\n")
}
