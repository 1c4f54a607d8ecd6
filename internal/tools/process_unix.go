//go:build unix

package tools

import (
	"os/exec"
	"syscall"
)

// isolate gives the server a process group of its own, so that Ctrl-C does not
// end it in the middle of a call, and kill reaches what a launcher has started.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func (p *process) kill() {
	if p.cmd.Process != nil {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // usually none is left
	}
}
