package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"text/tabwriter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-pve/internal/pvesim/kubesim"
)

type row struct {
	Host, Role string
	VMID       json.Number `json:"vm_id"`
	Address    string      `json:"ipv4_address"`
	status     string
}

// showTable joins the example's output with the API server's Nodes, so that a Node without a VM
// would show, as would a VM without a Node.
func (s *sandbox) showTable(ctx context.Context) error {
	rows, err := s.vms(ctx)
	if err != nil {
		return err
	}
	if err := s.addNodes(ctx, rows); err != nil {
		return err
	}
	names := slices.SortedFunc(maps.Keys(rows), func(a, b string) int {
		return cmp.Or(cmp.Compare(rows[a].Host, rows[b].Host), cmp.Compare(a, b))
	})
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "HOST\tVM\tNODE\tROLE\tADDRESS\tIN KUBERNETES")
	for _, name := range names {
		r := rows[name]
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", cmp.Or(r.Host, "no VM"), r.VMID, name, r.Role, r.Address, cmp.Or(r.status, "no Node"))
	}
	return table.Flush()
}

func (s *sandbox) vms(ctx context.Context) (map[string]row, error) {
	cmd, err := s.tofuCommand(ctx, "output", "-json", "nodes")
	if err != nil {
		return nil, err
	}
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("tofu output: %w", err)
	}
	rows := map[string]row{}
	return rows, json.Unmarshal(output, &rows)
}

func (s *sandbox) addNodes(ctx context.Context, rows map[string]row) error {
	config, err := clientcmd.BuildConfigFromFlags("", s.env["PVE_KUBECONFIG"])
	if err != nil {
		return err
	}
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	nodes, err := client.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		r := rows[node.Name]
		if r.status = "NotReady"; kubesim.NodeReady(&node) {
			r.status = "Ready"
		}
		rows[node.Name] = r
	}
	return nil
}
