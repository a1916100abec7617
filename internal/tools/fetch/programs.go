package main

import (
	"os/exec"
	"regexp"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

const (
	tofuVersion       = "1.11.5"
	terraformVersion  = "1.15.5"
	kubernetesVersion = "1.34.3"
	envtestVersion    = "1.34.x"
	linterVersion     = "2.12.2"
	goreleaserVersion = "2.11.2"
	actionlintVersion = "1.7.12"
)

type program struct {
	name string
	// oldest is the first version that will do, as versionFlag prints it. Empty means any.
	oldest, versionFlag string
	conda               string
	maker               download
	// Tests say so, and pass, when an optional program is missing.
	optional bool
}

// Write-only attributes need 1.11 of either CLI.
var programs = map[string]program{
	"tofu":      {oldest: "1.11", versionFlag: "-version", conda: "opentofu=" + tofuVersion, maker: fromTofuDL},
	"terraform": {oldest: "1.11", versionFlag: "-version", conda: "terraform=" + terraformVersion, maker: fromHashiCorp},
	"etcd":      {oldest: "3.4.16", versionFlag: "--version", conda: "etcd", maker: fromEnvtest},
	"kube-apiserver": {
		oldest: "1.31", versionFlag: "--version", conda: "kubernetes-server=" + kubernetesVersion, maker: fromEnvtest,
	},
	// Resource identities, in tests and in the docs, need 1.12. It lies aside, so that the other tests keep PATH's.
	"newest/terraform": {oldest: "1.12", versionFlag: "-version", conda: "terraform=" + terraformVersion, maker: fromHashiCorp},
	"kube-controller-manager": {
		oldest: "1.31", versionFlag: "--version", conda: "kubernetes-server=" + kubernetesVersion, maker: fromKubernetesRelease,
	},
	"kubeadm":    {conda: "kubernetes-node=" + kubernetesVersion, maker: fromKubernetesRelease},
	"kubectl":    {conda: "kubernetes-client=" + kubernetesVersion, maker: fromKubernetesRelease},
	"talosctl":   {conda: "talosctl", maker: fromNowhere, optional: true},
	"shellcheck": {conda: "shellcheck", maker: fromNowhere, optional: true},
	"actionlint": {
		oldest: "1.7.8", versionFlag: "-version", conda: "actionlint=" + actionlintVersion,
		maker: fromSource("github.com/rhysd/actionlint/cmd/actionlint@v" + actionlintVersion),
	},
	// conda-forge's builds of these two report no version, so any will do; one that is too old refuses our settings.
	"golangci-lint": {
		conda: "golangci-lint=" + linterVersion, maker: fromSource("github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v" + linterVersion),
	},
	"goreleaser": {conda: "goreleaser=" + goreleaserVersion, maker: fromSource("github.com/goreleaser/goreleaser/v2@v" + goreleaserVersion)},
	"sshd":       {conda: "openssh", maker: fromNowhere, optional: true},
	"ssh-agent":  {conda: "openssh", maker: fromNowhere, optional: true},
	// conda-forge's etcd is 3.4, which restores snapshots with etcdctl. From 3.6 only etcdutl does.
	"etcdctl": {conda: "etcd", maker: fromNowhere, optional: true},
}

func (p program) usable() bool {
	path, err := daemon.Find(p.name)
	if p.oldest == "" {
		_, systemErr := daemon.Find("/usr/sbin/" + p.name)
		return err == nil || systemErr == nil
	}
	if err != nil {
		return false
	}
	cmd := exec.Command(path, p.versionFlag)
	cmd.Env = append(cmd.Environ(), "CHECKPOINT_DISABLE=1")
	output, err := cmd.Output()
	return err == nil && atLeast(string(output), p.oldest)
}

var versionPattern = regexp.MustCompile(`(\d+)\.(\d+)(?:\.(\d+))?`)

// atLeast compares the first version number in each text.
func atLeast(text, oldest string) bool {
	return slices.Compare(version(text), version(oldest)) >= 0
}

func version(text string) []int {
	var numbers []int
	if match := versionPattern.FindStringSubmatch(text); match != nil {
		for _, digits := range match[1:] {
			n, _ := strconv.Atoi(digits) // An absent patch number is zero.
			numbers = append(numbers, n)
		}
	}
	return numbers
}
