package cache

import (
	"context"
	"sync"
	"time"
)

// Answers shares answers among the resources of one run, which Terraform works on in parallel.
// Failures are not kept.
type Answers[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	turn  chan struct{}
	value V
	asked time.Time
}

// Get returns any answer of this run, fetching one if need be.
func (c *Answers[K, V]) Get(ctx context.Context, key K, fetch func() (V, error)) (V, error) {
	return c.Since(ctx, key, time.Time{}, fetch)
}

// Since returns an answer that was asked for after a moment.
func (c *Answers[K, V]) Since(ctx context.Context, key K, moment time.Time, fetch func() (V, error)) (V, error) {
	entry := c.entryFor(key)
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

func (c *Answers[K, V]) entryFor(key K) *entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]*entry[V]{}
	}
	if c.entries[key] == nil {
		c.entries[key] = &entry[V]{turn: make(chan struct{}, 1)}
	}
	return c.entries[key]
}

func (c *Answers[K, V]) Forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}

// Clear forgets every answer.
func (c *Answers[K, V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.entries)
}
