package firstboot_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/distro/routing"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

const secretMarker = "s3cr3t marker"

func TestAllFaultsAreFoundAtOnceWhateverElseIsUnknown(t *testing.T) {
	t.Parallel()
	broken := spec{
		Distribution: "kubeadm", Role: "control-plane", KubernetesVersion: "1.29.3", Secrets: secretMarker, APIVIP: "x", PodCIDR: "y",
		Labels: map[string]string{"a b": ""}, Taints: []string{"a:NoSchedule", "gpu"}, NTP: []string{"a b"}, ImageRepository: "https://a",
		Configs: kubeadmConfig("kind: JoinConfiguration\nskipPhases: " + secretMarker), UserData: "#cloud-config\na: " + secretMarker + ": c",
	}
	all := []string{"api_vip", "image_repository", "kubeadm_config", "kubernetes_version", `labels["a b"]`, "ntp[0]", "pod_cidr", "secrets", "taints[1]", "user_data"}
	for unknown, test := range map[string]struct {
		unset  func(*spec)
		hidden []string
	}{
		"vendor_data":        {func(*spec) {}, nil},
		"secrets":            {func(s *spec) { s.Secrets = "" }, nil},
		"kubernetes_version": {func(s *spec) { s.KubernetesVersion = "" }, nil},
		"pod_cidr":           {func(s *spec) { s.PodCIDR = "" }, nil},
		"taints[0]":          {func(s *spec) { s.Taints = []string{"", "gpu"} }, nil},
		"role":               {func(s *spec) { s.Role = "" }, []string{"secrets"}},
		"distribution":       {func(s *spec) { s.Distribution = "" }, []string{"api_vip", "image_repository", "kubernetes_version", "pod_cidr", "secrets"}},
	} {
		s := broken
		test.unset(&s)
		err := firstboot.Check(t.Context(), s, problem.Unknown{unknown})
		want := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == unknown || slices.Contains(test.hidden, name) })
		expect.Same(t, "the faults with an unknown "+unknown, slices.Sorted(slices.Values(problem.Blamed(err))), want...)
		wantNone(t, err.Error(), secretMarker, "pve_k8s_bootstrap")
	}
}

func TestAnUnknownInputIsNotTakenForItsDefault(t *testing.T) {
	t.Parallel()
	for unknown, edit := range map[string]func(*spec){
		"service_cidr":     func(s *spec) { s.PodCIDR = firstboot.DefaultServiceCIDR },
		"pod_cidr":         func(s *spec) { s.APIVIP, s.External = "", &routing.Spec{CIDR: "10.244.0.0/24", Gateway: "10.244.0.1"} },
		"external.gateway": func(s *spec) { s.External = &routing.Spec{CIDR: "198.51.100.0/24"} },
		"vendor_data":      func(s *spec) { *s = spec{Distribution: "custom"} },
		"distribution":     func(s *spec) { *s = spec{KubernetesVersion: "1.20", VendorData: ownScript} },
		"schedulable": func(s *spec) {
			*s = specOf("k3s", "control-plane")
			s.Configs = k3sConfig("node-taint: node-role.kubernetes.io/control-plane:NoSchedule")
		},
	} {
		s := controlPlane
		edit(&s)
		if err := firstboot.Check(t.Context(), s, problem.Unknown{unknown}); err != nil {
			t.Errorf("with an unknown %s: %v", unknown, err)
		}
		if firstboot.Check(t.Context(), s, nil) == nil {
			t.Errorf("an unset %s passes too, so the case shows nothing", unknown)
		}
	}
}

func TestWhatOnlyTheRenderingShowsIsRefusedBeforeTheSecretsExist(t *testing.T) {
	t.Parallel()
	for phrase, s := range map[string]spec{
		"too large":      {Distribution: "k3s", Role: "worker", KubernetesVersion: "1.34.3", UserData: "#!/bin/sh\n" + strings.Repeat("true\n", 180_000)},
		"only user data": {Distribution: "custom", UserData: "machine: {type: worker}", VendorData: ownScript},
	} {
		wantAll(t, fmt.Sprint(firstboot.Check(t.Context(), s, problem.Unknown{"secrets"})), phrase)
	}
}

