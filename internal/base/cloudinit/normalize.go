// Package cloudinit turns what users hand over into the files of a NoCloud data source, as
// cloud-init and Talos read them. No error of this package quotes user data or a key.
package cloudinit

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/yamltext"
)

// MaxFileSize is the most that Proxmox reads from one cloud-init file.
const MaxFileSize = 1 << 20

var (
	jinjaLine  = regexp.MustCompile(`(?i)\A##[ \t]*template:[ \t]*jinja[ \t]*\n`)
	volumeID   = regexp.MustCompile(`^((user|vendor|network|meta)=)?[A-Za-z][\w.-]+:snippets/\S+$`)
	pathStart  = regexp.MustCompile(`^(/|~|\.\.?[/\\]|[A-Za-z]:[/\\]|\$\{)`)
	pathEnding = regexp.MustCompile(`(?i)^\S+\.(ya?ml|json|ign|sh|cfg|conf|txt|tpl|tftpl|tmpl|pub|keys)$`)
)

// Normalize returns user or vendor data as the guest must see it: unpacked, in UTF-8, without a byte order
// mark or a heredoc's indentation and, unless it is MIME, with Unix line ends and one final
// newline. Blank text gives nil. Errors are problems to which the caller adds the attribute.
func Normalize(text string) ([]byte, error) {
	text, err := decode(text)
	if err != nil || text == "" {
		return nil, err
	}
	clean, skipped := cleanWhitespace(text)
	switch formatOf(clean) {
	case formatMIME:
		if text = leadingBlankLines.ReplaceAllString(text, ""); formatOf(text) == formatMIME {
			clean = text
		}
		_, err = mimeParts(clean)
	case formatCloudConfig:
		err = checkCloudConfig(clean, skipped)
	case formatArchive:
		_, err = parseYAML(clean, skipped)
	case formatJinja:
		// cloud-init knows this line in one spelling only.
		clean = jinjaLine.ReplaceAllString(clean, "## template: jinja\n")
		if formatOf(jinjaLine.ReplaceAllString(clean, "")) == formatOther && !strings.Contains(clean, "{%") {
			err = problem.New("The Jinja template lacks its second header",
				"cloud-init would ignore it. Put #cloud-config or #!/bin/sh on the line after `## template: jinja`.")
		}
	case formatOther:
		err = checkHeaderless(clean, skipped)
	case formatScript, formatIndirect:
	}
	if err != nil {
		return nil, err
	}
	return withinLimit(clean)
}

// NormalizeNetwork is Normalize for a network configuration of version 1 or 2.
func NormalizeNetwork(text string) ([]byte, error) {
	text, err := decode(text)
	if err != nil || text == "" {
		return nil, err
	}
	clean, skipped := cleanWhitespace(text)
	if err := refusePathOrVolume(clean); err != nil {
		return nil, err
	}
	documents, err := parseYAML(clean, skipped)
	if err != nil {
		return nil, err
	}
	if len(documents) == 1 {
		config := documents[0]
		if inner := field(config, "network"); inner != nil {
			config = inner
		}
		version := scalar(field(config, "version"))
		if version == "1" || version == "2" || scalar(field(config, "config")) == "disabled" {
			return withinLimit(clean)
		}
	}
	return nil, problem.New("The text is not a network configuration",
		"Give one YAML document with `version: 1` or `version: 2`, at the top or under `network:`.")
}

func withinLimit(text string) ([]byte, error) {
	if len(text) > MaxFileSize {
		return nil, tooLarge("")
	}
	if err := checkExpansion(text); err != nil {
		return nil, err
	}
	return []byte(text), nil
}

func tooLarge(attribute string) error {
	return problem.At(attribute, "The cloud-init data is too large",
		"Proxmox takes at most 1 MiB a file, counted after unpacking. Put large files in the template, or let the guest download them.")
}

func refusePathOrVolume(text string) error {
	text = strings.TrimSpace(text)
	switch {
	case volumeID.MatchString(text):
		return problem.New("A volume id was given in place of the data",
			"Name a user-data snippet that is already on a storage in cloud_init.user_data_volume, or give the text itself.")
	case looksLikePath(text):
		return problem.New("A file path was given in place of the data",
			`Give the file's content: file("PATH") or templatefile("PATH", { … }).`)
	}
	return nil
}

func looksLikePath(text string) bool {
	return !strings.Contains(text, "\n") && (pathStart.MatchString(text) || pathEnding.MatchString(text))
}

// maxExpandedMiB bounds the work that a small file can cause, here and in the guest.
const maxExpandedMiB = 16

func checkExpansion(clean string) error {
	if left := maxExpandedMiB << 20; !(part{}).fits(clean, 0, &left) {
		return problem.New("The cloud-init data expands too far",
			"With its YAML aliases written out and its parts unpacked, it passes %d MiB. Use fewer aliases, and put large files in the template.", maxExpandedMiB)
	}
	return nil
}

