package template

import (
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/pve/template"
)

func TestFirmwareSettingsImplyWhatTheyNeedOrAreRefused(t *testing.T) {
	text, on := types.StringValue, types.BoolValue(true)
	for given, want := range map[firmwareModel]template.Firmware{
		{}: {},
		{Firmware: text(bios), Machine: text(i440fx), SecureBoot: types.BoolValue(false)}: {},
		{Machine: text(q35)}:   {Q35: true},
		{TPM: on}:              {TPM: true},
		{Firmware: text(uefi)}: {UEFI: true, Q35: true},
		{Firmware: text(uefi), Machine: text(i440fx)}: {UEFI: true},
		{SecureBoot: on}: {UEFI: true, Q35: true, SecureBoot: true},
	} {
		if got, err := given.firmware(); got != want || err != nil {
			t.Errorf("%v: got %+v, %v; want %+v", given, got, err, want)
		}
	}
	for given, fix := range map[firmwareModel]string{
		{SecureBoot: on, Firmware: text(bios)}:  `firmware = "uefi"`,
		{SecureBoot: on, Machine: text(i440fx)}: `machine = "q35"`,
	} {
		if _, err := given.firmware(); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("%v: got %v, want %s", given, err, fix)
		}
	}
}
