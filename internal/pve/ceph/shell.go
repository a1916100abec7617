package ceph

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-pve/internal/client/ssh"
)

const (
	connectSeconds = "20"
	// rbd waits for ever on a pool whose placement groups are not active.
	commandTimeout = 3 * time.Minute

	statusNotFound  = 2
	statusNoProgram = 127
)

var errNoAnswer = errors.New("there was no answer from Ceph in 3 minutes; see in `ceph status` whether the pool's placement groups " +
	"are active, which takes OSDs on at least min_size hosts")

// shell runs Ceph's commands on one host.
type shell struct {
	ssh     *ssh.Client
	sshHost string
}

func (s shell) run(ctx context.Context, program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, errNoAnswer)
	defer cancel()
	return s.ssh.Run(ctx, s.sshHost, program, args...)
}

func (s shell) ceph(ctx context.Context, args ...string) ([]byte, error) {
	return s.run(ctx, "ceph", slices.Concat(args, []string{"--connect-timeout", connectSeconds})...)
}

func (s shell) cephJSON(ctx context.Context, out any, args ...string) error {
	output, err := s.ceph(ctx, slices.Concat(args, []string{"--format", "json"})...)
	if err != nil {
		return err
	}
	return decode(output, out, "ceph "+args[0]+" "+args[1])
}

func (s shell) rbdJSON(ctx context.Context, out any, args ...string) error {
	output, err := s.run(ctx, "rbd", slices.Concat(args, []string{"--format", "json"})...)
	if err != nil {
		return err
	}
	return decode(output, out, "rbd "+args[0])
}

// decode skips the lines that a login script printed. Its error quotes nothing, as the output may hold a key.
func decode(output []byte, out any, command string) error {
	for rest := output; len(rest) > 0; _, rest, _ = bytes.Cut(rest, []byte("\n")) {
		if (rest[0] == '{' || rest[0] == '[') && json.Unmarshal(rest, out) == nil {
			return nil
		}
	}
	return fmt.Errorf("`%s` did not print the JSON that was expected; check that the SSH user's login scripts end their output with a newline", command)
}

func exited(err error, status int) bool {
	exit, ok := errors.AsType[*ssh.ExitError](err)
	return ok && exit.Status == status
}
