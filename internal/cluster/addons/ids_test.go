package addons

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestProviderIDIsSpelledAsTheCloudControllerSpellsIt(t *testing.T) {
	if id := ProviderID("pve-dc1", 120); id != "proxmox://pve-dc1/120" {
		t.Fatal(id)
	}
	if region, vmID, err := ParseProviderID("proxmox:///120"); region != "" || vmID != 120 || err != nil {
		t.Fatalf("an empty region gives %q, %d, %v", region, vmID, err)
	}
}

func TestForeignProviderIDsAreRefused(t *testing.T) {
	for _, id := range []string{
		"", "120", "aws:///eu-west-1a/i-0abc", "proxmox://dc/", "proxmox://dc/pve1/120", "proxmox://dc/120\n",
		"proxmox://8af7110d-bfad-407a-a663-9527d10a6583", "proxmox://dc/99999999999999999999",
	} {
		if _, _, err := ParseProviderID(id); err == nil {
			t.Errorf("%q was accepted", id)
		}
	}
}

func TestEveryAcceptedRegionSurvivesAProviderID(t *testing.T) {
	const alphabet = "abZ09ab-_./ :"
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		letters := make([]byte, random.IntN(8))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		want, wantID := string(letters), lowestVMID+random.IntN(highestVMID-lowestVMID)
		if CheckRegion(want) != nil {
			continue
		}
		accepted++
		if region, vmID, err := ParseProviderID(ProviderID(want, wantID)); region != want || vmID != wantID || err != nil {
			t.Fatalf("%q, %d came back as %q, %d, %v", want, wantID, region, vmID, err)
		}
	}
	if accepted < 500 {
		t.Fatalf("only %d regions were accepted", accepted)
	}
}

func TestARegionMustFitALabel(t *testing.T) {
	for _, region := range []string{"", "eu/west", "dc 1", "-dc", "dc.", "zürich", strings.Repeat("a", 64)} {
		if CheckRegion(region) == nil {
			t.Errorf("%q was accepted", region)
		}
	}
}
