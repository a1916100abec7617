package pvesim

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
)

// certificateInfo lists the cluster's CA and the host's certificate. Proxmox looks for the second in
// the folder that the path names, so for "localhost" it finds only the first.
func certificateInfo(c *call) (any, error) {
	files := []struct{ name, text string }{{"pve-root-ca.pem", c.wire.CA}}
	if c.text("node") != "localhost" {
		files = append(files, struct{ name, text string }{"pve-ssl.pem", c.wire.Certificate()})
	}
	var list []object
	for _, file := range files {
		block, _ := pem.Decode([]byte(file.text))
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		list = append(list, object{
			"filename": file.name, "pem": file.text, "fingerprint": strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(block.Bytes)), " ", ":"),
			"subject": "/CN=" + certificate.Subject.CommonName, "issuer": "/CN=" + certificate.Issuer.CommonName,
			"notbefore": certificate.NotBefore.Unix(), "notafter": certificate.NotAfter.Unix(),
		})
	}
	return list, nil
}
