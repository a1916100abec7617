package token

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/manifests"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/token"
)

const (
	// A cluster that is down delays a plan by lookTimeout, and a rotation by writeTimeout.
	lookTimeout    = 5 * time.Second
	writeTimeout   = time.Minute
	restartTimeout = 5 * time.Minute

	secretStale = "the add-on's Secret holds another token"
)

var (
	errNoSecret = errors.New("the provider reaches no cluster in which it applied the add-on's Secret")
	errNoEntry  = errors.New("the add-on's Secret has no entry for this token")
)

// installed is the token's entry in the add-on's Secret.
type installed struct {
	client *kube.Client
	secret *corev1.Secret
	*addons.Entry
}

// findInstalled does not go by the user's name alone, which a cluster on another Proxmox may have too.
func (r *tokenResource) findInstalled(ctx context.Context, m, prior *model) (*installed, error) {
	client, err := r.Connections.Kubernetes(ctx, m.Kubernetes)
	if err != nil {
		return nil, err
	} else if client == nil {
		return nil, errNoSecret
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	secret, err := manifests.AddonSecret(ctx, client, r.addon)
	if err != nil {
		return nil, err
	} else if secret == nil {
		return nil, errNoSecret
	}
	entry := addons.FindEntry(string(secret.Data[addons.ConfigKey]), func(c addons.Cluster) bool {
		return strings.HasPrefix(c.TokenID, m.UserID.ValueString()+"!") && c.TokenSecret != "" &&
			(c.URL == m.apiURL().ValueString() || c.URL == prior.apiURL().ValueString() || c.TokenSecret == prior.TokenSecret.ValueString())
	})
	if entry == nil {
		return nil, errNoEntry
	}
	return &installed{client, secret, entry}, nil
}

func (i *installed) holds(m *model) bool {
	return i.TokenID == m.TokenID.ValueString() && i.TokenSecret == m.TokenSecret.ValueString()
}

// deliver writes the token into the Secret, ahead of whatever holds up the resource that applies
// the whole of it. Other regions' tokens write their own entries at the same time.
func (r *tokenResource) deliver(ctx context.Context, m, prior *model, patient bool) (found *installed, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_ = wait.Until(ctx, func(ctx context.Context) (bool, error) {
		if found, err = r.findInstalled(ctx, m, prior); err == nil {
			config := string(found.secret.Data[addons.ConfigKey])
			if !found.holds(m) {
				config = found.WithToken(m.TokenID.ValueString(), m.TokenSecret.ValueString())
			}
			err = manifests.SetKey(ctx, found.client, found.secret, addons.ConfigKey, config)
		}
		return !apierrors.IsConflict(err) && (!patient || !kube.IsUnavailable(err)), nil
	})
	return found, err
}

func (i *installed) awaitRestart(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, restartTimeout)
	defer cancel()
	_ = wait.Until(ctx, func(ctx context.Context) (bool, error) {
		lagging, failure := manifests.FirstLagging(ctx, i.client, i.secret)
		switch {
		case lagging != nil:
			err = fmt.Errorf("%s still has pods from before the new token", lagging.Ref)
			return !lagging.Rolls, nil
		case err == nil || ctx.Err() == nil:
			err = failure
		}
		return !kube.IsUnavailable(failure) && ctx.Err() == nil, nil
	})
	return err
}

// handOver moves the add-on to the token in m, and only then retires the earlier ones. Trouble in
// the cluster is no error, since that would keep Terraform from applying what mends it.
func (r *tokenResource) handOver(ctx context.Context, api *proxmox.Client, m, prior *model, change token.Change) (token.Held, error) {
	found, err := r.deliver(ctx, m, prior, len(change.Retiring) > 0)
	if len(change.Retiring) == 0 {
		return change.Held, nil
	}
	if m.confirmed() {
		err = nil
	} else if err == nil {
		err = found.awaitRestart(ctx)
	}
	if err == nil {
		return token.Retire(ctx, api, m.spec(r.addon), change.Held)
	}
	m.warnOfEarlierTokens(ctx, change.Retiring, err)
	if m.Drift.IsUnknown() {
		m.Drift = kit.StringList(change.Retiring)
	}
	return change.Held, nil
}

// confirmed tells that the user vouches for the current token.
func (m *model) confirmed() bool { return !m.InUse.IsNull() && m.InUse.Equal(m.TokenID) }

func (m *model) warnOfEarlierTokens(ctx context.Context, findings []string, cause error) {
	way := "Mend that, and apply again. Or, once the add-on runs with the new token,"
	if errors.Is(cause, errNoSecret) {
		way = "Apply the new Secret and restart the add-on. Then"
	}
	problem.Warn(ctx, problem.At("token_in_use", "An earlier token of "+m.UserID.ValueString()+" is not revoked yet",
		"The add-on may still be using it: %w. %s set token_in_use = %q and apply. Until then, %s.",
		cause, way, m.TokenID.ValueString(), strings.Join(findings, ", and ")))
}

// deliveryDrift is what an update could do about the Secret and the earlier tokens.
func (r *tokenResource) deliveryDrift(ctx context.Context, m *model, report *token.Report) []string {
	if m.TokenSecret.IsNull() || issues(report.Drift) {
		return nil
	}
	found, err := r.findInstalled(ctx, m, m)
	switch {
	case err == nil && !found.holds(m):
		return append(report.Retiring, secretStale)
	case err == nil, m.confirmed():
		return report.Retiring
	case len(report.Retiring) > 0:
		m.warnOfEarlierTokens(ctx, report.Retiring, err)
	case errors.Is(err, errNoEntry) && !m.Kubernetes.IsNull():
		problem.Warn(ctx, problem.New("The add-on does not have "+m.title(),
			"Its Secret has no entry for it, so it does not serve the nodes of the region %s. Check that the kubeconfig is this cluster's. "+
				"If the module is called with join, add this call's member output to the members of the call that it joins.", m.Region.ValueString()))
	}
	return nil
}

// issues tells whether drift calls for a new token.
func issues(drift []string) bool {
	return slices.Contains(drift, token.TokenLost) || slices.Contains(drift, token.TokenSuperseded)
}
