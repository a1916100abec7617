package input

import (
	"regexp"
	"strings"
)

// Rename restates what is wrong with a resource's attribute as a fault of the input that it comes
// from. inputs are by attribute, and the one for "" stands for any other.
func Rename(inputs map[string]string, attribute, summary, detail string) Fault {
	path := inputs[""]
	for end := len(attribute); end > 0; end = strings.LastIndexAny(attribute[:end], ".[") {
		if from, found := inputs[attribute[:end]]; found {
			path = from + dotted(attribute[end:])
			break
		}
	}
	// Our own errors and the framework's start with the attribute.
	detail = strings.TrimPrefix(detail, attribute+": ")
	if match := frameworkStart.FindStringSubmatch(detail); match != nil {
		return Fault{path, "The value " + strings.TrimSuffix(detail[len(match[0]):], ".") + "."}
	}
	if strings.ContainsAny(attribute, ".[_") && !strings.HasSuffix(path, dotted(attribute)) {
		detail = strings.ReplaceAll(detail, attribute, path)
	}
	return Fault{path, summary + ". " + detail}
}

var frameworkStart = regexp.MustCompile(`^Attribute \S+ (value )?`)

var plainIndex = regexp.MustCompile(`\["([\w-]+)"\]`)

func dotted(path string) string { return plainIndex.ReplaceAllString(path, ".$1") }
