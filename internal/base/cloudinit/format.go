package cloudinit

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"terraform-provider-pve/internal/base/problem"
)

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
