package checksum

import (
	"encoding/hex"
	"fmt"
	"hash"
)

// Verifier is a writer that hashes what it is given.
type Verifier struct {
	hash.Hash
	want Sum
}

// Verifier starts a check against a Sum that Parse returned.
func (s Sum) Verifier() *Verifier { return &Verifier{algorithms[s.Algorithm](), s} }

// Verify returns a *MismatchError unless what was written has the checksum.
func (v *Verifier) Verify() error {
	if got := (Sum{v.want.Algorithm, hex.EncodeToString(v.Sum(nil))}); got != v.want {
		return &MismatchError{Want: v.want, Got: got}
	}
	return nil
}

// MismatchError says that data has another checksum.
type MismatchError struct{ Want, Got Sum }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("its checksum is %s, not %s", e.Got, e.Want)
}
