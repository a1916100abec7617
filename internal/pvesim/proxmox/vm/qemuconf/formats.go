package qemuconf

import (
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// The formats of the options that pvesim stores without acting on them.
var (
	idRanges    = param.Match(`\d+(-\d+)?(;\d+(-\d+)?)*`)
	audioFormat = param.Properties{Keys: param.Set{
		"device": param.Enum("ich9-intel-hda", "intel-hda", "AC97").Required(), "driver": param.Enum("spice", "none"),
	}}
	numaFormat = param.Properties{Keys: param.Set{
		"cpus": idRanges.Required(), "hostnodes": idRanges, "memory": param.Number, "policy": param.Enum("preferred", "bind", "interleave"),
	}}
	rngFormat = param.Properties{Default: "source", Keys: param.Set{
		"source": param.Enum("/dev/urandom", "/dev/random", "/dev/hwrng").Required(), "max_bytes": param.Int, "period": param.Int,
	}}
	watchdogFormat = param.Properties{Default: "model", Keys: param.Set{
		"model": param.Enum("i6300esb", "ib700"), "action": param.Enum("reset", "shutdown", "poweroff", "pause", "debug", "none"),
	}}
	keyboards = param.Enum(strings.Fields("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr")...)
	startDate = param.Match(`now|\d{4}-\d{1,2}-\d{1,2}(T\d{1,2}:\d{1,2}:\d{1,2})?`)

	startupPart = regexp.MustCompile(`^(\s*|((order|up|down)=)?\d+)$`)
	bootDevice  = regexp.MustCompile(`^(ide|sata|scsi|virtio|net|usb|hostpci)\d+$`)
)

func checkHotplug(text string) error {
	for _, feature := range param.Split(text) {
		if text != "0" && text != "1" && !slices.Contains(strings.Fields("network disk cpu memory usb cloudinit"), feature) {
			return reply.Fail("invalid hotplug feature '%s'", feature)
		}
	}
	return nil
}

func checkStartup(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		if !startupPart.MatchString(part) {
			return reply.Fail("unable to parse startup options")
		}
	}
	return nil
}

func checkBootDevice(key string) error {
	if !bootDevice.MatchString(key) {
		return reply.Fail("invalid boot device '%s'", key)
	}
	return nil
}
