// Package readiness waits until Nodes can run pods, and explains why they cannot. A Node can once it is
// Ready and has no start-up taint. Each such taint is lifted by an agent, such as the CNI or the CCM.
//
//   - agents.go: which taints are start-up taints, which agent lifts each, and what is wrong with that agent's pods.
//   - wait.go: the wait for a new cluster's Nodes, and the wait for one machine's Node to exist.
package readiness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/kubenode"
)

// WaitReady waits until the API server answers and the named Nodes can run pods. If that needs
// something that is not installed yet, which may be waiting for the kubeconfig, it only warns, once
// they are Ready.
func WaitReady(ctx context.Context, client *kube.Client, names []string) error {
	return (&readyWait{client: client, names: names, needsReady: true}).run(ctx)
}

// WaitRegistered is WaitReady for a cluster whose CNI may come later: until then the Nodes need only exist.
func WaitRegistered(ctx context.Context, client *kube.Client, names []string) error {
	return (&readyWait{client: client, names: names}).run(ctx)
}

// builtInAgentWait is the time given to an agent without pods of its own, such as a CCM built into the distribution.
// It decides only whether there is a warning.
const builtInAgentWait = 5 * time.Second

type readyWait struct {
	client     *kube.Client
	names      []string
	needsReady bool

	// last is nil until the API server has answered.
	last *startupState
	// agentMissingSince is when the Nodes were first found to wait for an agent that is not installed.
	agentMissingSince time.Time
}

// startupState is how far the awaited Nodes have come.
type startupState struct {
	unregistered []string
	blocked      map[string][]blocker
	// otherNodeRunsPods shows that all they need has been installed.
	otherNodeRunsPods bool
}

func startupStateOf(nodes []corev1.Node, names []string) *startupState {
	s := &startupState{unregistered: slices.Clone(names), blocked: map[string][]blocker{}}
	for i := range nodes {
		name, blockers := nodes[i].Name, blockersOf(&nodes[i])
		s.unregistered = slices.DeleteFunc(s.unregistered, func(other string) bool { return other == name })
		if !slices.Contains(names, name) {
			s.otherNodeRunsPods = s.otherNodeRunsPods || len(blockers) == 0
		} else if len(blockers) > 0 {
			s.blocked[name] = blockers
		}
	}
	return s
}

func (s *startupState) any(test func(blocker) bool) bool {
	return slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(s.blocked))...), test)
}

func (s *startupState) anyNotReady() bool {
	return s.any(func(b blocker) bool { return b.taint == "" })
}

// needsMissingAgent reports whether waiting could be for ever, since an agent is still to be installed. The
// others may need that one: some CNIs do not start on a Node that no CCM has initialised.
func (s *startupState) needsMissingAgent(workloads []workload, needsReady bool) bool {
	if s.otherNodeRunsPods || len(s.unregistered) > 0 || needsReady && s.anyNotReady() {
		return false
	}
	return s.any(func(b blocker) bool {
		return b.agent != nodeController && !slices.ContainsFunc(workloads, b.agent.matches)
	})
}

func (w *readyWait) run(ctx context.Context) error {
	err := wait.Until(ctx, w.poll)
	switch {
	case err == nil && len(w.last.blocked) > 0:
		problem.Warn(ctx, problem.New("The nodes cannot run pods yet",
			"%s\n\n%s Install what is missing, for which the kubeconfig is ready. Until then only pods that tolerate this can start, and cluster DNS does not.",
			w.last.describe(), describeAgents(ctx, w.client, w.last.blocked)))
		return nil
	case !errors.Is(err, context.DeadlineExceeded):
		return err
	case w.last == nil:
		return problem.At("node_names", "The cluster did not become Ready",
			"When the wait ended (%w), the API server at %s did not answer. Mend that and apply again.", err, w.client.Server())
	case len(w.last.unregistered) == 0 && !w.last.anyNotReady():
		return problem.New("The nodes cannot run pods", "When the wait ended (%w):\n%s\n\n%s Mend that and apply again: no node has to be replaced. "+
			"A resource that uses the kubeconfig, such as a Helm release, is applied only after this wait.",
			err, w.last.describe(), describeAgents(ctx, w.client, w.last.blocked))
	}
	return problem.At("node_names", "The cluster did not become Ready",
		"When the wait ended (%w):\n%s\n\n%s", err, w.last.describe(), strings.TrimSpace(describeAgents(ctx, w.client, w.last.blocked)+
			` A Node is not Ready until a CNI runs; if that comes later, tell the module so ("Bringing your own CNI" in the add-ons guide), `+
			`or on pve_k8s_cluster set wait_for = "registered". Mend that and apply again.`))
}

