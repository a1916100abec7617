package nocloud

import (
	"fmt"
	"testing"
)

func TestAnAddressWhoseNetmaskIsTooLongIsNotConfigured(t *testing.T) {
	const config = `version: 1
config:
  - type: physical
    name: ens18
    subnets:
      - {type: static, address: 10.0.0.5, netmask: "ffff:ffff:ffff:ffff::"}
      - {type: static, address: 10.0.1.5, netmask: 255.255.255.0}
`
	if got := fmt.Sprint(Configure([]byte(config), "ens18", "bc:24:11:00:00:01", true).Static); got != "[10.0.1.5/24]" {
		t.Errorf("addresses: %s", got)
	}
}
