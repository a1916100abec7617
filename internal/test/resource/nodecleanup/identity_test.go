package nodecleanup_test

import (
	"regexp"
	"testing"

	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

func TestASuccessorIsLeftAloneAfterThePrivateStateIsLost(t *testing.T) {
	t.Parallel()
	k := kubeenv.Start(t)
	old := k.Boot("w-1")
	ws := withoutProxmox(t, k).Write(cleanup(`node_name = "w-1"`))
	ws.Apply()
	ws.WriteFile("terraform.tfstate", regexp.MustCompile(`"private": ?"[^"]*"`).ReplaceAllString(ws.ReadFile("terraform.tfstate"), `"private": ""`))
	k.Stop(old)
	k.Boot("w-1")

	ws.Destroy().ExpectWarning("Node w-1 was left alone")
	wantInService(t, k, "w-1")
}
