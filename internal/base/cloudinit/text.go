package cloudinit

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"terraform-provider-pve/internal/base/problem"
)

const (
	byteOrderMark = "\ufeff"
	gzipMagic     = "\x1f\x8b"
	// maxInputSize leaves room for base64, CRLF and indentation around a file of MaxFileSize.
	maxInputSize = 4 * MaxFileSize
)

var leadingBlankLines = regexp.MustCompile(`\A([ \t\r]*\n)+`)

// unpack undoes base64 and gzip, and returns UTF-8 without a byte order mark, or "" for blank text.
func unpack(text string) (string, error) {
	if len(text) > maxInputSize {
		return "", tooLarge("")
	}
	text = strings.TrimPrefix(text, byteOrderMark)
	if decoded, ok := decodeBase64(text); ok {
		text = decoded
	}
	if strings.HasPrefix(text, gzipMagic) {
		var err error
		if text, err = gunzip(text); err != nil {
			return "", err
		}
	}
	if err := checkEncoding(text); err != nil {
		return "", err
	}
	text = strings.TrimPrefix(text, byteOrderMark)
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	return text, nil
}

// decodeBase64 declines what merely uses base64's alphabet, as many a file path does.
func decodeBase64(text string) (string, bool) {
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
	decoded := string(raw)
	if strings.HasPrefix(decoded, gzipMagic) {
		return decoded, true // If it was cut short, gunzip says so.
	}
	return decoded, err == nil && (utf8.Valid(raw) || isUTF16(decoded) || strings.HasPrefix(decoded, "#"))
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

func isUTF16(text string) bool {
	return strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") ||
		len(text) >= 4 && (text[0] == 0 && text[2] == 0 || text[1] == 0 && text[3] == 0)
}

func checkEncoding(text string) error {
	if isUTF16(text) {
		return problem.New("The text is UTF-16",
			"The guest reads only UTF-8. Save the file as UTF-8; in PowerShell, use Set-Content -Encoding utf8.")
	}
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return problem.New("The text is not UTF-8", "The guest reads only UTF-8 text. Save the file as UTF-8.")
	}
	return nil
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