// The guest runs `kubeadm config validate`, so the plan must refuse just what that does.
func TestThePlanAndKubeadmAgreeOnAConfiguration(t *testing.T) {
	t.Parallel()
	const initKind, join, cluster, kubelet, proxy = "InitConfiguration", "JoinConfiguration", "ClusterConfiguration", "KubeletConfiguration", "KubeProxyConfiguration"
	kubeadm := need.Program(t, "kubeadm")
	for _, test := range []struct{ kind, body, phrase string }{
		{cluster, "apiServer: {extraArgs: [{name: v, value: '2'}], certSANs: ['*.Example.com', '2001:db8::1'], extraEnvs: [{name: A, value: b}]}", ""},
		{cluster, "etcd: {local: {imageTag: 3.6.5-0}}\ndns: {disabled: true}\ncaCertificateValidityPeriod: 87600h\nscheduler: null", ""},
		{initKind, "nodeRegistration: {ignorePreflightErrors: [NumCPU], criSocket: /run/a.sock, taints: [{key: a, effect: NoExecute}]}", ""},
		{kubelet, "maxPods: 200\nevictionHard: {memory.available: 5%}\nlogging: {flushFrequency: 5s, verbosity: 2}\nmemoryThrottlingFactor: 0.8", ""},
		{kubelet, "maxPod: 200", "Did you mean maxPods?"},
		{proxy, "mode: ipvs\nipvs: {strictARP: true}", ""},
		{proxy, "ipvs: {strictArp: true}", "Did you mean strictARP?"},
		{cluster, "apiServer: {extraArgs: {oidc-client-secret: " + secretMarker + "}}", "apiServer.extraArgs must be a list, as in [{name"},
		{join, "nodeRegistration: {kubeletExtraArgs: {max-pods: '200'}}", "v1beta3's form"},
		{cluster, "scheduler: {extraArgs: [{bind-address: 0.0.0.0}]}", "Write each flag as"},
		{cluster, "scheduler: {extraArgs: [{value: a}]}", "needs a name"},
		{cluster, "scheduler: {extraArgs: [{name: v, value: 2}]}", "extraArgs[0].value must be a text"},
		{cluster, "apiserver: {certSANs: [a]}", "Did you mean apiServer?"},
		{cluster, "apiServer: {certSans: [a]}", "Did you mean certSANs?"},
		{cluster, "certSANs: [a]", "under a key such as apiServer"},
		{cluster, "maxPods: 200", "in a KubeletConfiguration"},
		{cluster, "apiServer: {timeoutForControlPlane: 4m}", "timeouts.controlPlaneComponentHealthCheck"},
		{cluster, "apiServer: {certSANs: a.example.com}", "must be a list"},
		{cluster, "apiServer: {certSANs: ['https://a.example.com']}", "no scheme"},
		{cluster, "networking: {dnsDomain: Cluster.Local.}", "lower case"},
		{cluster, "proxy: {disabled: 'true'}", "without quotes"},
		{initKind, "timeouts: {discovery: 300}", "duration"},
		{initKind, "timeouts: {discovery: 1d}", "duration"},
		{initKind, "localAPIEndpoint: {bindPort: 70000}", "65535"},
		{initKind, "localAPIEndpoint: {advertiseAddress: a.example.com}", "IP address"},
		{join, "nodeRegistration: {imagePullPolicy: never}", "Never"},
		{join, "nodeRegistration: {taints: ['a:NoSchedule']}", "must be a mapping"},
		{kubelet, "maxPods: '200'", "whole number"},
		{kubelet, "kubeReserved: {cpu: 1}", `kubeReserved["cpu"] must be a text`},
		{proxy, "ipvs: true", "must be a mapping"},
	} {
		s := controlPlane
		s.Configs = kubeadmConfig("kind: " + test.kind + "\n" + test.body + "\n")
		err := firstboot.Check(t.Context(), s, nil)
		if (err == nil) != (test.phrase == "") || !strings.Contains(fmt.Sprint(err), test.phrase) || strings.Contains(fmt.Sprint(err), secretMarker) {
			t.Errorf("%q: got %v, want %q and no secret", test.body, err, test.phrase)
		}
		file := filepath.Join(t.TempDir(), "config.yaml")
		text := strings.NewReplacer("{{node-name}}", "prod-1", "{{node-ip}}", "192.0.2.11").Replace(firstboot.UncheckedKubeadmFile(s, test.kind == join))
		must(t, os.WriteFile(file, []byte(text), 0o600))
		if out, err := exec.CommandContext(t.Context(), kubeadm, "config", "validate", "--config", file).CombinedOutput(); (err == nil) != (test.phrase == "") {
			t.Errorf("%q: kubeadm disagrees: %v\n%s", test.body, err, out)
		}
	}
}

