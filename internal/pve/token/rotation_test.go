package token_test

import (
	"context"
	"testing"
	"time"

	"terraform-provider-pve/internal/pve/token"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// farFuture is the start of the year 2099.
const farFuture = 4070908800

func withGrace(spec token.Spec, grace time.Duration) token.Spec {
	spec.Grace = &grace
	return spec
}

func expiryOf(sim *testenv.Sim, issued string) int64 {
	var found struct{ Expire int64 }
	sim.API.Get(&found, tokenPath(issued))
	return found.Expire
}

func TestARotationKeepsThePreviousTokenForAWhile(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim, s := start(t, release)
		s.apply(ccm)
		first := s.issued()
		s.rotate(scopedCCM)
		second := s.issued()
		wantWorking(t, sim, true, first, second)
		s.apply(with(scopedCCM, func(s *token.Spec) { s.Expire = farFuture }))
		expect.Equal(t, "the previous token's expiry, which expires_at limits", expiryOf(sim, first), farFuture)

		s.rotate(withGrace(scopedCCM, time.Hour))
		third := s.issued()
		s.expectNoDrift()
		expect.Equal(t, "whether tokens wait to be revoked", len(s.report.Retiring) > 0, true)
		wantWorking(t, sim, true, first, second, third)
		expect.Equal(t, "the previous token's expiry before the add-on has the new one", expiryOf(sim, second), farFuture)

		earliest := time.Now().Add(time.Hour).Unix()
		s.retire()
		if expiry := expiryOf(sim, second); expiry < earliest || expiry > time.Now().Add(time.Hour).Unix() {
			t.Fatalf("the previous token has %s left", time.Until(time.Unix(expiry, 0)))
		}
		s.expectNoDrift()
		expect.Same(t, "the tokens that wait to be revoked", s.report.Retiring)
		wantWorking(t, sim, false, first)
		wantWorking(t, sim, true, second, third)

		s.apply(withGrace(scopedCCM, 0))
		s.retire()
		wantWorking(t, sim, false, second)
		wantWorking(t, sim, true, third)
	})
}

func TestAnOlderStateRevokesNothing(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	spec := withGrace(ccm, 0)
	s.apply(spec)
	first, older := s.issued(), s.held
	s.rotate(spec)
	second := s.issued()

	s.held = older
	inprocess.Try(t, func(ctx context.Context) error {
		_, err := token.Update(ctx, s.api, spec, older, token.Keep)
		return err
	}).ExpectError("is not the newest")
	s.apply(spec)
	wantWorking(t, sim, true, first, second, s.issued())
	s.retire()
	wantListed(t, sim, "token "+ccmUser+"!", "k8s-3")
}