func (w *readyWait) poll(ctx context.Context) (bool, error) {
	list, err := w.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	// An API server that is just starting refuses even its administrator until its roles exist.
	if kube.IsUnavailable(err) || apierrors.IsForbidden(err) || ctx.Err() != nil {
		return false, nil
	} else if err != nil {
		return false, w.client.Explain("list the Nodes", err)
	}
	s := startupStateOf(list.Items, w.names)
	if w.last = s; len(s.blocked) == 0 || !s.needsMissingAgent(nil, w.needsReady) {
		return len(s.blocked)+len(s.unregistered) == 0, nil
	}
	workloads, err := listWorkloads(ctx, w.client)
	if err != nil && !apierrors.IsForbidden(err) || !s.needsMissingAgent(workloads, w.needsReady) {
		return false, nil
	}
	if w.agentMissingSince.IsZero() {
		w.agentMissingSince = time.Now()
	}
	// Without a CNI there is a warning in any case.
	return s.anyNotReady() || time.Since(w.agentMissingSince) >= builtInAgentWait, nil
}

// describe has one line for each way in which Nodes are held up.
func (s *startupState) describe() string {
	nodesOf := map[string][]string{}
	if len(s.unregistered) > 0 {
		nodesOf["had not registered"] = slices.Clone(s.unregistered)
	}
	for name, blockers := range s.blocked {
		for _, b := range blockers {
			state := "was not Ready"
			if b.taint != "" {
				state = "had " + b.describe()
			}
			nodesOf[state] = append(nodesOf[state], name)
		}
	}
	var lines []string
	for state, names := range nodesOf {
		if len(names) > 1 {
			state = strings.Replace(state, "was not", "were not", 1)
		}
		lines = append(lines, "  - "+problem.Choices(names)+" "+state)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// WaitOwnNode waits until the machine has registered its Node, or ctx ends. It does not wait for
// Ready, which may need a CNI that is installed later.
func WaitOwnNode(ctx context.Context, client *kube.Client, node kubenode.Identity) error {
	(&kubenode.Handle{Identity: node}).Log(ctx, "Waiting for the Node to register")
	lastSeen := "the API server at " + client.Server() + " did not answer"
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		found, err := client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		switch {
		case err == nil && node.Is(found) && found.DeletionTimestamp == nil:
			return true, nil
		case ctx.Err() != nil:
		// Some distributions put finalizers on every Node, and a rebuilt machine keeps its UUID.
		case err == nil && found.DeletionTimestamp != nil:
			lastSeen = fmt.Sprintf("the earlier Node of that name was still held by the finalizers %v", found.Finalizers)
		case err == nil:
			lastSeen = fmt.Sprintf("the Node of that name was another machine's, with system UUID %q", found.Status.NodeInfo.SystemUUID)
		case apierrors.IsNotFound(err):
			lastSeen = "the cluster had no Node of that name"
		// An API server that is just starting refuses even its administrator until its roles exist.
		case kube.IsUnavailable(err), apierrors.IsForbidden(err):
			lastSeen = fmt.Sprintf("the API server at %s was not usable (%v)", client.Server(), err)
		default:
			return false, client.Explain("read Node "+node.Name, err)
		}
		return false, nil
	})
	if ctx.Err() == nil || !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return problem.New("Node "+node.Name+" did not register",
		"When the wait ended (%w), %s. Check cloud-init and the kubelet on the VM's console. "+
			"If the kubelet registers under another name, set node_name; if it needs longer, raise timeouts.create.", err, lastSeen)
}
