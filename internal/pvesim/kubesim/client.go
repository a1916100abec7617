package kubesim

import (
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	storagev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"
)

// Client reaches the API groups that the simulator and the tests use. client-go's Clientset would link
// the clients of all the others into every test binary.
type Client struct {
	config *rest.Config
	core   *corev1.CoreV1Client
}

func NewClient(config *rest.Config) (*Client, error) {
	core, err := corev1.NewForConfig(config)
	return &Client{config: config, core: core}, err
}

func (c *Client) CoreV1() corev1.CoreV1Interface { return c.core }

// These cannot die, since NewClient has accepted the same configuration. They share its connections.

func (c *Client) AppsV1() appsv1.AppsV1Interface { return appsv1.NewForConfigOrDie(c.config) }

func (c *Client) CoordinationV1() coordinationv1.CoordinationV1Interface {
	return coordinationv1.NewForConfigOrDie(c.config)
}

func (c *Client) PolicyV1() policyv1.PolicyV1Interface { return policyv1.NewForConfigOrDie(c.config) }

func (c *Client) StorageV1() storagev1.StorageV1Interface {
	return storagev1.NewForConfigOrDie(c.config)
}
