package mark

import (
	"reflect"
	"testing"
)

func FuzzAMarkSurvivesAnyValues(f *testing.F) {
	f.Add("a&finished=1\n%", uint32(120), int64(1700000000), false)
	f.Add("pve-k8s-snapshot/v1 set=a&vms=1..x.-2&taken=z", uint32(0), int64(0), true)
	f.Fuzz(func(t *testing.T, text string, id uint32, number int64, flag bool) {
		written := &Snapshot{
			Set: "s" + text, Built: text, VMs: []int{int(id), 100}, ControlPlanes: []int{int(id)},
			TakenAt: number, Begun: number, Reverted: number, Rollbacks: number, Finished: flag, Off: flag, Cordoned: flag,
		}
		for _, want := range []*Snapshot{written, ReadSnapshot(text)} {
			if want != nil && !reflect.DeepEqual(ReadSnapshot(want.Description()), want) {
				t.Fatalf("%+v came back as %+v", want, ReadSnapshot(want.Description()))
			}
		}
	})
}
