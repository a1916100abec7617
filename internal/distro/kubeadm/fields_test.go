package kubeadm

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheNewestMinorIsThatOfTheTypes(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../../go.mod")
	if want := fmt.Sprintf("k8s.io/kubernetes v1.%d.", newestMinor); err != nil || !strings.Contains(string(text), want) {
		t.Errorf("go.mod does not require %s: %v", want, err)
	}
}
