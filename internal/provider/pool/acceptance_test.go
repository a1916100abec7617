package pool_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"terraform-provider-pve/internal/testenv/acceptance"
)

func TestAccAPoolIsCreatedEditedImportedAndDestroyed(t *testing.T) {
	t.Parallel()
	acceptance.Run(t, func(_ *testing.T, target acceptance.Target) resource.TestCase {
		const address = "pve_pool.test"
		hasComment := func(want string) resource.TestCheckFunc {
			return func(*terraform.State) error {
				var pools []struct{ Comment string }
				if err := target.API.Try(&pools, http.MethodGet, "/pools", "poolid="+target.Name); err != nil {
					return err
				}
				if len(pools) != 1 || pools[0].Comment != want {
					return fmt.Errorf("Proxmox has %q; want the comment %q", pools, want)
				}
				return nil
			}
		}
		step := func(comment string, action plancheck.ResourceActionType) resource.TestStep {
			return resource.TestStep{
				Config:           fmt.Sprintf("resource \"pve_pool\" \"test\" {\n name = %q\n comment = %q\n}", target.Name, comment),
				ConfigPlanChecks: resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{plancheck.ExpectResourceAction(address, action)}},
				Check:            hasComment(comment),
			}
		}
		return resource.TestCase{
			Steps: []resource.TestStep{
				step("first", plancheck.ResourceActionCreate),
				step("second: a&b", plancheck.ResourceActionUpdate),
				{ResourceName: address, ImportState: true, ImportStateVerify: true},
			},
			CheckDestroy: func(*terraform.State) error {
				err := target.API.Try(nil, http.MethodGet, "/pools", "poolid="+target.Name)
				if err == nil {
					return fmt.Errorf("the pool %s is still there", target.Name)
				}
				if strings.Contains(err.Error(), "does not exist") {
					return nil
				}
				return err
			},
		}
	})
}
