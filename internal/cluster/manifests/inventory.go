package manifests

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"terraform-provider-pve/internal/client/kube"
)

// Inventory lists the objects of each entry that was applied to the end, so that they can be looked
// for without fetching it again.
type Inventory map[string][]Ref

// A cluster that is down delays a plan by this much.
const driftTimeout = 5 * time.Second

func (inv Inventory) without(entries []Entry) Inventory {
	rest := maps.Clone(inv)
	for _, e := range entries {
		delete(rest, e.Name)
	}
	return rest
}

// Drift says which of the named entries must be applied again, and why. What cannot be seen is taken to be in order.
func (inv Inventory) Drift(ctx context.Context, client *kube.Client, names []string) map[string]string {
	drift := map[string]string{}
	a, reachable := newAPI(client), true
	for _, name := range names {
		refs, finished := inv[name]
		if !finished {
			drift[name] = "its last apply did not finish"
		}
		for i := 0; i < len(refs) && reachable && drift[name] == ""; i++ {
			why, err := a.describeDrift(ctx, refs[i])
			if reachable = !unanswered(err); why != "" {
				drift[name] = refs[i].String() + " " + why
			}
		}
	}
	return drift
}

func (a api) describeDrift(ctx context.Context, ref Ref) (string, error) {
	if kind := ref.kind().GroupKind().String(); kind == "Job.batch" || kind == "Pod" {
		return "", nil // They are cleared away once they have run.
	}
	ctx, cancel := context.WithTimeout(ctx, driftTimeout)
	defer cancel()
	kind, err := a.kindOf(ctx, ref)
	if meta.IsNoMatchError(err) {
		return "is of a kind that is no longer served", nil
	} else if err != nil {
		return "", err
	}
	switch live, err := kind.Get(ctx, ref.Name); {
	case err != nil:
		return "", err
	case live == nil:
		return "is missing", nil
	case ref.isSecret() && live.GetAnnotations()[restartDue] != "":
		return "changed, and its pods were not restarted", nil
	}
	return "", nil
}
