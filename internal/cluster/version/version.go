// Package version reads and compares versions of Kubernetes.
package version

import (
	"cmp"
	"regexp"
	"strconv"
)

// MaxSkew is how many minor versions a kubelet may be behind an API server.
const MaxSkew = 3

// Version is one of Kubernetes 1. k3s counts its releases of it from 1, and is 0 where unsaid.
type Version struct{ Minor, Patch, K3s int }

var versionText = regexp.MustCompile(`^v?1\.(\d{1,4})\.(\d{1,4})(?:\+k3s(\d{1,4}))?`)

// Parse ignores what follows the version, as a kubelet's may have its distributor's suffix.
func Parse(text string) (v Version, ok bool) {
	match := versionText.FindStringSubmatch(text)
	if match == nil {
		return v, false
	}
	for i, number := range []*int{&v.Minor, &v.Patch, &v.K3s} {
		*number, _ = strconv.Atoi(match[i+1])
	}
	return v, true
}

// Compare counts k3s's release only if both have one.
func (v Version) Compare(other Version) int {
	if v.K3s == 0 || other.K3s == 0 {
		v.K3s = other.K3s
	}
	return cmp.Or(cmp.Compare(v.Minor, other.Minor), cmp.Compare(v.Patch, other.Patch), cmp.Compare(v.K3s, other.K3s))
}

// Ahead tells that a kubelet of this version is too new for the API server.
func (v Version) Ahead(server Version) bool {
	return v.Compare(Version{Minor: server.Minor, Patch: server.Patch}) > 0
}

// TooFarBehind tells that a kubelet of this version is too old for the API server.
func (v Version) TooFarBehind(server Version) bool { return v.Minor < server.Minor-MaxSkew }

func (v Version) String() string {
	text := "1." + strconv.Itoa(v.Minor) + "." + strconv.Itoa(v.Patch)
	if v.K3s > 0 {
		text += "+k3s" + strconv.Itoa(v.K3s)
	}
	return text
}

// Same is false if either text is no version.
func Same(a, b string) bool {
	first, okFirst := Parse(a)
	second, okSecond := Parse(b)
	return okFirst && okSecond && first.Compare(second) == 0
}
