//go:build !windows

package explore

import (
	"os"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// endGroup asks all processes in a leader's group to end, or kills them.
func endGroup(leader *os.Process, kill bool) error {
	if kill {
		return syscall.Kill(-leader.Pid, syscall.SIGKILL)
	}
	return syscall.Kill(-leader.Pid, syscall.SIGTERM)
}
