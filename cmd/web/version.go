package main

import (
	"fmt"
	"runtime/debug"
)

// version is set by the linker in a release.
var version string

func programVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

type versionCommand struct{}

func (*versionCommand) Run(in *invocation) error {
	_, err := fmt.Fprintln(in.stdout, "countersign", programVersion())
	return err
}
