package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// eraseBatch is about how many conversations and calls go in one transaction, which
// on SQLite holds the writer. Each transaction logs its own erasure.
const eraseBatch = 250

// Erased says what an erasure did.
type Erased struct {
	Conversations, Calls int
	Standing             int            // standing approvals
	Traces               int            // chat sessions, budgets, and events that earlier erasures or exports left
	Kept                 store.Holdings // because they have not ended
}

// Any reports whether anything went.
func (e Erased) Any() bool { return e.Conversations+e.Calls+e.Standing+e.Traces > 0 }

func (e *Erased) add(more Erased) {
	e.Conversations += more.Conversations
	e.Calls += more.Calls
	e.Standing += more.Standing
	e.Traces += more.Traces
}

// batch is one transaction of an erasure.
type batch struct {
	Erased
	tx            *store.Tx
	events        []int64
	conversations []string // locked, and deleted when it finishes
	records       []string // the ids of its runs and calls
}

// conversation erases one unless it is open or gone.
func (b *batch) conversation(ctx context.Context, id string) error {
	if _, err := b.tx.LockConversation(ctx, id); errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if open, err := b.tx.ConversationOpen(ctx, id); err != nil || open {
		return err
	}
	calls, err := b.tx.ConversationCalls(ctx, id)
	if err != nil {
		return err
	}
	for _, c := range calls {
		if err := b.call(ctx, c); err != nil {
			return err
		}
	}
	b.Conversations, b.conversations = b.Conversations+1, append(b.conversations, id)
	return nil
}

// deleteConversations reads the latest refusals first: the locks now keep more from coming, and the runs still say whose they are.
func (b *batch) deleteConversations(ctx context.Context, refusals *runRefusals) error {
	if len(b.conversations) == 0 {
		return nil
	}
	if err := refusals.catchUp(ctx, b.tx.Queries, b.tx.Now); err != nil {
		return err
	}
	for _, id := range b.conversations {
		runs, err := b.tx.DeleteConversation(ctx, id)
		if err != nil {
			return err
		}
		b.records = append(b.records, runs...)
	}
	return refusals.erase(ctx, b)
}

// outsideCall is conversation for a call that has none, and that had ended.
func (b *batch) outsideCall(ctx context.Context, id string) error {
	c, err := b.tx.LockCall(ctx, id)
	if err != nil || c.Requester == approval.Erased { // another erasure was quicker
		return err
	}
	return b.call(ctx, c)
}

// call erases a locked call, and the refused attempts that would tell whose it was.
func (b *batch) call(ctx context.Context, c approval.Call) error {
	events, err := b.tx.EraseCall(ctx, c, remains(c))
	if err != nil {
		return err
	}
	b.Calls, b.records = b.Calls+1, append(b.records, c.ID)
	b.events = append(b.events, events.Held...)
	if !events.Refused {
		return nil
	}
	all, err := b.tx.Snapshot(ctx)
	if err != nil {
		return err
	}
	for refusal, err := range b.tx.CallRecords(ctx, all, c.ID) { // only refusals still have content
		if err != nil {
			return err
		}
		if event, ok := contentOf(refusal); ok && c.AskedBy(event.Actor) {
			if _, err := b.event(ctx, refusal.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// event erases one that holds no call, and reports false if another erasure was quicker.
func (b *batch) event(ctx context.Context, id int64) (bool, error) {
	erased, err := b.tx.EraseEvent(ctx, id)
	if erased {
		b.events = append(b.events, id)
	}
	return erased, err
}

// contentOf is false for an event that is erased or damaged.
func contentOf(r approval.Record) (approval.Event, bool) {
	event, err := r.Event()
	return event, err == nil && r.Intact()
}

// finishBatch removes what leads to the batch's runs and calls, and logs the erasure of a person or by age.
func (l *Log) finishBatch(ctx context.Context, b *batch, refusals *runRefusals, actor string, data approval.Erasure) (err error) {
	if err := b.deleteConversations(ctx, refusals); err != nil {
		return err
	}
	if err := b.tx.DeleteReferences(ctx, b.records); err != nil {
		return err
	}
	data.Conversations, data.Calls, data.Events = b.Conversations, b.Calls, append([]int64{}, b.events...)
	slices.Sort(data.Events)
	if data.Signature, err = l.signErasure(ctx, b.tx, data.Events); err != nil {
		return err
	}
	event := approval.Event{Type: approval.EventErased, Actor: actor}
	event.Detail = fmt.Sprintf("Erased conversations: %d. Erased calls: %d.", b.Conversations, b.Calls)
	if !data.Before.IsZero() {
		event.Detail += " Nothing had touched them since " + data.Before.UTC().Format(time.RFC3339) + "."
	}
	if event.Data, err = json.Marshal(data); err != nil {
		return err
	}
	_, err = b.tx.Log(event)
	return err
}

// scrub ends an erasure.
func (l *Log) scrub(ctx context.Context) error {
	scrubbed, err := l.db.Scrub(ctx)
	if err == nil && !scrubbed {
		l.log.Warn("the database is being read, so its write-ahead log keeps the erased text until it is overwritten")
	}
	return errors.Join(err, l.Seal(ctx))
}

// remains lists what a call keeps, so that a field added later is erased too.
func remains(c approval.Call) approval.Call {
	left := approval.Call{
		ID: c.ID, Agent: c.Agent, Tool: c.Tool, Team: c.Team, Requester: approval.Erased, RequestedAt: c.RequestedAt,
		OriginalArguments: "{}", Arguments: "{}", Revision: c.Revision, Verdict: c.Verdict, Rule: c.Rule,
		ApprovalsNeeded: c.ApprovalsNeeded, ReviewerRoles: c.ReviewerRoles, ExpiresAt: c.ExpiresAt, ConfigSHA256: c.ConfigSHA256,
		Decision: c.Decision, DecidedAt: c.DecidedAt, Outcome: c.Outcome, StartedAt: c.StartedAt, FinishedAt: c.FinishedAt,
		SettledBy: c.SettledBy, CorrectedBy: c.CorrectedBy, External: c.External, Attempts: c.Attempts,
		EscalatedAt: c.EscalatedAt, EscalatedTo: c.EscalatedTo,
	}
	for _, r := range c.Reviews {
		if c.BelongsTo(r.Reviewer) {
			r.Reviewer = approval.Erased
		}
		left.Reviews = append(left.Reviews, approval.Review{
			Reviewer: r.Reviewer, Role: r.Role, For: r.For, Standing: r.Standing, Channel: r.Channel,
			Action: r.Action, Revision: r.Revision, At: r.At,
		})
	}
	return left
}
