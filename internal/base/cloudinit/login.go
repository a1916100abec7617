package cloudinit

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"terraform-provider-pve/internal/base/problem"
)

var validUsername = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]{0,31}$`)

// loginConfig sets `user`, which cloud-init adds to any `users` list. A list of our own would be
// replaced by the user's.
type loginConfig struct {
	User struct {
		Name quoted `yaml:"name"`
	} `yaml:"user"`
	DisableRoot *bool `yaml:"disable_root,omitempty"`
}

// customData puts the username into whichever file the user left free.
func (s Seed) customData() (userData, vendorData []byte, err error) {
	ours := []byte(emptyConfig)
	if s.Username != "" {
		var config loginConfig
		config.User.Name = quoted(s.Username)
		if s.Username == "root" {
			config.DisableRoot = new(false)
		}
		if ours, err = marshalYAML(config); err != nil {
			return nil, nil, err
		}
		ours = append([]byte("#cloud-config\n"), ours...)
	}
	switch {
	case len(s.UserData) == 0:
		return ours, s.VendorData, nil
	case s.Username == "":
		return s.UserData, s.VendorData, nil
	case len(s.VendorData) == 0:
		return s.UserData, ours, nil
	}
	return s.UserData, appendPart(s.VendorData, ours), nil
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
	users := all.last("users")
	if s.Username == "" && userName(all.last("user")) == "" && users != nil && !listsDefault(users) && !isFalse(disableRoot) {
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
