package drain

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// The scheduler notes its choice of a node on the claim, and the local-path provisioner on the volume.
const (
	claimSelectedNode  = "volume.kubernetes.io/selected-node"
	volumeSelectedNode = "local.path.provisioner/selected-node"
)

// Volume is a bound PersistentVolume whose data lies at a path of a node.
type Volume struct {
	Name, Claim, Path string
}

func (v Volume) String() string { return v.Claim + " (volume " + v.Name + " at " + v.Path + ")" }

// boundClaim is empty for a volume that no claim holds. A provisioner names the claim before the phase follows.
func boundClaim(pv *corev1.PersistentVolume) string {
	ref, phase := pv.Spec.ClaimRef, pv.Status.Phase
	if ref == nil || phase == corev1.VolumeReleased || phase == corev1.VolumeFailed || phase != corev1.VolumeBound && ref.UID == "" {
		return ""
	}
	return ref.Namespace + "/" + ref.Name
}

func asLocal(pv *corev1.PersistentVolume) (Volume, bool) {
	v := Volume{Name: pv.Name, Claim: boundClaim(pv)}
	if pv.Spec.Local != nil {
		v.Path = pv.Spec.Local.Path
	} else if pv.Spec.HostPath != nil {
		v.Path = pv.Spec.HostPath.Path
	}
	return v, v.Claim != "" && v.Path != ""
}

// HasLocalVolumes reports whether LocalVolumes needs more of a snapshot than its volumes.
func (s Snapshot) HasLocalVolumes() bool {
	return slices.ContainsFunc(s.Volumes, func(pv corev1.PersistentVolume) bool {
		_, local := asLocal(&pv)
		return local
	})
}

// LocalVolumes returns the bound local and hostPath volumes that may have data on a node, which
// need not be registered. A volume whose affinity fits several nodes counts for each. Those that
// nothing ties to any node are returned apart.
func (s Snapshot) LocalVolumes(node string) (on, unplaced []Volume) {
	users, ephemeral := s.claimUsers()
	selected := map[string]string{}
	for _, claim := range s.Claims {
		selected[key(claim.ObjectMeta)] = claim.Annotations[claimSelectedNode]
	}
	for i := range s.Volumes {
		pv := &s.Volumes[i]
		v, local := asLocal(pv)
		if !local || ephemeral[v.Claim] { // That one goes with its pod in any drain, as an emptyDir does.
			continue
		}
		chosen := []string{pv.Annotations[volumeSelectedNode], selected[v.Claim]}
		switch {
		case slices.Contains(users[v.Claim], node) || s.isTiedTo(pv, chosen, node):
			on = append(on, v)
		case affinity(pv) == nil && len(users[v.Claim]) == 0 && cmp.Or(chosen...) == "":
			unplaced = append(unplaced, v)
		}
	}
	slices.SortFunc(on, func(a, b Volume) int { return cmp.Compare(a.Claim, b.Claim) })
	return on, unplaced
}

// isTiedTo goes by the volume's affinity, and by the node that was chosen for it where that fits no Node.
func (s Snapshot) isTiedTo(pv *corev1.PersistentVolume, chosen []string, name string) bool {
	selector := affinity(pv)
	if selector == nil {
		return slices.Contains(chosen, name)
	}
	node := s.node(name)
	registered := node != nil
	if !registered {
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	}
	parsed := nodeaffinity.NewLazyErrorNodeSelector(selector)
	if fits, err := parsed.Match(node); fits || err != nil {
		return true
	}
	// The labels of a node that is not registered are not known, so they may be the ones asked for.
	suspect := slices.Contains(chosen, name) || !registered && !namesNodes(selector)
	return suspect && !slices.ContainsFunc(s.Nodes, func(other corev1.Node) bool { return admits(parsed, &other) })
}

func affinity(pv *corev1.PersistentVolume) *corev1.NodeSelector {
	if pv.Spec.NodeAffinity == nil {
		return nil
	}
	return pv.Spec.NodeAffinity.Required
}

func admits(selector *nodeaffinity.LazyErrorNodeSelector, node *corev1.Node) bool {
	fits, _ := selector.Match(node)
	return fits
}

// namesNodes reports whether each of a selector's terms asks for a node by name, and for nothing else.
func namesNodes(selector *corev1.NodeSelector) bool {
	return !slices.ContainsFunc(selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key != corev1.LabelHostname })
	})
}

// claimUsers returns, by claim, the nodes of the pods that mount it, and whether it is a pod's own.
func (s Snapshot) claimUsers() (nodes map[string][]string, ephemeral map[string]bool) {
	nodes, ephemeral = map[string][]string{}, map[string]bool{}
	for i := range s.Pods {
		pod := &s.Pods[i]
		for _, volume := range pod.Spec.Volumes {
			if volume.Ephemeral != nil {
				ephemeral[key(pod.ObjectMeta)+"-"+volume.Name] = true
			}
		}
		for _, claim := range claimsOf(pod) {
			if pod.Spec.NodeName != "" {
				nodes[claim] = append(nodes[claim], pod.Spec.NodeName)
			}
		}
	}
	return nodes, ephemeral
}

