package node

import (
	"context"
	"sync"
	"time"
)

// cache shares answers among the resources of one run, which Terraform works on in parallel.
// Failures are not kept.
type cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*cacheEntry[V]
}

type cacheEntry[V any] struct {
	turn  chan struct{}
	value V
	asked time.Time
}

// get returns any answer of this run, fetching one if need be.
func (c *cache[K, V]) get(ctx context.Context, key K, fetch func() (V, error)) (V, error) {
	return c.since(ctx, key, time.Time{}, fetch)
}

// since returns an answer that was asked for after a moment.
func (c *cache[K, V]) since(ctx context.Context, key K, moment time.Time, fetch func() (V, error)) (V, error) {
	entry := c.entry(key)
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		var none V
		return none, context.Cause(ctx)
	}
	if entry.asked.After(moment) {
		return entry.value, nil
	}
	asked := time.Now()
	value, err := fetch()
	if err == nil {
		entry.value, entry.asked = value, asked
	}
	return value, err
}

func (c *cache[K, V]) entry(key K) *cacheEntry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]*cacheEntry[V]{}
	}
	if c.entries[key] == nil {
		c.entries[key] = &cacheEntry[V]{turn: make(chan struct{}, 1)}
	}
	return c.entries[key]
}

func (c *cache[K, V]) forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}