func TestAKeyThatALaterKubernetesMayHaveOnlyWarns(t *testing.T) {
	t.Parallel()
	later := controlPlane
	later.KubernetesVersion, later.Configs = "1.99.0", kubeadmConfig("kind: JoinConfiguration\nnovelty: 1")
	ctx, warnings := problem.Collect(t.Context())
	must(t, firstboot.Check(ctx, later, nil))
	wantAll(t, fmt.Sprint(warnings.List()), `"novelty"`, "Kubernetes up to 1.")

	s := worker // It never sees this document.
	s.Configs = kubeadmConfig("kind: ClusterConfiguration\nnovelty: 1")
	must(t, firstboot.Check(t.Context(), s, nil))
}

func TestEveryDocumentIsCheckedWhateverEndsItsLines(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"\n", "\r\n", "\r"} {
		s := controlPlane
		s.Configs = kubeadmConfig(strings.Join([]string{"kind: JoinConfiguration", "---", "kind: KubeletConfiguration", "maxPod: 200"}, end))
		wantAll(t, fmt.Sprint(firstboot.Check(t.Context(), s, nil)), "Did you mean maxPods?")
	}
}

func TestLabelsAndTaintsThatStopTheKubeletAreRefusedInEveryForm(t *testing.T) {
	t.Parallel()
	const role, registration = "node-role.kubernetes.io/worker", "kind: JoinConfiguration\nnodeRegistration: "
	for config, phrase := range map[string]string{
		"node-label: [a=b, 'c=d,e=', f, node.kubernetes.io/pool=a, 'name={{node-name}}']":   "",
		"node-taint: ['a=b:NoSchedule,a:NoExecute', 'old:NoSchedule-']\nkubelet-arg: [v=2]": "",
		"node-label: ''\nnode-taint: []":                 "",
		"node-label: " + role + "=true":                  role,
		"node-label+: [a=b, " + role + "]":               role,
		"node-label: ['a=b," + role + "=']":              role,
		"node-label: {a: b}":                             "Write key=value",
		"node-label:\n- a: b":                            "Write key=value",
		"node-label: [a=" + secretMarker + "]":           "not valid",
		"kubelet-arg: ['node-labels=a=b," + role + "=']": role,
		"kubelet-arg: --node-labels+=" + role + "=":      role,
		"kubelet-arg+: [register-with-taints=gpu]":       "NoExecute",
		"node-taint: gpu":                                "NoExecute",
		"node-taint+: [gpu=true:noschedule]":             "NoExecute",
		"node-taint: [pool=b:NoSchedule]":                "has already",
		registration + "{kubeletExtraArgs: [{name: node-labels, value: 'a=b,c={{node-name}}'}]}":        "",
		registration + "{kubeletExtraArgs: [{name: node-labels, value: '" + role + "='}]}":              role,
		registration + "{kubeletExtraArgs: [{name: node-labels, value: '" + role + "={{node-name}}'}]}": role,
		registration + "{kubeletExtraArgs: [{name: register-with-taints, value: gpu}]}":                 "NoExecute",
		registration + "{taints: [{key: gpu}]}":                                                         "NoExecute",
		registration + "{ignorePreflightErrors: [all, Mem]}":                                            `beside "all"`,
	} {
		s := specOf("k3s", "worker")
		if s.Configs = k3sConfig(config); strings.HasPrefix(config, "kind") {
			s = worker
			s.Configs = kubeadmConfig(config)
		}
		s.Taints = []string{"pool=a:NoSchedule"}
		err := firstboot.Check(t.Context(), s, nil)
		if (err == nil) != (phrase == "") || !strings.Contains(fmt.Sprint(err), phrase) || strings.Contains(fmt.Sprint(err), secretMarker) {
			t.Errorf("%q: got %v, want %q and no secret", config, err, phrase)
		}
	}
}
