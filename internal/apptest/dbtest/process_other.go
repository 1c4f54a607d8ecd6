//go:build !linux

package dbtest

import "os/exec"

// unprivileged has nothing to do where tests do not run as root.
func unprivileged(*exec.Cmd, string) error { return nil }