// fits takes the size of a part's text, and of the parts within it, from what is left.
func (p part) fits(clean string, depth int, left *int) bool {
	format, size := p.format(clean), len(clean)
	if format == formatCloudConfig || format == formatArchive || format == formatOther && depth == 0 {
		size = yamltext.ExpandedSize(clean)
	}
	if *left -= size; *left < 0 || depth == maxMIMEDepth {
		return *left >= 0
	}
	var parts []part
	switch format {
	case formatMIME:
		parts, _ = mimeParts(clean)
	case formatArchive:
		parts = archiveParts(clean)
	}
	for _, inner := range parts {
		text, err := inner.content()
		if raw, _ := decodeBase64(inner.text); err != nil && (strings.HasPrefix(raw, gzipMagic) || strings.HasPrefix(inner.text, gzipMagic)) {
			*left -= maxInputSize // As much as unpack may have read before it gave up.
		}
		clean, _ := cleanWhitespace(text)
		if *left -= max(len(text)-len(clean), 0); !inner.fits(clean, depth+1, left) {
			return false
		}
	}
	return true
}

// format is what the first line tells cloud-init.
type format int

const (
	formatOther format = iota // not for cloud-init: Talos, Ignition, or a mistake
	formatCloudConfig
	formatArchive
	formatScript
	formatJinja
	formatMIME
	formatIndirect // its settings are fetched or computed in the guest
)

var (
	mimeHeader = regexp.MustCompile(`(?i)\A(content-type:|mime-version:|from[: ])`)
	lateHeader = regexp.MustCompile(`(?m)^(#cloud-config$|#!/)`)
)

func formatOf(text string) format {
	startsWith := func(header string) bool {
		return len(text) >= len(header) && strings.EqualFold(text[:len(header)], header)
	}
	switch {
	case startsWith("#cloud-config-archive"):
		return formatArchive
	case startsWith("#cloud-config-jsonp"), startsWith("#include"):
		return formatIndirect
	case startsWith("#cloud-config"):
		return formatCloudConfig
	case startsWith("#!"), startsWith("#cloud-boothook"), startsWith("#part-handler"):
		return formatScript
	case jinjaLine.MatchString(text):
		return formatJinja
	case mimeHeader.MatchString(text):
		return formatMIME
	}
	return formatOther
}

func checkCloudConfig(text string, skipped int) error {
	documents, err := parseYAML(text, skipped)
	switch {
	case err != nil || len(documents) == 0:
		return err
	case len(documents) > 1:
		return problem.New("The cloud-config holds several YAML documents",
			"A second one starts at line %d, and cloud-init would ignore them all. Merge them, or use MIME multipart.",
			documents[1].Line+skipped)
	case documents[0].Kind != yaml.MappingNode:
		return problem.New("The cloud-config is not a YAML mapping",
			"Line %d must start a `key: value` pair. If this is a script, start it with #!/bin/sh instead.",
			documents[0].Line+skipped)
	case field(documents[0], "machine") != nil && scalar(field(documents[0], "version")) == "v1alpha1":
		return problem.New("A Talos machine configuration starts with #cloud-config",
			"Talos would ignore it and wait in maintenance mode. Remove that line.")
	}
	return nil
}

// checkHeaderless lets Ignition and Talos configurations pass, and explains anything else.
func checkHeaderless(text string, skipped int) error {
	if err := refusePathOrVolume(text); err != nil {
		return err
	}
	var ignition struct{ Ignition *struct{} }
	if json.Unmarshal([]byte(text), &ignition) == nil && ignition.Ignition != nil {
		return nil
	}
	const headers = "cloud-init ignores data whose very first line is not #cloud-config, a script's #!/bin/sh or `## template: jinja`."
	documents, err := parseYAML(text, skipped)
	if slices.ContainsFunc(documents, isTalos) {
		return nil
	}
	if at := lateHeader.FindStringIndex(text); at != nil {
		return problem.New("The data's header is not on its first line",
			"%s Move line %d to the top, above any comment or `---`.", headers, strings.Count(text[:at[0]], "\n")+1+skipped)
	}
	if err != nil {
		return problem.New("The data is in no known format",
			"%s Add that line. If it is meant for Talos or Ignition, it does not parse. %w", headers, err)
	}
	for _, document := range documents {
		if field(document, "variant") != nil && field(document, "version") != nil {
			return problem.New("The data is a Butane configuration", "Convert it to Ignition JSON with butane, and give that.")
		}
	}
	return problem.New("The data lacks its header", "%s Add that line, spelled exactly so, above any comment.", headers)
}

func isTalos(document *yaml.Node) bool {
	return field(document, "machine") != nil || scalar(field(document, "version")) == "v1alpha1" ||
		scalar(field(document, "apiVersion")) == "v1alpha1" && field(document, "kind") != nil
}
