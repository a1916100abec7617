package kubeenv

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// idle holds this process's control planes that no test is using. They die with the process.
var idle struct {
	sync.Mutex
	planes []*plane
}

// borrow takes an idle control plane, or starts one.
func borrow(ctx context.Context) (*plane, error) {
	idle.Lock()
	if n := len(idle.planes); n > 0 {
		defer idle.Unlock()
		p := idle.planes[n-1]
		idle.planes = idle.planes[:n-1]
		return p, nil
	}
	idle.Unlock()
	return newPlane(ctx)
}

// giveBack empties the control plane for the next test. If that fails, it stops it and says why.
func (p *plane) giveBack() error {
	if err := p.empty(context.Background()); err != nil {
		return fmt.Errorf("not reusing this control plane: %w", errors.Join(err, p.Close()))
	}
	idle.Lock()
	defer idle.Unlock()
	idle.planes = append(idle.planes, p)
	return nil
}
