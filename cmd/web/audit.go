package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"time"

	"golang.org/x/term"

	"countersign/internal/account"
	"countersign/internal/audit"
	"countersign/internal/policy"
	"countersign/internal/server"
	"countersign/internal/store"
)

type auditCommands struct {
	Export exportCommand `cmd:"" help:"Write the decision log to standard output."`
	Verify verifyCommand `cmd:"" help:"Verify the database's log, or a pack."`
	Audit  sealCommands  `cmd:"" help:"Print what an auditor keeps to verify the log later, or replace the key."`
	Erase  eraseCommand  `cmd:"" help:"Erase conversations and the content of finished calls: one person's, or all from before a date."`
}

type exportCommand struct {
	Format   string `required:"" help:"csv, xlsx, jsonl, access or pack."`
	From     string `help:"The first day (UTC) such as 2026-01-01, or an RFC 3339 time." placeholder:"DATE"`
	To       string `help:"The last day or time." placeholder:"DATE"`
	Agent    string `help:"Only this agent's calls." placeholder:"NAME"`
	Tool     string `help:"Only this tool's calls." placeholder:"NAME"`
	Decision string `help:"Only calls with this decision, such as edited."`
	Reviewer string `help:"Only calls that this person reviewed. Except in a pack, also those reviewed for them or under their standing approval." placeholder:"EMAIL"`
	Team     string `help:"Only this team's calls." placeholder:"NAME"`
}

func (c *exportCommand) Run(ctx context.Context, in *invocation) error {
	format, formatErr := audit.ParseFormat(c.Format)
	filter, filterErr := audit.ParseFilter(url.Values{
		"from": {c.From}, "to": {c.To}, "agent": {c.Agent}, "tool": {c.Tool}, "decision": {c.Decision}, "reviewer": {c.Reviewer}, "team": {c.Team},
	})
	if err := errors.Join(formatErr, filterErr, format.Takes(filter)); err != nil {
		return usageError{err}
	}
	if format.Binary() && isTerminal(in.stdout) {
		return usageError{fmt.Errorf("%s is not text; send it to a file with > %s", format, format.FileName(filter))}
	}
	return in.withCore(ctx, func(core *server.Core) error {
		if format == audit.Pack {
			if err := core.Audit.UseKey(ctx, in.Data, os.Getenv(audit.KeyVariable)); err != nil {
				return err
			}
		}
		var progress audit.Progress
		if !isTerminal(in.stdout) { // the rows themselves show it
			var done func()
			progress, done = in.progress("Exported")
			defer done()
		}
		return core.Audit.ExportWithProgress(ctx, account.CommandLine(), format, filter, in.stdout, progress)
	})
}

// withLog runs a command that needs the log, but no configuration.
func (in *invocation) withLog(ctx context.Context, command func(*audit.Log) error) error {
	return in.withDB(ctx, func(db *store.DB) error { return command(audit.New(policy.None(), db, in.log)) })
}

// withSigningLog is withLog with the audit key.
func (in *invocation) withSigningLog(ctx context.Context, command func(*audit.Log) error) error {
	return in.withLog(ctx, func(log *audit.Log) error {
		if err := log.UseKey(ctx, in.Data, os.Getenv(audit.KeyVariable)); err != nil {
			return err
		}
		return command(log)
	})
}

// progress counts records on standard error if that is a terminal. done clears the line.
func (in *invocation) progress(verb string) (progress audit.Progress, done func()) {
	if !isTerminal(in.stderr) {
		return nil, func() {}
	}
	shown := time.Now()
	return func(records int64) {
		if time.Since(shown) > 200*time.Millisecond {
			shown = time.Now()
			fmt.Fprintf(in.stderr, "\r%s %d records…", verb, records)
		}
	}, func() { fmt.Fprint(in.stderr, "\r\x1b[K") }
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
