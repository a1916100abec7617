package nocloud

import (
	"bytes"
	"encoding/base64"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"

	"go.yaml.in/yaml/v3"
)

// Mounts returns, by device, where the cloud-configs in some user data mount it.
func Mounts(userData []byte) map[string]string {
	mounts := map[string]string{}
	for _, document := range mimeParts(userData) {
		var config struct{ Mounts [][]string }
		if !bytes.HasPrefix(document, []byte("#cloud-config")) || yaml.Unmarshal(document, &config) != nil {
			continue
		}
		for _, entry := range config.Mounts {
			if len(entry) > 1 {
				mounts[entry[0]] = entry[1]
			}
		}
	}
	return mounts
}

// mimeParts returns the data itself unless it is a multipart message.
func mimeParts(data []byte) (parts [][]byte) {
	message, err := mail.ReadMessage(bytes.NewReader(data))
	if err != nil {
		return [][]byte{data}
	}
	_, parameters, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		part, err := reader.NextPart()
		if err != nil {
			return parts
		}
		var body io.Reader = part
		if part.Header.Get("Content-Transfer-Encoding") == "base64" {
			body = base64.NewDecoder(base64.StdEncoding, part)
		}
		text, _ := io.ReadAll(body)
		parts = append(parts, text)
	}
}
