package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"

	"countersign/internal/account"
	"countersign/internal/audit"
	"countersign/internal/server"
)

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
