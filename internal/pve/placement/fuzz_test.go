package placement

import (
	"slices"
	"testing"
)

func FuzzARangeYieldsEachUsableIDOnce(f *testing.F) {
	f.Add(uint32(9990), uint8(20), uint16(15))
	f.Add(uint32(999_999_999), uint8(0), uint16(7))
	f.Fuzz(func(t *testing.T, from uint32, more uint8, offset uint16) {
		r := IDRange{int(from), int(from) + int(more)}
		var want []int
		for id := r.From; id <= r.To; id++ {
			if id != CSIOwnerID {
				want = append(want, id)
			}
		}
		if got := slices.Sorted(r.IDs(int(offset))); !slices.Equal(got, want) {
			t.Fatalf("%v from %d yields %v", r, offset, got)
		}
	})
}
