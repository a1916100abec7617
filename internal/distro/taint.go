package distro

import "strings"

// ControlPlaneRole is the key of the label and of the taint that mark a control plane.
const ControlPlaneRole = "node-role.kubernetes.io/control-plane"

// Taint is one that a node registers with.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// ParseTaint splits key=value:Effect or key:Effect. It checks nothing.
func ParseTaint(text string) (t Taint) {
	text, t.Effect, _ = strings.Cut(strings.TrimSpace(text), ":")
	t.Key, t.Value, _ = strings.Cut(text, "=")
	return t
}

func (t Taint) String() string {
	return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + t.Effect
}
