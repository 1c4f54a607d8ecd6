// Package bulk fills a database with a long history, for benchmarks.
package bulk

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/store"
)

// Span is the time before now over which the calls are spread, however many they are.
const Span = 360 * 24 * time.Hour

// Requesters is how many people the calls are for: customer0@example.com and so on.
const Requesters = 20_000

// Teams is how many teams the calls are spread over: team0 and so on.
const Teams = 50

const callsInTransaction = 2000

// Fill adds n calls from outside, with the sealed events that the engine would
// have logged. They use the agent billing and the tools, rules and reviewers of
// apptest's configuration. Every tenth is pending and has no jobs; the others
// have ended. The log must have its key.
func Fill(ctx context.Context, db *store.DB, log *audit.Log, n int) error {
	now := db.Now()
	s := shop{Rand: rand.New(rand.NewPCG(1, 1)), now: now}
	if err := db.Tx(ctx, s.logAuthority); err != nil {
		return fmt.Errorf("log the roles: %w", err)
	}
	for done := 0; done < n; done += callsInTransaction {
		err := db.Tx(ctx, func(tx *store.Tx) error {
			for i := done; i < min(n, done+callsInTransaction); i++ {
				at := now.Add(-Span + Span/time.Duration(n)*time.Duration(i)).Truncate(time.Microsecond)
				if err := write(ctx, tx, s.life(i, at)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("add calls: %w", err)
		}
		if err := log.Seal(ctx); err != nil {
			return fmt.Errorf("seal: %w", err)
		}
	}
	return nil
}

// logAuthority logs what entitles the reviewers.
func (s *shop) logAuthority(tx *store.Tx) error {
	cfg := config.Config{
		Tools: map[string]config.Tool{"issue_refund": {Amount: &config.Amount{Argument: "amount", Currency: "EUR"}}},
		Roles: map[string]config.Role{"manager": {Approve: []config.Grant{{Tools: []string{"issue_refund"}, UpTo: "20000"}, {Tools: []string{"send_email"}}}}},
	}
	tx.Now, s.version = s.now.Add(-Span), approval.Hash(string(cfg.Policy()))
	_, err := tx.Log(approval.Event{Type: approval.EventConfigured, Actor: approval.CommandLine, Subject: s.version, Data: cfg.Policy()})
	for _, email := range reviewers() {
		if err == nil {
			_, err = tx.Log(approval.Event{Type: approval.EventUserAdded, Actor: approval.CommandLine, Subject: email, Data: []byte(`{"roles":["manager"]}`)})
		}
	}
	return err
}

// write stores a call as its last event left it, and logs each event at its time.
func write(ctx context.Context, tx *store.Tx, events []approval.Event) error {
	for _, e := range events {
		tx.Now = e.At
		if _, err := tx.Log(e); err != nil {
			return err
		}
	}
	first, last := *events[0].Call, *events[len(events)-1].Call
	if len(last.Reviews) == 0 {
		return tx.InsertCall(ctx, last)
	}
	// Only an update files a call under its reviewer.
	if err := tx.InsertCall(ctx, first); err != nil {
		return err
	}
	return tx.UpdateCall(ctx, last, first)
}
