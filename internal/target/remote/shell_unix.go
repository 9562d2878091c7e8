//go:build !windows

package remote

import (
	"context"
	"os/exec"
	"syscall"
)

// shellCommand has a process group of its own, so that Ctrl-C in the terminal spares a broker that it starts.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	shell := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return shell
}
