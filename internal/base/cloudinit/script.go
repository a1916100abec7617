package cloudinit

import "fmt"

// Script is a shell script in ASCII. cloud-init runs a guest's scripts in the order of their names.
type Script struct {
	Name, Text string
	When       Stage
}

// Stage is when cloud-init runs a script.
type Stage int

// The stages, from the last to the first.
const (
	FirstBoot Stage = iota
	EveryBoot
	// Boothook is at every boot that still has the script in its seed, before any module of a cloud-config.
	Boothook
)

var scriptTypes = map[Stage]string{FirstBoot: "text/x-shellscript", EveryBoot: "text/x-shellscript-per-boot", Boothook: "text/cloud-boothook"}

// WithScripts returns a MIME message of data from Normalize, unchanged, and the scripts.
func WithScripts(theirs []byte, scripts ...Script) []byte {
	return multipartMessage(fmt.Appendf(nil, "%v%s", scripts, theirs), [][]byte{theirs}, scripts)
}

// IsTalosOrIgnition reports whether data from Normalize is for Talos or Ignition.
func IsTalosOrIgnition(data []byte) bool {
	return len(data) > 0 && formatOf(string(data)) == formatOther
}

// DisablesVendorData reports whether user data from Normalize turns vendor data off, or parts of it.
func DisablesVendorData(userData []byte) bool {
	user, _ := settingsIn(part{text: string(userData)}, 0)
	return user.disablesVendorData()
}
