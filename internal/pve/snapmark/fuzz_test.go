package snapmark

import (
	"reflect"
	"testing"
)

func FuzzAMarkSurvivesAnyValues(f *testing.F) {
	f.Add("a&finished=1\n%", uint32(120), int64(1700000000), false)
	f.Add("pve-k8s-snapshot/v1 set=a&vms=1..x.-2&taken=z", uint32(0), int64(0), true)
	f.Fuzz(func(t *testing.T, text string, id uint32, number int64, flag bool) {
		written := &Mark{
			Set: "s" + text, Built: text, VMs: []int{int(id), 100}, ControlPlanes: []int{int(id)},
			TakenAt: number, Begun: number, Reverted: number, Rollbacks: number, Finished: flag, Off: flag, Cordoned: flag,
		}
		for _, want := range []*Mark{written, Parse(text)} {
			if want != nil && !reflect.DeepEqual(Parse(want.Description()), want) {
				t.Fatalf("%+v came back as %+v", want, Parse(want.Description()))
			}
		}
	})
}
