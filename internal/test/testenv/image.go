package testenv

import "encoding/binary"

// QCOW2 is an image of that many GiB, as far as its header tells. Its length would pass for a raw disk's.
func QCOW2(gib uint64) []byte {
	file := make([]byte, 1024)
	copy(file, "QFI\xfb")
	binary.BigEndian.PutUint64(file[24:], gib<<30)
	return file
}
