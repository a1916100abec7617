package cloudinit

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

// maxSSHKeysKiB holds about 350 RSA keys of 4096 bits, or 2,500 of Ed25519.
const maxSSHKeysKiB = 256

// CheckSSHKeysSize bounds all of a node's keys together.
func CheckSSHKeysSize(items ...string) error {
	size := 0
	for _, item := range items {
		size += len(item)
	}
	if size > maxSSHKeysKiB<<10 {
		return problem.New("The SSH keys are too large",
			"Together they may take %d KiB. Give fewer, or trust an SSH certificate authority with one `cert-authority` line.", maxSSHKeysKiB)
	}
	return nil
}

// ParseSSHKeys returns the authorized_keys lines in one list item, without blank lines, comment
// lines and repeats. Errors are problems to which the caller adds the attribute.
func ParseSSHKeys(item string) ([]string, error) {
	if err := CheckSSHKeysSize(item); err != nil {
		return nil, err
	}
	item, err := nonBlankUTF8(textfile.ToUTF8(item))
	if err != nil {
		return nil, err
	}
	if err := refuseOtherKeyFormats(item); err != nil {
		return nil, err
	}
	var keys []string
	seen := map[string]bool{}
	for i, line := range strings.Split(textfile.TrimLines(item), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		key, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			return nil, notAKey(line, i+1)
		}
		if holdsKey(comment) {
			return nil, problem.New("Two SSH keys share a line",
				`On line %d the second key would be read as a comment. Give each its own list item, or join them with "\n".`, i+1)
		}
		entry := strings.TrimSpace(strings.Join(options, ",") + " " + string(ssh.MarshalAuthorizedKey(key)))
		if !seen[entry] {
			seen[entry] = true
			keys = append(keys, strings.Join(append([]string{entry}, strings.Fields(comment)...), " "))
		}
	}
	return keys, nil
}

func holdsKey(comment string) bool {
	return slices.ContainsFunc(strings.Fields(comment), func(word string) bool {
		_, _, _, _, err := ssh.ParseAuthorizedKey([]byte("ssh-ed25519 " + word))
		return err == nil || strings.HasPrefix(word, "AAAA") && len(word) > 60
	})
}

func refuseOtherKeyFormats(item string) error {
	switch {
	case strings.Contains(item, "PuTTY-User-Key-File"):
		return problem.New("A private key was given as a public key",
			"This is a PuTTY private key. Give the line that `puttygen KEY.ppk -L` prints, which PuTTYgen shows as the key for authorized_keys.")
	case strings.Contains(item, "PRIVATE KEY--"), strings.Contains(item, "PRIVATE KEY --"):
		return problem.New("A private key was given as a public key",
			"Give the .pub file beside it, or what `ssh-keygen -y -f KEY` prints.")
	case strings.Contains(item, "BEGIN SSH2 PUBLIC KEY"):
		return problem.New("The SSH key is in PuTTY's export format", "Give the line that `ssh-keygen -i -f FILE` prints.")
	case strings.Contains(item, "PUBLIC KEY-----"):
		return problem.New("The SSH key is in PEM format", "Give the line that `ssh-keygen -i -m PKCS8 -f FILE` prints.")
	}
	return nil
}

func notAKey(line string, number int) error {
	if looksLikePath(line) {
		return problem.New("A file path was given in place of an SSH key",
			`Give the file's content, as in file("~/.ssh/id_ed25519.pub").`)
	}
	return problem.New("The text is not an SSH public key",
		"Line %d is not of the form `ssh-ed25519 AAAA… comment`. Copy the whole line from the .pub file, without breaking it.", number)
}
