package all

import (
	"strings"

	"terraform-provider-pve/internal/distro"
)

// Names returns each distribution's value of `distribution`.
func Names[D distro.Distribution](distributions []D) (names []string) {
	for _, d := range distributions {
		names = append(names, d.Facts().Name)
	}
	return names
}

// collect returns what each distribution has to say, and leaves out those with nothing.
func collect(say func(distro.Facts) string) (texts []string) {
	for _, d := range Distributions {
		if text := say(d.Facts()); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// Titles names the distributions of which something is true.
func Titles(which func(distro.Facts) bool) (titles []string) {
	for _, d := range Distributions {
		if which(d.Facts()) {
			titles = append(titles, d.Facts().Title)
		}
	}
	return titles
}

// Join lists words as a sentence does: "a, b or c" with the conjunction "or".
func Join(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

// Code puts each word in backticks, for a description.
func Code(words []string) (quoted []string) {
	for _, word := range words {
		quoted = append(quoted, "`"+word+"`")
	}
	return quoted
}

// Descriptions returns what the distributions add to the description of an attribute.
func Descriptions(attribute string) []string {
	return collect(func(f distro.Facts) string { return f.Descriptions[attribute] })
}

// ControllerTitles names the distributions that take their control planes out of etcd themselves.
func ControllerTitles() (titles []string) {
	for _, c := range NodeControllers() {
		titles = append(titles, c.Title)
	}
	return titles
}

// EtcdCertificates lists the directories in which control planes keep etcd's certificates, each with its distribution.
func EtcdCertificates() (directories []string) {
	for _, d := range Distributions {
		if facts := d.Facts(); facts.EtcdCertificates != "" {
			directories = append(directories, facts.EtcdCertificates+" ("+facts.Title+")")
		}
	}
	return directories
}
