package rollout

import (
	"context"
	"errors"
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
)

// WaitReady waits until the API server answers and the named Nodes can run pods. If that needs
// something that is not installed yet, which may be waiting for the kubeconfig, it only warns, once
// they are Ready.
func WaitReady(ctx context.Context, client *kube.Client, names []string) error {
	return (&readyWait{client: client, names: names, needsReady: true}).run(ctx)
}

// WaitListed is WaitReady for a cluster whose CNI may come later: until then the Nodes need only exist.
func WaitListed(ctx context.Context, client *kube.Client, names []string) error {
	return (&readyWait{client: client, names: names}).run(ctx)
}

// unseenAgentWait is the time given to an agent without pods of its own, such as a CCM built into the distribution.
// It decides only whether there is a warning.
const unseenAgentWait = 5 * time.Second

type readyWait struct {
	client     *kube.Client
	names      []string
	needsReady bool

	// last is nil until the API server has answered.
	last *startupView
	// leftSince is when the Nodes were first found to wait for nothing that is installed.
	leftSince time.Time
}

// startupView is how far the awaited Nodes have come.
type startupView struct {
	unregistered []string
	held         map[string][]obstacle
	// proven tells that some other Node can run pods, so that all they need has been installed.
	proven bool
}

func viewStartup(nodes []corev1.Node, names []string) *startupView {
	v := &startupView{unregistered: slices.Clone(names), held: map[string][]obstacle{}}
	for i := range nodes {
		name, obstacles := nodes[i].Name, obstaclesOf(&nodes[i])
		v.unregistered = slices.DeleteFunc(v.unregistered, func(other string) bool { return other == name })
		if !slices.Contains(names, name) {
			v.proven = v.proven || len(obstacles) == 0
		} else if len(obstacles) > 0 {
			v.held[name] = obstacles
		}
	}
	return v
}

func (v *startupView) any(test func(obstacle) bool) bool {
	return slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(v.held))...), test)
}

// leftToUser tells that waiting could be for ever, since an agent is still to be installed. The
// others may need that one: some CNIs do not start on a Node that no CCM has initialised.
func (v *startupView) leftToUser(workloads []workload, needsReady bool) bool {
	if v.proven || len(v.unregistered) > 0 || needsReady && v.any(func(o obstacle) bool { return o.taint == "" }) {
		return false
	}
	return v.any(func(o obstacle) bool { return o.by != nodeController && !slices.ContainsFunc(workloads, o.by.runsAs) })
}

func (w *readyWait) run(ctx context.Context) error {
	err := wait.Until(ctx, w.look)
	switch {
	case err == nil && len(w.last.held) > 0:
		problem.Warn(ctx, problem.New("The nodes cannot run pods yet",
			"%s\n\n%s Install what is missing, for which the kubeconfig is ready. Until then only pods that tolerate this can start, and cluster DNS does not.",
			w.last.describe(), agentStates(ctx, w.client, w.last.held)))
		return nil
	case !errors.Is(err, context.DeadlineExceeded):
		return err
	case w.last == nil:
		return problem.At("node_names", "The cluster did not become Ready",
			"When the wait ended (%w), the API server at %s did not answer. Mend that and apply again.", err, w.client.Server())
	case len(w.last.unregistered) == 0 && !w.last.any(func(o obstacle) bool { return o.taint == "" }):
		return problem.New("The nodes cannot run pods", "When the wait ended (%w):\n%s\n\n%s Mend that and apply again: no node has to be replaced. "+
			"A resource that uses the kubeconfig, such as a Helm release, is applied only after this wait.",
			err, w.last.describe(), agentStates(ctx, w.client, w.last.held))
	}
	return problem.At("node_names", "The cluster did not become Ready",
		"When the wait ended (%w):\n%s\n\n%s", err, w.last.describe(), strings.TrimSpace(agentStates(ctx, w.client, w.last.held)+
			` A Node is not Ready until a CNI runs; if that comes later, tell the module so ("Bringing your own CNI" in the add-ons guide), `+
			`or on pve_k8s_cluster set wait_for = "registered". Mend that and apply again.`))
}

func (w *readyWait) look(ctx context.Context) (bool, error) {
	list, err := w.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	// An API server that is just starting refuses even its administrator until its roles exist.
	if kube.IsUnavailable(err) || apierrors.IsForbidden(err) || ctx.Err() != nil {
		return false, nil
	} else if err != nil {
		return false, w.client.Explain("list the Nodes", err)
	}
	v := viewStartup(list.Items, w.names)
	if w.last = v; len(v.held) == 0 || !v.leftToUser(nil, w.needsReady) {
		return len(v.held)+len(v.unregistered) == 0, nil
	}
	workloads, err := listWorkloads(ctx, w.client)
	if err != nil && !apierrors.IsForbidden(err) || !v.leftToUser(workloads, w.needsReady) {
		return false, nil
	}
	if w.leftSince.IsZero() {
		w.leftSince = time.Now()
	}
	// Without a CNI there is a warning in any case.
	return v.any(func(o obstacle) bool { return o.taint == "" }) || time.Since(w.leftSince) >= unseenAgentWait, nil
}

// describe has one line for each way in which Nodes are held up.
func (v *startupView) describe() string {
	nodesOf := map[string][]string{}
	if len(v.unregistered) > 0 {
		nodesOf["had not registered"] = slices.Clone(v.unregistered)
	}
	for name, obstacles := range v.held {
		for _, o := range obstacles {
			state := "was not Ready"
			if o.taint != "" {
				state = "had " + o.describe()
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
