package remote

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// shellCommand has a process group of its own, so that Ctrl-C in the console spares a broker that it starts.
// The command line is given whole because cmd does not read quotes as other programs do.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	shell := exec.CommandContext(ctx, "cmd")
	shell.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /S /C "` + command + `"`, CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	return shell
}

// group is a shell command and what it starts.
type group struct{ shell *exec.Cmd }

func startGroup(command string, environment []string, output *os.File) (*group, error) {
	shell := shellCommand(context.Background(), command)
	shell.Env, shell.Stdout, shell.Stderr = environment, output, output
	return &group{shell}, shell.Start()
}

// ask kills the group, since a console program cannot be asked to stop.
func (g *group) ask([]*os.Process) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(g.shell.Process.Pid)).Run()
}

func (g *group) kill() { _ = g.shell.Process.Kill() }

func (g *group) lives(string, []*os.Process) bool { return false }

func marked(string) []*os.Process { return nil }
