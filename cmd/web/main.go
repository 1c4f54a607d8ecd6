// Command countersign puts a person between an AI agent and its dangerous tools.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// The exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

type commandLine struct {
	Shared shared `embed:""`

	Demo     demoCommand     `cmd:"" help:"Serve a sample shop with sample accounts. Needs no file, key or service."`
	Init     initCommand     `cmd:"" help:"Write a starter configuration."`
	Import   importCommands  `cmd:"" help:"Write tools from the description of an API."`
	Serve    serveCommand    `cmd:"" help:"Serve the pages, the JSON API and the MCP gateway."`
	Check    checkCommand    `cmd:"" help:"Validate the configuration."`
	Explain  explainCommand  `cmd:"" help:"Print the verdict that the rules would give a call."`
	Test     testCommand     `cmd:"" help:"Run a file of cases through the rules of --config, with no database or network."`
	Replay   replayCommand   `cmd:"" help:"Run the recorded calls through the rules of --config, executing nothing."`
	User     userCommands    `cmd:"" help:"Manage users."`
	Token    tokenCommands   `cmd:"" help:"Manage API tokens."`
	Export   exportCommand   `cmd:"" help:"Write the decision log to standard output."`
	Verify   verifyCommand   `cmd:"" help:"Verify the database's log, or a pack."`
	Audit    auditCommands   `cmd:"" help:"Print what an auditor keeps to verify the log later, or replace the key."`
	Erase    eraseCommand    `cmd:"" help:"Erase conversations and the content of finished calls: one person's, or all from before a date."`
	Backup   backupCommand   `cmd:"" help:"Write a consistent copy of a live SQLite database."`
	Restored restoredCommand `cmd:"" help:"Make a restored database safe to serve. Run it once, before serve."`
	Version  versionCommand  `cmd:"" help:"Print the version."`
}

// shared are the flags of every command.
type shared struct {
	Config   string     `env:"COUNTERSIGN_CONFIG" default:"countersign.yaml" help:"Configuration file (default ${default})." placeholder:"FILE"`
	Data     string     `env:"COUNTERSIGN_DATA" default:"data" help:"Directory of the SQLite database and the audit key (default ${default})." placeholder:"DIR"`
	Database string     `env:"COUNTERSIGN_DATABASE" help:"A postgres:// URL to use instead of SQLite." placeholder:"URL"`
	Listen   string     `env:"COUNTERSIGN_LISTEN" default:"127.0.0.1:8080" help:"Address for serve and demo (default ${default})." placeholder:"ADDR"`
	LogLevel slog.Level `env:"COUNTERSIGN_LOG_LEVEL" default:"info" help:"debug, info, warn or error (default ${default})." placeholder:"LEVEL"`
}

// usageError is a command that was called wrongly, rather than one that failed.
type usageError struct{ error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run carries out a command line, and returns the exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	var line commandLine
	helped := false
	parser := kong.Must(&line, kong.Name("countersign"), kong.Description("A person between an AI agent and its dangerous tools."),
		kong.Writers(stdout, stderr), kong.Exit(func(int) { helped = true }), kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	command, err := parser.Parse(args)
	switch {
	case helped:
		return 0
	case err != nil:
		err = usageError{err}
	default:
		log := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: line.Shared.LogLevel}))
		command.BindTo(ctx, (*context.Context)(nil))
		err = command.Run(&invocation{shared: line.Shared, stdin: stdin, stdout: stdout, stderr: stderr, log: log})
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "countersign:", err)
	if errors.As(err, &usageError{}) {
		fmt.Fprintln(stderr, `Run "countersign --help" for the commands and their flags.`)
		return exitUsage
	}
	return exitFailure
}
