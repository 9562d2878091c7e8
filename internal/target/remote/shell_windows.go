package remote

import (
	"context"
	"os/exec"
	"syscall"
)

// shellCommand has a process group of its own, so that Ctrl-C in the console spares a broker that it starts.
// The command line is given whole because cmd does not read quotes as other programs do.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	shell := exec.CommandContext(ctx, "cmd")
	shell.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /S /C "` + command + `"`, CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	return shell
}
