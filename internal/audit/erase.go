package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
	"countersign/internal/store"
)

// eraseBatch is how many conversations or calls go in one transaction, which
// on SQLite holds the writer. Each transaction logs its own erasure.
const eraseBatch = 250

// Erased says what an erasure did.
type Erased struct {
	Conversations, Calls int
	Standing             int            // standing approvals
	Kept                 store.Holdings // because they have not ended
}

// Erase removes a requester's conversations, the content of their calls, and the standing approvals for those.
// It keeps calls that have not ended, and the whole of their conversations.
func (l *Log) Erase(ctx context.Context, requester string) (all Erased, err error) {
	ctx = store.AllowLong(ctx)
	spellings, err := l.known(ctx, approval.PersonID(approval.Clean(requester)))
	if err != nil {
		return all, err
	}
	for _, spelling := range spellings {
		done, err := l.erase(ctx, spelling)
		all.Conversations, all.Calls = all.Conversations+done.Conversations, all.Calls+done.Calls
		all.Standing += done.Standing
		all.Kept.Conversations, all.Kept.Calls = all.Kept.Conversations+done.Kept.Conversations, all.Kept.Calls+done.Kept.Calls
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

func (l *Log) erase(ctx context.Context, requester string) (done Erased, err error) {
	conversations, err := l.db.ConversationIDs(ctx, requester)
	if err != nil {
		return done, err
	}
	calls, err := l.db.FinishedOutsideCallIDs(ctx, requester)
	if err != nil {
		return done, err
	}
	for more := true; more; more = len(conversations)+len(calls) > 0 { // with neither, there may be standing approvals
		n := min(len(conversations), eraseBatch)
		m := min(len(calls), eraseBatch-n)
		var e erasure
		err := l.db.Tx(ctx, func(tx *store.Tx) error {
			e = erasure{key: l.key.Load(), requester: requester}
			return e.run(ctx, tx, conversations[:n], calls[:m])
		})
		if err != nil {
			return done, err
		}
		done.Conversations, done.Calls, done.Standing = done.Conversations+e.Conversations, done.Calls+e.Calls, done.Standing+e.standing
		conversations, calls = conversations[n:], calls[m:]
	}
	if done.Kept, err = l.db.HoldingsOf(ctx, requester); err != nil {
		return done, err
	}
	scrubbed, err := l.db.Scrub(ctx)
	if err == nil && !scrubbed {
		l.log.Warn("the database is being read, so its write-ahead log keeps the erased text until it is overwritten")
	}
	return done, errors.Join(err, l.Seal(ctx))
}

// known returns the requester's spellings that anything belongs to. It refuses
// a name that matches nobody, which is likelier mistyped than erased.
func (l *Log) known(ctx context.Context, requester string) (spellings []string, err error) {
	if l.key.Load() == nil {
		return nil, errNoKey
	}
	for _, spelling := range approval.Spellings(requester) {
		held, err := l.db.HoldingsOf(ctx, spelling)
		if err == nil && (held == store.Holdings{} || spelling == approval.Erased) {
			_, err = l.db.User(ctx, spelling)
		}
		if errors.Is(err, store.ErrNotFound) {
			err = l.db.AnyChatSession(ctx, spelling) // which may hold their profile
		}
		if err == nil {
			spellings = append(spellings, spelling)
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	if len(spellings) == 0 {
		return nil, approval.Errorf(approval.NotFound, "No account, conversation or call belongs to %q, so nothing was erased.", requester)
	}
	return spellings, nil
}

// erasure is one transaction of Erase.
type erasure struct {
	approval.Erasure
	key       *signingKey
	requester string
	records   []string // the ids of its runs and calls
	standing  int
}

func (e *erasure) run(ctx context.Context, tx *store.Tx, conversations, calls []string) (err error) {
	for _, id := range conversations {
		if err := e.conversation(ctx, tx, id); err != nil {
			return err
		}
	}
	for _, id := range calls {
		c, err := tx.LockCall(ctx, id)
		if err == nil && c.Requester == e.requester { // or another erasure was quicker
			err = e.call(ctx, tx, c)
		}
		if err != nil {
			return err
		}
	}
	if err := tx.DeleteChatSessions(ctx, e.requester); err != nil {
		return err
	}
	// After the calls, and in every batch: one may have been given with a call that has only just ended.
	if e.standing, err = tx.EraseStanding(ctx, e.requester); err != nil || e.Conversations+e.Calls == 0 {
		return err
	}
	if err := tx.DeleteReferences(ctx, e.records); err != nil {
		return err
	}
	if err := tx.ForgetCosts(ctx, e.requester); err != nil {
		return err
	}
	return e.log(tx)
}

func (e *erasure) conversation(ctx context.Context, tx *store.Tx, id string) error {
	if _, err := tx.LockConversation(ctx, id); errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if open, err := tx.ConversationOpen(ctx, id); err != nil || open {
		return err
	}
	calls, err := tx.ConversationCalls(ctx, id)
	if err != nil {
		return err
	}
	for _, c := range calls {
		if err := e.call(ctx, tx, c); err != nil {
			return err
		}
	}
	runs, err := tx.DeleteConversation(ctx, id)
	e.Conversations, e.records = e.Conversations+1, append(e.records, runs...)
	return err
}

func (e *erasure) call(ctx context.Context, tx *store.Tx, c approval.Call) error {
	events, err := tx.EraseCall(ctx, c, remains(c))
	e.Calls, e.Events, e.records = e.Calls+1, append(e.Events, events...), append(e.records, c.ID)
	return err
}

func (e *erasure) log(tx *store.Tx) (err error) {
	slices.Sort(e.Events)
	if e.Signature, err = proof.SignErasure(e.key, e.Events); err != nil {
		return err
	}
	data, err := json.Marshal(e.Erasure)
	if err != nil {
		return err
	}
	_, err = tx.Log(approval.Event{
		Type: approval.EventErased, Actor: approval.CommandLine, Subject: e.requester, Data: data,
		Detail: fmt.Sprintf("Erased conversations: %d. Erased calls: %d.", e.Conversations, e.Calls),
	})
	return err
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
