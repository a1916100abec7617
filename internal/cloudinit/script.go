package cloudinit

import (
	"bytes"
	"crypto/sha256"
	"fmt"
)

// Script is a shell script in ASCII. cloud-init runs a guest's scripts in the order of their names.
type Script struct {
	Name, Text string
	// EveryBoot scripts run before the others, which run only at the first boot.
	EveryBoot bool
}

// WithScript returns a MIME message of data from Normalize, unchanged, and one script more.
func WithScript(theirs []byte, script Script) []byte {
	// A hash of the content cannot occur in it, and is the same on every run.
	boundary := fmt.Sprintf("%x", sha256.Sum256(append([]byte(script.Text), theirs...)))
	var out bytes.Buffer
	fmt.Fprintf(&out, "Content-Type: multipart/mixed; boundary=%q\nMIME-Version: 1.0\n", boundary)
	if len(theirs) > 0 {
		writePart(&out, boundary, theirs)
	}
	kind := "text/x-shellscript"
	if script.EveryBoot {
		kind += "-per-boot"
	}
	fmt.Fprintf(&out, "\n--%s\nContent-Type: %s\nContent-Disposition: attachment; filename=%q\n\n%s\n--%[1]s--\n",
		boundary, kind, script.Name, script.Text)
	return out.Bytes()
}

// IsForeign reports whether data from Normalize is for Talos or Ignition.
func IsForeign(data []byte) bool { return len(data) > 0 && formatOf(string(data)) == formatOther }

// DisablesVendorData reports whether user data from Normalize turns vendor data off, or parts of it.
func DisablesVendorData(userData []byte) bool {
	user, _ := settingsIn(part{text: string(userData)}, 0)
	return user.disablesVendorData()
}
