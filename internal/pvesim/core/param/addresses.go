package param

import (
	"errors"
	"net/netip"
)

// An address and a network of either family.
var (
	IP = String.Format(func(value string) error {
		if _, err := netip.ParseAddr(value); err != nil {
			return errors.New("value does not look like a valid IP address")
		}
		return nil
	})
	CIDR = String.Format(func(value string) error {
		if _, err := netip.ParsePrefix(value); err != nil {
			return errors.New("value does not look like a valid CIDR network")
		}
		return nil
	})
)
