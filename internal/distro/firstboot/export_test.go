package firstboot

import "context"

// UncheckedKubeadmFile is the init.yaml or join.yaml that a spec would give if nothing refused it.
func UncheckedKubeadmFile(spec Spec, join bool) string {
	n, _ := parse(context.Background(), spec, nil)
	f, _ := n.dataFiles()
	if join {
		return f["join.yaml"]
	}
	return f["init.yaml"]
}
