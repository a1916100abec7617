package cloudinit

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

const maxMIMEDepth = 8

// part is one piece of a MIME message or of a cloud-config archive.
type part struct{ mediaType, text string }

// mimeParts returns the leaves of a MIME message, decoded.
func mimeParts(text string) ([]part, error) {
	// cloud-init looks no further than this for the header.
	if !strings.Contains(strings.ToLower(text[:min(len(text), 4096)]), "mime-version:") {
		return nil, problem.New("The MIME message lacks its version",
			"cloud-init would ignore it. Add the header `MIME-Version: 1.0` below the first Content-Type.")
	}
	var parts []part
	message, err := mail.ReadMessage(strings.NewReader(withoutEnvelope(text)))
	if err == nil {
		parts, err = leaves(textproto.MIMEHeader(message.Header), message.Body, 0)
	}
	if err != nil || len(parts) == 0 {
		return nil, problem.New("The MIME message is damaged",
			"Check that a blank line follows each block of headers, and that the lines between parts match the boundary. `cloud-init devel make-mime` and the cloudinit_config data source write valid messages.")
	}
	return parts, nil
}

// withoutEnvelope drops the mailbox line that Python's email package may put first.
func withoutEnvelope(text string) string {
	if strings.HasPrefix(text, "From ") {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

func leaves(header textproto.MIMEHeader, body io.Reader, depth int) ([]part, error) {
	mediaType, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if !strings.HasPrefix(mediaType, "multipart/") {
		if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "base64") {
			body = base64.NewDecoder(base64.StdEncoding, body)
		}
		data, err := io.ReadAll(body)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = nil // cloud-init does without the closing boundary, and people leave it out.
		}
		return []part{{mediaType, string(data)}}, err
	}
	if depth == maxMIMEDepth {
		return nil, errors.New("nested too deeply")
	}
	var parts []part
	for reader := multipart.NewReader(body, params["boundary"]); ; {
		next, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		inner, err := leaves(next.Header, next, depth+1)
		if err != nil {
			return nil, err
		}
		parts = append(parts, inner...)
	}
}

// multipartMessage makes its boundary from a hash of content, which cannot occur in it and is the same on every run.
func multipartMessage(content []byte, parts [][]byte, scripts []Script) []byte {
	boundary := fmt.Sprintf("%x", sha256.Sum256(content))
	var out bytes.Buffer
	fmt.Fprintf(&out, "Content-Type: multipart/mixed; boundary=%q\nMIME-Version: 1.0\n", boundary)
	for _, data := range parts {
		if len(data) > 0 {
			writePart(&out, boundary, data)
		}
	}
	for _, script := range scripts {
		fmt.Fprintf(&out, "\n--%s\nContent-Type: %s\nContent-Disposition: attachment; filename=%q\n\n%s",
			boundary, scriptTypes[script.When], script.Name, script.Text)
	}
	fmt.Fprintf(&out, "\n--%s--\n", boundary)
	return out.Bytes()
}

func writePart(out *bytes.Buffer, boundary string, data []byte) {
	fmt.Fprintf(out, "\n--%s\n", boundary)
	if formatOf(string(data)) == formatMIME {
		out.WriteString(withoutEnvelope(string(data)))
		return
	}
	// text/plain lets the first line decide. Without base64, cloud-init garbles all but ASCII.
	out.WriteString("Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: base64\n\n")
	for line := range slices.Chunk(data, 57) {
		out.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
}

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
