package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/store"
)

type eraseCommand struct {
	Requester string  `arg:"" optional:"" help:"An email, or an application's id for its user."`
	Check     bool    `help:"Change nothing, and say when this requester was erased. Exit 1 if never."`
	Before    *string `help:"In place of a requester: erase all that nothing has touched since this day (UTC) such as 2026-01-01, or RFC 3339 time." placeholder:"DATE"`
}

func (c *eraseCommand) Run(ctx context.Context, in *invocation) error {
	switch {
	case c.Before != nil && (c.Requester != "" || c.Check):
		return usageError{errors.New("--before erases everyone's old calls, so it takes neither a requester nor --check")}
	case c.Before == nil && strings.TrimSpace(c.Requester) == "":
		return usageError{errors.New("name a requester, or give --before DATE")}
	}
	if err := in.requireDatabase(); err != nil { // an empty one would have nothing to erase
		return err
	}
	switch {
	case c.Before != nil:
		return eraseBefore(ctx, in, *c.Before)
	case c.Check:
		return in.withLog(ctx, func(log *audit.Log) error { return c.check(ctx, in, log) })
	}
	return in.withSigningLog(ctx, func(log *audit.Log) error { return c.erasePerson(ctx, in, log) })
}

func eraseBefore(ctx context.Context, in *invocation, date string) error {
	before, _, err := approval.ParseSpan("--before", strings.TrimSpace(date))
	if err != nil {
		return usageError{err}
	}
	if before.IsZero() {
		return usageError{errors.New("--before is empty; give a date such as 2026-01-01")}
	}
	return in.withSigningLog(ctx, func(log *audit.Log) error {
		progress, done := in.progress("Erased")
		aged, err := log.EraseBefore(ctx, before, progress)
		done()
		switch {
		case approval.CodeOf(err) == approval.BadRequest:
			return usageError{err}
		case err != nil:
			return fmt.Errorf("stopped after %s; run this again to go on: %w", holdings(store.Holdings{Conversations: aged.Conversations, Calls: aged.Calls}), err)
		}
		printAged(in, aged)
		return nil
	})
}

func printAged(in *invocation, aged audit.Aged) {
	printErased(in, audit.Erased{Conversations: aged.Conversations, Calls: aged.Calls})
	if aged.Calls > 0 && time.Since(aged.Before) < 24*time.Hour {
		fmt.Fprintln(in.stdout, "An agent that now repeats the request of such a call makes a new one, also under the same idempotency key.")
	}
	if aged.Standing > 0 {
		fmt.Fprintf(in.stdout, "Deleted %s that had ended.\n", approval.Count(aged.Standing, "standing approval"))
	}
	for _, kept := range []struct {
		need audit.Need
		why  string
	}{
		{audit.NotEnded, "something in them still waits, runs or has an unknown outcome"},
		{audit.TwinInDoubt, "an outcome was corrected to failed, which still sends an identical call to review"},
		{audit.StandingOpen, "a standing approval that is in force rests on them, or let them through"},
		{audit.InTotal, "a rule's rolling total still counts them"},
	} {
		if held, ok := aged.Kept[kept.need]; ok {
			fmt.Fprintf(in.stdout, "Kept %s from before %s, because %s.\n", holdings(held), inUTC(aged.Before), kept.why)
		}
	}
}

func (c *eraseCommand) erasePerson(ctx context.Context, in *invocation, log *audit.Log) error {
	erased, err := log.Erase(ctx, c.Requester)
	if err != nil {
		return err
	}
	var past []audit.PastErasure
	if !erased.Any() {
		if past, err = log.ErasuresOf(ctx, c.Requester); err != nil {
			return err
		}
	}
	if len(past) > 0 {
		fmt.Fprintf(in.stdout, "This requester was already erased, last at %s. Nothing more was erased.\n", inUTC(past[len(past)-1].At))
	} else {
		printErased(in, erased)
	}
	if erased.Standing > 0 {
		fmt.Fprintf(in.stdout, "Deleted %s for their calls.\n", approval.Count(erased.Standing, "standing approval"))
	}
	if erased.Traces > 0 {
		fmt.Fprintf(in.stdout, "Erased %s of them, such as a chat session or a refused attempt.\n", approval.Count(erased.Traces, "other trace"))
	}
	if kept := erased.Kept; kept != (store.Holdings{}) {
		fmt.Fprintf(in.stdout, "Kept %s, because something in them still waits, runs or has an unknown outcome. Run this again once that has ended.\n", holdings(kept))
	}
	return nil
}

func (c *eraseCommand) check(ctx context.Context, in *invocation, log *audit.Log) error {
	past, err := log.ErasuresOf(ctx, c.Requester)
	if err != nil {
		return err
	}
	held, err := log.HoldingsOf(ctx, c.Requester)
	if err != nil {
		return err
	}
	for _, e := range past {
		fmt.Fprintf(in.stdout, "Erased at %s: %s, and the content of %s. See event id %d.\n",
			inUTC(e.At), holdings(store.Holdings{Conversations: e.Conversations, Calls: e.Calls}), approval.Count(len(e.Events), "event"), e.ID)
		if e.Named {
			fmt.Fprintln(in.stdout, "  An earlier release logged that event. It names the requester, and is in every pack.")
		}
	}
	if held != (store.Holdings{}) {
		fmt.Fprintf(in.stdout, "Still stored: %s.\n", holdings(held))
	}
	if len(past) == 0 {
		return errors.New("the log has no erasure of this requester; an erasure by age is of nobody in particular")
	}
	return nil
}

func printErased(in *invocation, erased audit.Erased) {
	fmt.Fprintf(in.stdout, "Erased %s and the content of %s.\n", approval.Count(erased.Conversations, "conversation"), approval.Count(erased.Calls, "call"))
}

func holdings(h store.Holdings) string {
	return approval.Count(h.Conversations, "conversation") + " and " + approval.Count(h.Calls, "call")
}

func inUTC(t time.Time) string { return t.UTC().Format(time.RFC3339) }
