package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// A download puts a program somewhere below dir, and returns its path.
type download func(dir, name string) (string, error)

func run(env []string, name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	log.Print(cmd)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), env...), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

func fromConda(spec string) download {
	return func(dir, name string) (string, error) {
		pkg, _, _ := strings.Cut(spec, "=")
		prefix := filepath.Join(dir, "conda", strings.ReplaceAll(spec, "=", "-"))
		path := filepath.Join(prefix, "bin", name)
		if _, err := os.Stat(path); err == nil { // It came with another program of its package.
			return path, nil
		}
		for _, installer := range []string{"micromamba", "mamba", "conda"} {
			if _, err := exec.LookPath(installer); err != nil {
				continue
			}
			if err := os.RemoveAll(prefix); err != nil {
				return "", err
			}
			_, err := run(nil, installer, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", spec)
			return path, err
		}
		return "", fmt.Errorf("conda-forge has %s, but neither micromamba nor conda is installed", pkg)
	}
}

func fromTofuDL(dir, name string) (string, error) {
	path := filepath.Join(dir, name)
	_, err := run(nil, "go", "run", "github.com/opentofu/tofudl/cmd/tofudl@v0.0.1", "--version", tofuVersion, "--output", path)
	return path, err
}

func fromHashiCorp(dir, name string) (string, error) {
	_, err := run(nil, "go", "run", "github.com/hashicorp/hc-install/cmd/hc-install@v0.9.4", "install", "-version", terraformVersion, "-path", dir, name)
	return filepath.Join(dir, name), err
}

func fromEnvtest(dir, name string) (string, error) {
	assets, err := run(nil, "go", "run", "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3",
		"use", envtestVersion, "--bin-dir", filepath.Join(dir, "envtest"), "--print", "path")
	if err != nil {
		return "", err
	}
	// It leaves the folder read-only, which would stop `rm -r .tools`.
	return filepath.Join(assets, name), os.Chmod(assets, 0o755)
}

func fromSource(pkg string) download {
	return func(dir, name string) (string, error) {
		_, err := run([]string{"GOBIN=" + dir}, "go", "install", pkg)
		return filepath.Join(dir, name), err
	}
}

func fromKubernetesRelease(dir, name string) (string, error) {
	if runtime.GOOS != "linux" {
		return "", fmt.Errorf("Kubernetes publishes %s only for Linux; in its source tree, run `make WHAT=cmd/%[1]s`", name)
	}
	path := filepath.Join(dir, name)
	return path, fetchChecked(fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/linux/%s/%s", kubernetesVersion, runtime.GOARCH, name), path)
}

func fromNowhere(_, name string) (string, error) {
	return "", fmt.Errorf("install %s with the system's package manager", name)
}

// fetchChecked saves a program if it matches the checksum that is published beside it.
func fetchChecked(url, path string) error {
	log.Print("Downloading ", url)
	want, err := get(url + ".sha256")
	if err != nil {
		return err
	}
	content, err := get(url)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(string(want), fmt.Sprintf("%x", sha256.Sum256(content))) {
		return errors.New(url + " does not match its checksum")
	}
	return os.WriteFile(path, content, 0o755)
}

func get(url string) ([]byte, error) {
	resp, err := (&http.Client{Timeout: 15 * time.Minute}).Get(url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
