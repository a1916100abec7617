package acceptance_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"terraform-provider-pve/internal/testenv/acceptance"
)

func TestAccACaseReachesItsTarget(t *testing.T) {
	acceptance.Run(t, func(_ *testing.T, target acceptance.Target) resource.TestCase {
		return resource.TestCase{Steps: []resource.TestStep{{
			Config: fmt.Sprintf(`resource "pve_pool" "test" { name = %q }`, target.Name),
			Check: func(*terraform.State) error {
				return target.API.Try(nil, http.MethodGet, "/pools", "poolid="+target.Name)
			},
		}}}
	})
}
