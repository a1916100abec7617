//go:build e2e

package e2e_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// writes is what a client saw that kept creating ConfigMaps.
type writes struct {
	acknowledged []string
	failed       int
	longestGap   time.Duration
}

// whileWriting runs action beside such a client, and then wants every write that the API acknowledged.
func (c *cluster) whileWriting(action func()) writes {
	ctx, stop := context.WithCancel(c.t.Context())
	defer stop()
	result := make(chan writes, 1)
	kube := c.kube
	go func() { result <- keepWriting(ctx, kube) }()
	action()
	stop()
	w := <-result
	c.t.Logf("     %d writes, %d failed attempts, and at most %s between two", len(w.acknowledged), w.failed, w.longestGap.Round(100*time.Millisecond))

	stored := map[string]bool{}
	eventually(c.t, "the ConfigMaps", func() error {
		list, err := c.kube.CoreV1().ConfigMaps(namespace).List(c.t.Context(), metav1.ListOptions{})
		for _, item := range list.Items {
			stored[item.Name] = true
		}
		return err
	})
	if len(w.acknowledged) == 0 {
		c.t.Error("no write succeeded")
	}
	for _, name := range w.acknowledged {
		if !stored[name] {
			c.t.Errorf("the ConfigMap %s is lost", name)
		}
	}
	return w
}

func keepWriting(ctx context.Context, kube *kubernetes.Clientset) (w writes) {
	last := time.Now()
	for ctx.Err() == nil {
		name := fmt.Sprint("write-", time.Now().UnixNano())
		attempt, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		_, err := kube.CoreV1().ConfigMaps(namespace).Create(attempt, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		cancel()
		w.longestGap = max(w.longestGap, time.Since(last))
		if err == nil {
			w.acknowledged, last = append(w.acknowledged, name), time.Now()
		} else {
			w.failed++
		}
		time.Sleep(250 * time.Millisecond)
	}
	return w
}
