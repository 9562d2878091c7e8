//go:build !windows

package remote

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// shellCommand has a process group of its own, so that Ctrl-C in the terminal spares a broker that it starts.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	shell := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return shell
}

// group is a shell command and what it starts.
type group struct {
	shell *exec.Cmd
	// lifeline is a pipe whose closing kills the group, so that it does not outlive a conform that is killed itself.
	lifeline *os.File
}

func startGroup(command string, environment []string, output *os.File) (*group, error) {
	const guarded = `(trap '' TERM; read -r _ <&3; kill -KILL 0) & exec /bin/sh -c "$1" 3<&-`
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()
	shell := shellCommand(context.Background(), guarded)
	shell.Args = append(shell.Args, "sh", command)
	shell.Env, shell.Stdout, shell.Stderr, shell.ExtraFiles = environment, output, output, []*os.File{watched}
	if err := shell.Start(); err != nil {
		_ = lifeline.Close()
		return nil, err
	}
	return &group{shell, lifeline}, nil
}

// ask tells the group and the strays to stop, each once.
func (g *group) ask(strays []*os.Process) {
	_ = syscall.Kill(-g.shell.Process.Pid, syscall.SIGTERM)
	for _, stray := range strays {
		if id, _ := syscall.Getpgid(stray.Pid); id != g.shell.Process.Pid {
			_ = stray.Signal(syscall.SIGTERM)
		}
	}
}

func (g *group) kill() {
	_ = syscall.Kill(-g.shell.Process.Pid, syscall.SIGKILL)
	_ = g.lifeline.Close()
}

// marked finds the processes that have a variable in their environment, on a system that shows it.
func marked(variable string) (found []*os.Process) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if environment, _ := os.ReadFile(path); bytes.Contains(environment, []byte(variable)) {
			id, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			if process, err := os.FindProcess(id); err == nil {
				found = append(found, process)
			}
		}
	}
	return found
}