func claimsOf(pod *corev1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, pod.Namespace+"/"+volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return claims
}

// ClaimsOf returns the claims that are bound to some of a CSI driver's volumes.
func ClaimsOf(volumes []corev1.PersistentVolume, chosen func(*corev1.CSIPersistentVolumeSource) bool) (claims []string) {
	for i := range volumes {
		if pv := &volumes[i]; pv.Spec.CSI != nil && boundClaim(pv) != "" && chosen(pv.Spec.CSI) {
			claims = append(claims, boundClaim(pv)+" (volume "+pv.Name+")")
		}
	}
	slices.Sort(claims)
	return claims
}

// Erasure says which of a node's disks go. The zero value is all of them.
type Erasure struct {
	// Rebuild is true if only the boot disk goes, and Kept has the serials of the data disks.
	Rebuild bool
	Kept    []string
	// Mounts asks the guest for its file systems.
	Mounts func(context.Context) ([]Mount, error)
	// Resumed is true if an earlier run, which checked the volumes, took the node down for a rebuild.
	Resumed bool
}

// Loss returns the local volumes that the erasure may cost. It asks the guest only if there are any.
func (e Erasure) Loss(ctx context.Context, s Snapshot, node kubenode.Identity) Loss {
	name, registered := node.NameIn(s.Nodes)
	loss := Loss{Node: name, Rebuild: e.Rebuild}
	if name == "" || e.Resumed && !registered { // No pod has run on it since that check.
		return loss
	}
	loss.Volumes, _ = s.LocalVolumes(name)
	spare := func(mounts []Mount) {
		loss.Volumes = slices.DeleteFunc(loss.Volumes, func(v Volume) bool { return v.onDisks(e.Kept, mounts) })
	}
	if spare(nil); len(loss.Volumes) == 0 || len(e.Kept) == 0 {
		return loss
	}
	mounts, err := e.Mounts(ctx)
	if spare(mounts); err != nil {
		loss.MountsUnknown = fmt.Sprintf("The guest agent could not be asked where the data disks are mounted: %v", err)
	}
	return loss
}

// LocalVolumesSetting is the setting that allows a Loss.
const LocalVolumesSetting = "drain.delete_local_volumes"

// Loss is the local volumes that go with a node's disks.
type Loss struct {
	Node    string
	Volumes []Volume
	// Rebuild is true if only the boot disk goes.
	Rebuild bool
	// MountsUnknown says why no volume could be shown to lie on a data disk, if there is one to lie on.
	MountsUnknown string
}

// Claims names every claim, since each is somebody's data.
func (l Loss) Claims() string {
	text := "These claims are bound to volumes on its disks, which go with the node:"
	if l.Rebuild {
		text = "A rebuild erases its boot disk, and nothing shows that the volumes of these claims lie on a data disk:"
	}
	for _, v := range l.Volumes {
		text += "\n  - " + v.String()
	}
	if l.MountsUnknown != "" {
		text += "\n\n" + l.MountsUnknown
	}
	return text
}

// Refusal takes the end of a sentence that says how to allow the loss.
func (l Loss) Refusal(permit string) *problem.Problem {
	return problem.Refuse(LocalVolumesSetting, "Local volumes on "+l.Node+" would be erased",
		"%s\n\nMove their data and delete the claims. To give the data up instead, %s", l.Claims(), permit)
}

// Warning takes the name of what allows the loss.
func (l Loss) Warning(allowedBy string) *problem.Problem {
	return problem.New("Local volumes on "+l.Node+" are given up",
		"%s\n\n%s allows that. The claims stay bound to volumes without their data: delete them, so that their pods get new ones.", l.Claims(), allowedBy)
}

// Mount is one of a guest's file systems.
type Mount struct {
	Path string
	// Serials are those of the disks that it lies on, with "" for a disk that has none.
	Serials []string
}

var deviceBySerial = regexp.MustCompile(`^/dev/disk/by-id/virtio-(.+?)(-part\d+)?$`)

// onDisks reports whether all of a volume provably lies on some disks, which are given by serial: its
// path is one's device, or the file system that holds it and each one mounted inside it lie on them alone.
func (v Volume) onDisks(serials []string, mounts []Mount) bool {
	at := path.Clean(v.Path)
	if device := deviceBySerial.FindStringSubmatch(at); device != nil {
		return slices.Contains(serials, device[1]) || slices.Contains(serials, device[1]+device[2])
	}
	holder := ""
	for _, m := range mounts {
		if within(at, m.Path) && len(m.Path) > len(holder) {
			holder = m.Path
		}
	}
	return holder != "" && !slices.ContainsFunc(mounts, func(m Mount) bool {
		elsewhere := len(m.Serials) == 0 || slices.ContainsFunc(m.Serials, func(serial string) bool { return !slices.Contains(serials, serial) })
		return elsewhere && (m.Path == holder || within(m.Path, at))
	})
}

func within(inner, outer string) bool {
	return inner == outer || strings.HasPrefix(inner, strings.TrimSuffix(outer, "/")+"/")
}
