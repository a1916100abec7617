package cloudinit

import (
	"fmt"
	"slices"

	"terraform-provider-pve/internal/base/problem"
)

// document is user or vendor data with what the provider adds to it.
type document struct {
	theirs  []byte
	configs [][]byte
	scripts []Script
}

func (f *document) addConfig(config []byte) {
	if len(config) > 0 {
		f.configs = append(f.configs, config)
	}
}

// bytes is a MIME message only where there are several parts.
func (f document) bytes() []byte {
	parts := slices.DeleteFunc(append([][]byte{f.theirs}, f.configs...), func(part []byte) bool { return len(part) == 0 })
	switch {
	case len(parts) > 1 || len(f.scripts) > 0:
		return multipartMessage(fmt.Appendf(nil, "%s%v", parts, f.scripts), parts, f.scripts)
	case len(parts) == 1:
		return parts[0]
	}
	return nil
}

// customData adds the login and our scripts to the vendor data, which leaves the user data as it was given and
// lets it have the last word. They go with the user data only where the guest would not read them otherwise.
func (s Seed) customData(login Login) (userData, vendorData []byte, err error) {
	if IsTalosOrIgnition(s.UserData) {
		return s.UserData, nil, s.refuseMounts()
	}
	config, err := login.cloudConfig()
	if err != nil {
		return nil, nil, err
	}
	name, err := s.ownNameConfig()
	if err != nil {
		return nil, nil, err
	}
	user, vendor := document{theirs: s.UserData}, document{theirs: s.VendorData}
	ours := &vendor
	if s.VendorDataTaken && !s.UserDataTaken || DisablesVendorData(s.UserData) {
		ours = &user
	}
	if len(s.UserData) == 0 {
		if user.theirs = config; config == nil {
			user.theirs = []byte(emptyConfig)
		}
	} else {
		ours.addConfig(config)
	}
	user.addConfig(name)
	ours.scripts = s.mountScripts()
	// The identity is not worth someone's snippet, nor a refusal of data that fits without it.
	if displaces := s.VendorDataTaken && s.UserDataTaken && len(s.Mounts) == 0; s.RenewsIdentity && !displaces {
		with := *ours
		if with.scripts = append([]Script{s.identityScript()}, ours.scripts...); len(with.bytes()) <= MaxFileSize {
			*ours = with
		}
	}
	return user.bytes(), vendor.bytes(), nil
}

func (s Seed) refuseMounts() error {
	if len(s.Mounts) == 0 {
		return nil
	}
	return problem.At(fmt.Sprintf("data_disks[%q].mount_path", s.Mounts[0].Serial), "The disk would not be mounted",
		"Talos and Ignition run no cloud-init script. Remove mount_path, and mount /dev/disk/by-id/virtio-%s in their own configuration: "+
			"with a UserVolumeConfig for Talos, or under storage.filesystems for Ignition.", s.Mounts[0].Serial)
}
