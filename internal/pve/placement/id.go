package placement

import "iter"

// CSIOwnerID owns the CSI driver's volumes. Destroying a VM with this id can delete them all.
const CSIOwnerID = 9999

// IDRange is a span of VM ids, both ends included.
type IDRange struct{ From, To int }

// DefaultIDs stays clear of the low ids that Proxmox hands out, the 9000s where people keep
// templates, and the CSI driver's ids from 9999 up.
var DefaultIDs = IDRange{1000, 8999}

// Size is the number of ids in the range.
func (r IDRange) Size() int { return r.To - r.From + 1 }

// IDs yields each usable id once, starting offset ids in and wrapping around.
func (r IDRange) IDs(offset int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range r.Size() {
			if id := r.From + (offset+i)%r.Size(); id != CSIOwnerID && !yield(id) {
				return
			}
		}
	}
}
