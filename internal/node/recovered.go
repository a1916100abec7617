package node

import (
	"context"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// warnOfUnknownData tells that a lost record took with it all that write-only data is compared with.
func (r Record) warnOfUnknownData(ctx context.Context, spec Spec) {
	if !r.Recovered || r.Template == "" || r.Revision != "" {
		return
	}
	for _, d := range []Document{spec.CloudInit.UserData, spec.CloudInit.VendorData} {
		if d.Text != "" && strings.HasSuffix(d.Attribute, "_wo") {
			problem.Warn(ctx, problem.At("cloud_init", "Edits of the write-only data of "+spec.Name+" cannot be seen",
				"An interrupted apply lost the record of what the node was built from. Its next update takes the data as it then is for that. "+
					"Set cloud_init.revision and apply. If the data has changed since the node was built, then change the revision and apply again."))
			return
		}
	}
}
