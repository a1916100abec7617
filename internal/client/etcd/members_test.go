package etcd

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim/pki"
)

func TestQuorumIsAMajorityOfVoters(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 2000 {
		var all Members
		voters, healthy := 0, 0
		for id := range 1 + random.Uint64N(7) {
			m := Member{ID: id, Healthy: random.IntN(4) > 0, Learner: id > 0 && random.IntN(6) == 0}
			all = append(all, m)
			if id > 0 && !m.Learner {
				if voters++; m.Healthy {
					healthy++
				}
			}
		}
		// Member 0 is a voter, and the counts are of the others.
		if got, want := all.WithStopped(0).Quorate(), healthy >= (voters+1)/2+1; got != want {
			t.Fatalf("stopping the first of %+v: quorate %t", all, got)
		}
		if got, want := all.Without(0).Quorate(), healthy >= voters/2+1; got != want {
			t.Fatalf("removing the first of %+v: quorate %t", all, got)
		}
	}
}

func TestAMemberIsFoundByNameOrByAnAddressOfItsOwn(t *testing.T) {
	all := Members{
		{ID: 1, Name: "cp-1", PeerURLs: []string{"https://192.0.2.1:2380"}},
		{ID: 2, Name: "cp-10-0a1b2c3d", PeerURLs: []string{"https://192.0.2.1:2381"}},
		{ID: 3, Name: "", PeerURLs: []string{"https://[2001:db8::3]:2380"}},
	}
	for _, c := range []struct {
		name, address string
		want          uint64
	}{{"cp-1", "2001:db8::3", 1}, {"cp-10", "", 2}, {"cp-3", "2001:db8::3", 3}, {"cp", "192.0.2.1", 0}} {
		if found, _ := all.Find(c.name, []string{c.address}); found.ID != c.want {
			t.Errorf("%+v: found %d", c, found.ID)
		}
	}
}

func TestEndpointsGetTheirSchemeAndPort(t *testing.T) {
	got, err := Access{Endpoints: []string{"192.0.2.1", "2001:db8::1", " cp-1:12379 ", "http://cp-2/"}}.endpoints(nil)
	if want := []string{"https://192.0.2.1:2379", "https://[2001:db8::1]:2379", "https://cp-1:12379", "http://cp-2:2379"}; !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if got, _ := (Access{}).endpoints([]string{"192.0.2.7"}); !slices.Equal(got, []string{"https://192.0.2.7:2379"}) {
		t.Errorf("the default is %q", got)
	}
	if err := (Access{Endpoints: []string{"https://a:2379,https://b:2379"}}).Check(); err == nil {
		t.Error("a joined list was accepted")
	}
}

func TestCredentialsAreReadInEveryFormAndNeverQuoted(t *testing.T) {
	authority, err := pki.NewAuthority("ca")
	if err != nil {
		t.Fatal(err)
	}
	certificate, key := string(authority.Certificate), string(authority.Key)
	file := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(key, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, form := range []string{key, file, base64.StdEncoding.EncodeToString(authority.Key), strings.ReplaceAll(key, "\n", "\n  ")} {
		if err := (Access{CACertificate: certificate, ClientCertificate: certificate, ClientKey: form}).Check(); err != nil {
			t.Error(err)
		}
	}
	body := strings.Split(key, "\n")[1]
	for _, form := range []string{body, certificate} {
		if err := (Access{ClientCertificate: certificate, ClientKey: form}).Check(); err == nil || strings.Contains(err.Error(), body) {
			t.Errorf("got %v", err)
		}
	}
}
