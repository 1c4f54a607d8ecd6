package main

import (
	"context"
	"fmt"

	"countersign/internal/audit"
	"countersign/internal/store"
)

type eraseCommand struct {
	Requester string `arg:"" help:"An email, or an application's id for its user."`
}

func (c *eraseCommand) Run(ctx context.Context, in *invocation) error {
	return in.withSigningLog(ctx, func(log *audit.Log) error {
		erased, err := log.Erase(ctx, c.Requester)
		if err != nil {
			return err
		}
		fmt.Fprintf(in.stdout, "Erased %s and the content of %s.\n", plural(erased.Conversations, "conversation"), plural(erased.Calls, "call"))
		if erased.Standing > 0 {
			fmt.Fprintf(in.stdout, "Deleted %s for their calls.\n", plural(erased.Standing, "standing approval"))
		}
		if kept := erased.Kept; kept != (store.Holdings{}) {
			fmt.Fprintf(in.stdout, "Kept %s and %s, because something in them still waits, runs or has an unknown outcome. Run this again once that has ended.\n",
				plural(kept.Conversations, "conversation"), plural(kept.Calls, "call"))
		}
		return nil
	})
}
