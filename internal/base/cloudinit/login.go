package cloudinit

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

var validUsername = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]{0,31}$`)

// Login is how to get into a guest. Each part may be empty.
type Login struct {
	Username, PasswordHash string
	SSHKeys                []string
}

// loginConfig sets `user`, which cloud-init adds to any `users` list. A list of our own would be
// replaced by the user's.
type loginConfig struct {
	User struct {
		Name quoted `yaml:"name,omitempty"`
	} `yaml:"user,omitempty"`
	DisableRoot *bool  `yaml:"disable_root,omitempty"`
	Password    quoted `yaml:"password,omitempty"`
	Chpasswd    struct {
		Expire *bool `yaml:"expire,omitempty"`
	} `yaml:"chpasswd,omitempty"`
}

// cloudConfig is nil for a login that needs none. The keys go into the meta-data.
func (l Login) cloudConfig() ([]byte, error) {
	if l.Username+l.PasswordHash == "" {
		return nil, nil
	}
	config := loginConfig{Password: quoted(l.PasswordHash)}
	config.User.Name = quoted(l.Username)
	if l.Username == "root" {
		config.DisableRoot = new(false)
	}
	if l.PasswordHash != "" {
		config.Chpasswd.Expire = new(false)
	}
	return marshalCloudConfig(config)
}

// Login returns what the guest gets: the seed's username and keys, each falling back on the template's. Custom data
// that sets up its own accounts takes the place of the template's login.
func (s Seed) Login() Login {
	inherited := s.TemplateLogin
	if inherited.Username+inherited.PasswordHash != "" || len(inherited.SSHKeys) > 0 {
		user, _ := settingsIn(part{text: string(s.UserData)}, 0)
		vendor, _ := settingsIn(part{text: string(s.VendorData)}, 0)
		all := slices.Concat(vendor, user)
		if s.UserDataTaken || IsTalosOrIgnition(s.UserData) || s.Username == "" && all.dropsDefaultUser() {
			inherited = Login{}
		}
		if all.last("user") != nil {
			inherited.Username = ""
		}
		if all.last("password") != nil {
			inherited.PasswordHash = ""
		}
	}
	inherited.Username = cmp.Or(s.Username, inherited.Username)
	if s.SSHKeys != nil {
		inherited.SSHKeys = s.SSHKeys
	}
	return inherited
}

func (s settings) dropsDefaultUser() bool {
	users := s.last("users")
	return userName(s.last("user")) == "" && users != nil && !listsDefault(users)
}

// checkLogin refuses a username, keys or vendor data that the guest would drop without a word.
func (s Seed) checkLogin() error {
	if s.Username != "" && !validUsername.MatchString(s.Username) {
		return problem.At("cloud_init.username", "The username is not valid",
			"Use at most 32 letters, digits, dots, dashes and underscores, starting with a letter or an underscore.")
	}
	if len(s.VendorData) > 0 && (IsTalosOrIgnition(s.UserData) || IsTalosOrIgnition(s.VendorData)) {
		return problem.At("cloud_init.vendor_data", "The vendor data would have no effect",
			"Talos and Ignition read only user data. Put the whole configuration in user_data, and remove vendor_data.")
	}
	attribute := "cloud_init.ssh_keys"
	switch {
	case len(s.SSHKeys) > 0:
	case s.Username != "":
		attribute = "cloud_init.username"
	default:
		return nil
	}
	if IsTalosOrIgnition(s.UserData) {
		return problem.At(attribute, "The login would have no effect",
			"user_data is a Talos or Ignition configuration. Remove username and ssh_keys: Talos has no SSH, and Ignition takes both under passwd.users.")
	}
	user, userKnown := settingsIn(part{text: string(s.UserData)}, 0)
	vendor, vendorKnown := settingsIn(part{text: string(s.VendorData)}, 0)
	if !userKnown || !vendorKnown {
		return problem.At(attribute, "The login might have no effect",
			"The custom data uses #include, a JSON patch or Jinja in a way that may set the users, which only the guest can tell. Set the user and keys there, and remove username and ssh_keys.")
	}
	all := slices.Concat(vendor, user)
	if err := s.checkUsername(all, user); err != nil {
		return err
	}
	return s.checkKeys(all)
}

func (s Seed) checkUsername(all, user settings) error {
	if s.Username == "" {
		return nil
	}
	const attribute, summary = "cloud_init.username", "The username would have no effect"
	if theirs := all.last("user"); theirs != nil && userName(theirs) != s.Username {
		return problem.At(attribute, summary, "The custom data sets `user` to something else. Remove one of the two.")
	}
	if user.disablesVendorData() {
		return problem.At(attribute, summary,
			"It reaches the guest as vendor data, which user_data turns off. Remove username, and set `user: {name: %s}` in user_data.", s.Username)
	}
	return nil
}

func (s Seed) checkKeys(all settings) error {
	if len(s.SSHKeys) == 0 {
		return nil
	}
	const attribute, summary = "cloud_init.ssh_keys", "The SSH keys would have no effect"
	if isFalse(all.last("allow_public_ssh_keys")) {
		return problem.At(attribute, summary, "The custom data sets `allow_public_ssh_keys: false`. Remove that line, or ssh_keys.")
	}
	disableRoot := all.last("disable_root")
	if s.Username == "root" && disableRoot != nil && !isFalse(disableRoot) {
		return problem.At(attribute, summary, "They are for root, and the custom data sets `disable_root`. Remove that line, or choose another username.")
	}
	if s.Username == "" && all.dropsDefaultUser() && !isFalse(disableRoot) {
		return problem.At(attribute, summary,
			"They go to the image's default user, whom `users` in the custom data leaves out. Add `- default` to that list, or set cloud_init.username to the user who should get them.")
	}
	return nil
}

func userName(user *yaml.Node) string {
	return scalar(user) + scalar(field(user, "name"))
}

func listsDefault(users *yaml.Node) bool {
	if users.Kind == yaml.SequenceNode {
		return slices.ContainsFunc(users.Content, func(user *yaml.Node) bool {
			return namesDefault(userName(followAlias(user)))
		})
	}
	entry := field(users, "default")
	return namesDefault(scalar(users)) || entry != nil && !isFalse(entry)
}

func namesDefault(names string) bool {
	return slices.Contains(strings.Split(strings.ReplaceAll(names, " ", ""), ","), "default")
}

// isFalse follows cloud-init, for which every scalar but these four is false.
func isFalse(node *yaml.Node) bool {
	return node != nil && node.Kind == yaml.ScalarNode &&
		!slices.Contains([]string{"true", "1", "on", "yes"}, strings.ToLower(node.Value))
}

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
