package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
	"countersign/internal/tools"
	"countersign/internal/turn"
)

const (
	factsPatience = time.Minute // for fresh facts to come; also how long those of an allowed call stay fresh
	factsPause    = time.Second
)

// errStaleFacts undoes a claim. Facts are slow, so they are fetched between two transactions.
var errStaleFacts = errors.New("the call's facts must be fetched again")

// freshFacts is what came of fetching a call's facts again.
type freshFacts struct {
	callID   string
	attempts int // that the call had made by then
	facts    json.RawMessage
	err      error
}

func (f freshFacts) areFor(c approval.Call) bool { return f.callID == c.ID && f.attempts == c.Attempts }

// needsFreshFacts is false once an attempt may have run: the facts would show the call itself.
func (tx *Tx) needsFreshFacts(c approval.Call, tool *tools.Tool) bool {
	hasWaited := c.Held() || c.External || c.Attempts > 0 || tx.Now.Sub(c.RequestedAt) > factsPatience
	return tool.RefreshesFacts && hasWaited && !c.MayHaveRun()
}

// fetchFacts keeps trying for a while. Its error is only ever the context's.
func (e *Engine) fetchFacts(ctx context.Context, c approval.Call) (freshFacts, error) {
	fresh, giveUp := freshFacts{callID: c.ID, attempts: c.Attempts}, e.db.Now().Add(factsPatience)
	limited, cancel := context.WithTimeout(ctx, factsPatience)
	defer cancel()
	for {
		fresh.facts, fresh.err = e.policy.Snapshot().Tools.Settings(c.Tool).Facts(limited, c)
		if fresh.err == nil || !e.db.Now().Add(factsPause).Before(giveUp) {
			return fresh, ctx.Err()
		}
		turn.StepAside(ctx)
		select {
		case <-time.After(factsPause):
		case <-limited.Done():
			return fresh, ctx.Err()
		}
		turn.Resume(ctx)
	}
}

// checkFreshFacts refuses a call that has all it needs by the facts that were shown, and not by the fresh ones.
func (tx *Tx) checkFreshFacts(ctx context.Context, present store.Present, c approval.Call, tool *tools.Tool, byShown need, fresh freshFacts) error {
	switch {
	case !fresh.areFor(c):
		return errStaleFacts
	case fresh.err != nil:
		return approval.Errorf(approval.IsBlocked, "Its facts could not be fetched again within a minute: %v.", fresh.err)
	}
	team := tx.Policy.Tools.TeamOf(c)
	c.Facts = fresh.facts
	if tx.Policy.Tools.TeamOf(c) != team {
		return factsChanged(approval.Errorf(approval.IsBlocked, "It would now belong to another team."))
	}
	if currency, err := tool.CurrencyOf(c); c.CurrencyVaries && (err != nil || currency != c.Currency) {
		return factsChanged(approval.Errorf(approval.IsBlocked, "Its currency is no longer %s.", c.Currency))
	}
	now, err := tx.need(ctx, c, asJudged(c))
	switch {
	case err != nil:
		return err
	case now.Verdict == approval.VerdictBlock:
		return factsChanged(errNowBlocked(now))
	case !now.StricterThan(byShown.Requirement):
		return nil
	}
	return factsChanged(tx.stillApproved(present, tx.raise(c, now)))
}

// factsChanged says why a refusal came about, and passes anything else on.
func factsChanged(err error) error {
	if code := approval.CodeOf(err); code == "" || code == approval.Unavailable {
		return err
	}
	return approval.Errorf(approval.IsBlocked, "Its facts changed while it waited. %v", err)
}

// logged returns the data of the event that starts or ends the call: the facts that decided it.
func (f freshFacts) logged(c approval.Call) json.RawMessage {
	if !f.areFor(c) || f.facts == nil {
		return nil
	}
	return approval.Object([]approval.Field{{Name: "facts", Value: f.facts}})
}
