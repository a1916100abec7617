package all

import (
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/version"
)

// VersionPattern matches a full version of any distribution.
var VersionPattern = version.Pattern(buildLabels()...)

func buildLabels() (labels []string) {
	for _, d := range Distributions {
		labels = append(labels, d.Facts().BuildLabel)
	}
	return slices.DeleteFunc(labels, func(label string) bool { return label == "" })
}

// CheckBuild refuses a version that names a build of another distribution than the given one.
func CheckBuild(attribute, distribution, text string) error {
	v, _ := version.Parse(text)
	if v.BuildLabel == "" || Find(distribution) == nil {
		return nil
	}
	for _, d := range Distributions {
		if builder := d.Facts(); builder.BuildLabel == v.BuildLabel && builder.Name != distribution {
			return problem.At(attribute, text+" is a version of "+builder.Title, "Remove the part from the plus sign on, or set distribution to %q.", builder.Name)
		}
	}
	return nil
}
