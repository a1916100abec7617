package distro

import "strings"

// ControlPlaneRole is the key of the label and of the taint that mark a control plane.
const ControlPlaneRole = "node-role.kubernetes.io/control-plane"

// Taint is one that a node registers with.
type Taint struct {
	Key    string `json:"key" yaml:"key"`
	Value  string `json:"value,omitempty" yaml:"value,omitempty"`
	Effect string `json:"effect" yaml:"effect"`
}

// ParseTaint splits key=value:Effect or key:Effect. It checks nothing.
func ParseTaint(text string) (t Taint) {
	text, t.Effect, _ = strings.Cut(text, ":")
	t.Key, t.Value, _ = strings.Cut(text, "=")
	return t
}

func (t Taint) String() string {
	return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + t.Effect
}

// Collides reports whether Kubernetes would refuse a node with both taints.
func (t Taint) Collides(other Taint) bool { return t.Key == other.Key && t.Effect == other.Effect }

// TaintStrings writes each taint as a kubelet's flag takes it.
func TaintStrings(taints []Taint) (texts []string) {
	for _, t := range taints {
		texts = append(texts, t.String())
	}
	return texts
}
