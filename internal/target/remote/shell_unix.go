//go:build !windows

package remote

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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
	// watchdog kills the group if its input ends, so that the group does not outlive a conform that is killed itself.
	watchdog *exec.Cmd
	lifeline io.Closer
}

func startGroup(command string, environment []string, output *os.File) (g *group, err error) {
	g = &group{shell: shellCommand(context.Background(), command)}
	g.shell.Env, g.shell.Stdout, g.shell.Stderr = environment, output, output
	if err := g.shell.Start(); err != nil {
		return nil, err
	}
	g.watchdog = shellCommand(context.Background(), "read -r _; kill -KILL -"+strconv.Itoa(g.shell.Process.Pid))
	if g.lifeline, err = g.watchdog.StdinPipe(); err == nil {
		err = g.watchdog.Start()
	}
	if err != nil {
		g.signal(syscall.SIGKILL)
		return nil, err
	}
	return g, nil
}

func (g *group) signal(signal syscall.Signal) bool {
	return syscall.Kill(-g.shell.Process.Pid, signal) == nil
}

// ask tells the group and the strays to stop, each once.
func (g *group) ask(strays []*os.Process) {
	g.signal(syscall.SIGTERM)
	for _, stray := range strays {
		if id, _ := syscall.Getpgid(stray.Pid); id != g.shell.Process.Pid {
			_ = stray.Signal(syscall.SIGTERM)
		}
	}
}

// kill may be called once.
func (g *group) kill() {
	_ = g.lifeline.Close()
	_ = g.watchdog.Wait()
}

// lives reports whether a process of the group, or a stray, has yet to end. One that nobody reaps has ended, which
// only a system that shows environments can tell.
func (g *group) lives(variable string, strays []*os.Process) bool {
	if _, err := os.Stat("/proc/self/environ"); err != nil {
		return g.signal(0)
	}
	return slices.ContainsFunc(marked(variable), func(p *os.Process) bool {
		id, _ := syscall.Getpgid(p.Pid)
		return id == g.shell.Process.Pid || slices.ContainsFunc(strays, func(stray *os.Process) bool { return stray.Pid == p.Pid })
	})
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
