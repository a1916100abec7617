package kubeadm

import (
	"slices"
	"testing"

	"terraform-provider-pve/internal/base/problem"
)

func TestAControlPlaneNeedsWhatThePreflightChecksAsk(t *testing.T) {
	for _, test := range []struct {
		cores, memoryMiB int
		ignored, want    []string
	}{
		{2, 2048, nil, nil},
		{0, 0, nil, nil},
		{1, 1024, nil, []string{"cores", "memory_mib"}},
		{1, 1024, []string{"numcpu"}, []string{"memory_mib"}},
		{1, 1024, []string{"all"}, nil},
	} {
		if got := problem.Blamed((Distribution{}).CheckControlPlaneSize(test.cores, test.memoryMiB, test.ignored)); !slices.Equal(got, test.want) {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
