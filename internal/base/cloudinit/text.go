package cloudinit

import (
	"compress/gzip"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

const (
	gzipMagic = "\x1f\x8b"
	// maxInputSize leaves room for base64, CRLF and indentation around a file of MaxFileSize.
	maxInputSize = 4 * MaxFileSize
)

var leadingBlankLines = regexp.MustCompile(`\A([ \t\r]*\n)+`)

// decode returns what the user gave as UTF-8 text, or "" if it is blank. It keeps a byte order mark
// within the text, which may be the content of a file that the guest is to write.
func decode(text string) (string, error) {
	text, err := unpack(losslessUTF8(text))
	if err != nil {
		return "", err
	}
	return nonBlankUTF8(losslessUTF8(text))
}

// losslessUTF8 leaves damaged UTF-16 as it is, to be refused, since the guest would get U+FFFD for the bad bytes.
func losslessUTF8(text string) string {
	if converted := textfile.ToUTF8(text); utf8.ValidString(text) || !strings.Contains(converted, "\ufffd") {
		return converted
	}
	return text
}

// content is decode for a part. That reaches the guest as it is, so UTF-16 counts as binary.
func (p part) content() (string, error) {
	text, err := unpack(p.text)
	if err == nil {
		text, err = nonBlankUTF8(text)
	}
	return textfile.ToUTF8(text), err
}

// unpack undoes base64 and gzip.
func unpack(text string) (string, error) {
	if len(text) > maxInputSize {
		return "", tooLarge("")
	}
	if decoded, ok := decodeBase64(text); ok {
		text = decoded
	}
	if strings.HasPrefix(text, gzipMagic) {
		return gunzip(text)
	}
	return text, nil
}

// decodeBase64 declines what merely uses base64's alphabet, as many a file path does. It takes
// damaged gzip and text in a wrong encoding, so that the error can name those.
func decodeBase64(text string) (string, bool) {
	raw, err := textfile.FromBase64(text)
	if strings.HasPrefix(raw, gzipMagic) {
		return raw, true
	}
	decoded, wrongEncoding := textfile.Decode(raw)
	return raw, err == nil && (wrongEncoding != nil || utf8.ValidString(decoded) || strings.HasPrefix(decoded, "#"))
}

func gunzip(packed string) (string, error) {
	var data []byte
	reader, err := gzip.NewReader(strings.NewReader(packed))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, maxInputSize+1))
	}
	if err != nil {
		return "", problem.New("The compressed data is damaged",
			"It starts as gzip but cannot be unpacked (%w). Give the whole value, or the plain text.", err)
	}
	if len(data) > maxInputSize {
		return "", tooLarge("")
	}
	return string(data), nil
}

// nonBlankUTF8 returns "" for blank text, and refuses any that is not UTF-8.
func nonBlankUTF8(text string) (string, error) {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return "", problem.New("The text is not UTF-8",
			"It is binary or in another encoding, such as UTF-16 without a byte order mark. Save the file as UTF-8; in PowerShell, use Set-Content -Encoding utf8.")
	}
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	return text, nil
}

// cleanWhitespace removes what editors and heredocs add, and counts the leading lines that it dropped.
func cleanWhitespace(text string) (clean string, skipped int) {
	text = unixLineEnds(text)
	leading := leadingBlankLines.FindString(text)
	lines := strings.Split(strings.TrimRight(text[len(leading):], " \t\r\n"), "\n")
	indent := commonIndent(lines)
	for i, line := range lines {
		var indented bool
		if lines[i], indented = strings.CutPrefix(line, indent); !indented {
			lines[i] = ""
		}
	}
	// A header counts only in the first column. Anything else there may be YAML, whose depth matters.
	if first := strings.TrimLeft(lines[0], " \t"); strings.HasPrefix(first, "#") {
		lines[0] = first
	}
	return strings.Join(lines, "\n") + "\n", strings.Count(leading, "\n")
}

var carriageReturns = regexp.MustCompile(`\r+\n`)

func unixLineEnds(text string) string {
	if !strings.Contains(strings.TrimSpace(text), "\n") {
		return strings.ReplaceAll(text, "\r", "\n")
	}
	return carriageReturns.ReplaceAllString(text, "\n")
}

func commonIndent(lines []string) string {
	indent := lines[0][:len(lines[0])-len(strings.TrimLeft(lines[0], " \t"))]
	for _, line := range lines {
		if strings.TrimLeft(line, " \t") == "" {
			continue
		}
		shared := 0
		for shared < len(indent) && line[shared] == indent[shared] {
			shared++
		}
		indent = indent[:shared]
	}
	return indent
}
