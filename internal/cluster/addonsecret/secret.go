// Package addonsecret finds and replaces one token in the Secret of the CCM or the CSI driver.
package addonsecret

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/manifests"
	"terraform-provider-pve/internal/pve/token"
)

// A cluster that is down delays a plan by readTimeout, and a rotation by writeTimeout.
const (
	readTimeout    = 5 * time.Second
	writeTimeout   = time.Minute
	restartTimeout = 5 * time.Minute
)

// The reasons why Find finds nothing.
var (
	ErrNoSecret = errors.New("the provider reaches no cluster in which it applied the add-on's Secret")
	ErrNoEntry  = errors.New("the add-on's Secret has no entry for this token")
)

// Secret is an add-on's Secret, and the token that belongs in it.
type Secret struct {
	// Client is nil without access to the cluster. ClientErr is why, if that is an error.
	Client                     *kube.Client
	ClientErr                  error
	Addon                      token.Addon
	User, TokenID, TokenSecret string
	// An entry must have one of URLs, or PriorSecret. A cluster on another Proxmox may have the same User.
	URLs        []string
	PriorSecret string
}

// Entry is the token's place in the Secret.
type Entry struct {
	// Current tells that it held the token when it was read.
	Current bool

	client *kube.Client
	secret *corev1.Secret
	config *addons.Entry
}

func (s Secret) Find(ctx context.Context) (*Entry, error) {
	if s.Client == nil {
		return nil, cmp.Or(s.ClientErr, ErrNoSecret)
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	secret, err := manifests.AddonSecret(ctx, s.Client, s.Addon)
	if err != nil || secret == nil {
		return nil, cmp.Or(err, ErrNoSecret)
	}
	config := addons.FindEntry(string(secret.Data[addons.ConfigKey]), func(c addons.Cluster) bool {
		sameProxmox := slices.Contains(s.URLs, c.URL) || c.TokenSecret == s.PriorSecret
		return strings.HasPrefix(c.TokenID, s.User+"!") && c.TokenSecret != "" && sameProxmox
	})
	if config == nil {
		return nil, ErrNoEntry
	}
	return &Entry{config.TokenID == s.TokenID && config.TokenSecret == s.TokenSecret, s.Client, secret, config}, nil
}

// Write puts the token into the Secret, without waiting for the resource that applies the whole
// of it. Other regions' tokens write their own entries at the same time.
func (s Secret) Write(ctx context.Context, waitForCluster bool) (found *Entry, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_ = wait.Until(ctx, func(ctx context.Context) (bool, error) {
		if found, err = s.Find(ctx); err == nil {
			config := string(found.secret.Data[addons.ConfigKey])
			if !found.Current {
				config = found.config.WithToken(s.TokenID, s.TokenSecret)
			}
			err = manifests.SetKey(ctx, s.Client, found.secret, addons.ConfigKey, config)
		}
		return !apierrors.IsConflict(err) && (!waitForCluster || !kube.IsUnavailable(err)), nil
	})
	return found, err
}

// AwaitRestart waits until no pod that uses the Secret is older than it.
func (e *Entry) AwaitRestart(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, restartTimeout)
	defer cancel()
	_ = wait.Until(ctx, func(ctx context.Context) (bool, error) {
		lagging, failure := manifests.FirstLagging(ctx, e.client, e.secret)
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
