package token

import (
	"context"
	"errors"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/addonsecret"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/token"
)

const secretStale = "the add-on's Secret holds another token"

func (r *tokenResource) secret(ctx context.Context, m, prior *model) addonsecret.Secret {
	s := addonsecret.Secret{
		Addon: r.addon, User: m.UserID.ValueString(), TokenID: m.TokenID.ValueString(), TokenSecret: m.TokenSecret.ValueString(),
		URLs: []string{m.apiURL().ValueString(), prior.apiURL().ValueString()}, PriorSecret: prior.TokenSecret.ValueString(),
	}
	s.Client, s.ClientErr = r.Connections.Kubernetes(ctx, m.Kubernetes)
	return s
}

// handOver moves the add-on to the token in m, and only then retires the earlier ones. Trouble in
// the cluster is no error, since that would keep Terraform from applying what mends it.
func (r *tokenResource) handOver(ctx context.Context, m, prior *model, change token.Change) (token.Record, error) {
	found, err := r.secret(ctx, m, prior).Write(ctx, len(change.Retiring) > 0)
	if len(change.Retiring) == 0 {
		return change.Record, nil
	}
	if m.confirmed() {
		err = nil
	} else if err == nil {
		err = found.AwaitRestart(ctx)
	}
	if err == nil {
		return token.Retire(ctx, r.API, m.spec(r.addon), change.Record)
	}
	m.warnOfEarlierTokens(ctx, change.Retiring, err)
	if m.Drift.IsUnknown() {
		m.Drift = kit.StringList(change.Retiring)
	}
	return change.Record, nil
}

// confirmed tells that the user has set token_in_use to the current token.
func (m *model) confirmed() bool { return !m.InUse.IsNull() && m.InUse.Equal(m.TokenID) }

func (m *model) warnOfEarlierTokens(ctx context.Context, findings []string, cause error) {
	way := "Mend that, and apply again. Or, once the add-on runs with the new token,"
	if errors.Is(cause, addonsecret.ErrNoSecret) {
		way = "Apply the new Secret and restart the add-on. Then"
	}
	problem.Warn(ctx, problem.At("token_in_use", "An earlier token of "+m.UserID.ValueString()+" is not revoked yet",
		"The add-on may still be using it: %w. %s set token_in_use = %q and apply. Until then, %s.",
		cause, way, m.TokenID.ValueString(), strings.Join(findings, ", and ")))
}

// deliveryDrift is what an update could do about the Secret and the earlier tokens.
func (r *tokenResource) deliveryDrift(ctx context.Context, m *model, report *token.Report) []string {
	if m.TokenSecret.IsNull() || needsNewToken(report.Drift) {
		return nil
	}
	found, err := r.secret(ctx, m, m).Find(ctx)
	switch {
	case err == nil && !found.Current:
		return append(report.Retiring, secretStale)
	case err == nil, m.confirmed():
		return report.Retiring
	case len(report.Retiring) > 0:
		m.warnOfEarlierTokens(ctx, report.Retiring, err)
	case errors.Is(err, addonsecret.ErrNoEntry) && !m.Kubernetes.IsNull():
		problem.Warn(ctx, problem.New("The add-on does not have "+m.title(),
			"Its Secret has no entry for it, so it does not serve the nodes of the region %s. Check that the kubeconfig is this cluster's. "+
				"If the module is called with join, add this call's member output to the members of the call that it joins.", m.Region.ValueString()))
	}
	return nil
}

// needsNewToken tells whether drift calls for a new token.
func needsNewToken(drift []string) bool {
	return slices.Contains(drift, token.TokenLost) || slices.Contains(drift, token.TokenSuperseded)
}
