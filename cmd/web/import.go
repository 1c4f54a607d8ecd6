package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"countersign/internal/approval"
	"countersign/internal/openapi"
)

type importCommands struct {
	OpenAPI importOpenAPICommand `cmd:"" name:"openapi" help:"Print a tools: section for an OpenAPI 3 document."`
}

type importOpenAPICommand struct {
	File      string   `arg:"" help:"The document, in JSON or YAML."`
	Operation []string `placeholder:"ID" help:"Import only this operationId or tool name. Repeat it for more."`
}

func (c *importOpenAPICommand) Run(in *invocation) error {
	file, err := os.Open(c.File)
	if err != nil {
		return fmt.Errorf("FILE must be a document on this machine: %w", err)
	}
	result, err := openapi.Import(file, c.Operation)
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	for _, note := range result.Notes {
		fmt.Fprintf(in.stderr, "note: %s: %s\n", note.Tool, note.Text)
	}
	for _, skipped := range result.Skipped {
		fmt.Fprintf(in.stderr, "skipped %s: %s\n", skipped.Tool, skipped.Text)
	}
	if result.Imported == 0 {
		return errors.New("no operation could be imported")
	}
	if _, err := io.WriteString(in.stdout, result.YAML); err != nil {
		return err
	}
	if result.NoServer > 0 {
		fmt.Fprintf(in.stderr, "note: the document names no host for %s; replace %s with yours\n", approval.Count(result.NoServer, "tool"), openapi.StandInServer)
	}
	fmt.Fprintf(in.stderr, "Imported %d of %s.\n", result.Imported, approval.Count(result.Imported+len(result.Skipped), "operation"))
	if len(c.Operation) > 0 && len(result.Skipped) > 0 {
		return fmt.Errorf("%s that you asked for could not be imported", approval.Count(len(result.Skipped), "operation"))
	}
	return nil
}
