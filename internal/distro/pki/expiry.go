package pki

import (
	"context"
	"time"

	"terraform-provider-pve/internal/base/problem"
)

func (p KeyPair) validity() (from, until time.Time) {
	chain, err := parseCertificates(p.Certificate)
	if err != nil {
		return time.Time{}, time.Time{}
	}
	return chain[0].NotBefore, chain[0].NotAfter
}

// Expiry is when the certificate ends. One that cannot be read ended long ago.
func (p KeyPair) Expiry() time.Time {
	_, until := p.validity()
	return until
}

// Expiry is when the first of the CAs ends.
func (b Bundle) Expiry() time.Time {
	first := b.CA.Expiry()
	for _, a := range b.Authorities() {
		first = earlier(first, a.Pair.Expiry())
	}
	return first
}

// Expiry is when the first of the client certificates ends.
func (c Clients) Expiry() time.Time { return earlier(c.admin().Expiry(), c.Etcd.Expiry()) }

// RenewalDue reports whether a client certificate is past half of its life, and its CA can give it more.
// Renewing so early leaves the copies that nodes keep for their destruction valid for long.
func (b Bundle) RenewalDue(c Clients, now time.Time, lifetime time.Duration) bool {
	due := func(client, ca KeyPair) bool {
		return client.Expiry().Sub(now) < lifetime/2 && client.Expiry().Before(ca.Expiry())
	}
	return due(c.admin(), b.clientCA()) || due(c.Etcd, b.EtcdCA)
}

// WarnOfExpiry warns of each CA that has less than a year left.
func (b Bundle) WarnOfExpiry(ctx context.Context, now time.Time) {
	for _, a := range b.Authorities() {
		if until := a.Pair.Expiry(); until.Before(now.AddDate(1, 0, 0)) {
			problem.Warn(ctx, problem.New("The "+a.Attribute+" of cluster "+b.Cluster+" is valid only until "+until.Format(time.DateOnly),
				"From then on nothing that it signed is accepted, and the cluster stops. Sign a new certificate for the same key, put it on the nodes, "+
					"and give it as %s. The guide \"Secrets\" has the steps.", a.Attribute))
		}
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
