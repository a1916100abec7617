package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"terraform-provider-pve/internal/pvesim/envfile"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

// simulator is a running pvesim.
type simulator struct {
	process                     *daemon.Process
	endpoint, token, requestLog string
	client                      *http.Client
}

func (b bench) startSimulator(ctx context.Context, group *daemon.Group, hosts int, taskTime time.Duration) (s simulator, err error) {
	envFile := filepath.Join(group.Dir, "pvesim.env")
	s.requestLog = filepath.Join(group.Dir, "requests.jsonl")
	s.process, err = group.StartPath(b.simulator, "-env-file", envFile, "-request-log", s.requestLog,
		"-hosts", fmt.Sprint(hosts), "-latency", b.latency.String(), "-task-time", taskTime.String())
	if err != nil {
		return s, err
	}
	var env map[string]string
	err = s.await(ctx, func(context.Context) (err error) {
		env, err = envfile.Read(envFile)
		return err
	})
	if err != nil {
		return s, err
	}
	ca, err := os.ReadFile(env["PVE_CA_CERTIFICATE"])
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	s.endpoint, s.token = env["PVE_ENDPOINT"], env["PVE_API_TOKEN"]
	s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	return s, err
}

func (s simulator) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return s.process.Await(ctx, ready)
}

// requests counts those answered so far.
func (s simulator) requests() (int, error) {
	text, err := os.ReadFile(s.requestLog)
	return bytes.Count(text, []byte("\n")), err
}

// guest is an entry of a listing.
type guest struct {
	Name, Status    string
	MaxMem, MaxDisk int64
}

func (s simulator) guests(ctx context.Context, path string) ([]guest, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.endpoint+"/api2/json"+path, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "PVEAPIToken="+s.token)
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, resp.Status)
	}
	var reply struct{ Data []guest }
	err = json.NewDecoder(resp.Body).Decode(&reply)
	return reply.Data, err
}
