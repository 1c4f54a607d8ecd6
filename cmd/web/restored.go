package main

import (
	"context"
	"errors"
	"fmt"

	"countersign/internal/server"
)

type restoredCommand struct{}

func (*restoredCommand) Run(ctx context.Context, in *invocation) error {
	if err := in.requireDatabase(); err != nil {
		return err
	}
	return in.withCore(ctx, func(core *server.Core) error {
		switch live, err := core.Engine.Replica.OthersLive(ctx); {
		case err != nil:
			return err
		case live:
			return errors.New("a server is at work on this database, and nothing was changed; stop every server first")
		}
		r, err := core.Restored(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(in.stdout, restoredReport, r.Unknown, r.Pending, r.FailedRuns, server.RestoreAdvice)
		return nil
	})
}

const restoredReport = `The database is safe to serve.

  Calls now unknown:   %d  (permitted and unfinished; look each up in your own system, and settle it)
  Calls still pending: %d  (their reviewers are warned that they may have been decided and run)
  Runs failed:         %d  (if one is retried, its calls go to review with that warning)

%s
`
