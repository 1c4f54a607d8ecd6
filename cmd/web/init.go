package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"countersign/internal/config"
)

type initCommand struct{}

func (*initCommand) Run(in *invocation) error {
	if err := createFile(in.Config, config.Starter()); err != nil {
		return err
	}
	fmt.Fprintf(in.stdout, "Wrote %s. Name your model and tools in it, then run:\n\n", in.Config)
	fmt.Fprintln(in.stdout, "  countersign check\n  countersign user add you@example.com --role customer --password-stdin\n  countersign serve")
	return nil
}

// createFile writes a new file that only its owner can read.
func createFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and is left as it is", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
