package dbtest

import (
	"os"
	"os/exec"
	"syscall"
)

const nobody = 65534

// unprivileged gives cmd and its directory to nobody when we are root, as whom
// PostgreSQL will not run. The process also ends with ours, should a test panic.
func unprivileged(cmd *exec.Cmd, dir string) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(dir, nobody, nobody)
}
