//go:build !unix

package tools

import "os/exec"

func isolate(*exec.Cmd) {}

func (p *process) kill() {
	if p.cmd.Process != nil {
		_ = p.cmd.Process.Kill() // it has usually exited
	}
}
