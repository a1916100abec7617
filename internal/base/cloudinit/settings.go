package cloudinit

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// settings are cloud-config documents, the weakest first.
type settings []*yaml.Node

func (s settings) last(key string) *yaml.Node {
	for _, document := range slices.Backward(s) {
		if value := field(document, key); value != nil {
			return value
		}
	}
	return nil
}

func (s settings) disablesVendorData() bool {
	vendor := s.last("vendor_data")
	return isFalse(field(vendor, "enabled")) || field(vendor, "disabled_handlers") != nil
}

// settingsIn finds the cloud-config in custom data. known is false if only the guest can tell
// what it says about logins.
func settingsIn(p part, depth int) (found settings, known bool) {
	if p.isPlainScript() {
		return nil, true
	}
	text, err := p.content()
	if err != nil || text == "" {
		return nil, true // A binary part, which holds no settings.
	}
	clean, _ := cleanWhitespace(text)
	var inner []part
	switch p.format(clean) {
	case formatCloudConfig:
		documents, _ := parseYAML(clean, 0) // cloud-init skips a part that it cannot parse.
		return documents, true
	case formatJinja:
		return jinjaSettings(clean)
	case formatIndirect:
		return nil, false
	case formatMIME:
		inner, _ = mimeParts(clean)
	case formatArchive:
		inner = archiveParts(clean)
	case formatScript, formatOther:
	}
	if depth == maxMIMEDepth {
		return nil, false
	}
	for _, p := range inner {
		more, known := settingsIn(p, depth+1)
		if !known {
			return nil, false
		}
		found = append(found, more...)
	}
	return found, true
}

// isPlainScript spares each plan of each node from decoding the bootstrap, which is most of its data.
func (p part) isPlainScript() bool {
	return strings.HasPrefix(p.mediaType, "text/x-shellscript") && strings.HasPrefix(p.text, "#!")
}

func (p part) format(text string) format {
	byHeader := formatOf(text)
	switch {
	case strings.HasPrefix(p.mediaType, "text/x-include"), p.mediaType == "text/cloud-config-jsonp":
		return formatIndirect
	case byHeader == formatOther && p.mediaType == "text/cloud-config":
		return formatCloudConfig
	case byHeader == formatOther && p.mediaType == "text/cloud-config-archive":
		return formatArchive
	}
	return byHeader
}

func archiveParts(text string) []part {
	documents, _ := parseYAML(text, 0)
	var parts []part
	for _, document := range documents {
		for _, entry := range document.Content {
			mediaType := scalar(field(entry, "type"))
			if mediaType == "" {
				mediaType = "text/cloud-config"
			}
			parts = append(parts, part{mediaType, scalar(entry) + scalar(field(entry, "content"))})
		}
	}
	return parts
}

var (
	// loginBlock is a top-level key that bears on logins, with the lines that belong to it.
	loginBlock = regexp.MustCompile(
		`(?m)^["']?(users?|vendor_data|allow_public_ssh_keys|disable_root)["']? *:.*\n(([ \t#-].*)?\n)*`)
	jinjaExpression = regexp.MustCompile(`\{\{.*?\}\}`)
	jinjaStatement  = regexp.MustCompile(`\{%.*?%\}|\{#.*?#\}`)
)

// jinjaSettings reads just the keys that bear on logins, since a template as a whole is not YAML.
func jinjaSettings(template string) (settings, bool) {
	body := jinjaLine.ReplaceAllString(template, "")
	if formatOf(body) == formatScript {
		return nil, true
	}
	body, _ = cleanWhitespace(strings.Replace(jinjaStatement.ReplaceAllString(body, ""), "#cloud-config", "", 1))
	blocks := strings.Join(loginBlock.FindAllString(body, -1), "")
	documents, err := parseYAML(jinjaExpression.ReplaceAllString(blocks, "unknown"), 0)
	return documents, err == nil
}
