package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/store"
)

// keptOfOversized is how much is stored of arguments beyond the size limit.
const keptOfOversized = 4 << 10

// draft checks a call's tool and arguments, and fetches its facts. That can be
// slow, so it comes before the transaction. A call that fails here comes back
// already invalid or blocked; so does a valid one when forbidden gives a reason.
func (e *Engine) draft(ctx context.Context, c approval.Call, arguments, forbidden string) approval.Call {
	c.Tool, c.Revision, c.ConfigSHA256 = name(c.Tool), 1, e.configSHA256
	kept := arguments
	if len(kept) > approval.MaxArguments {
		kept = approval.Prefix(kept, keptOfOversized)
	}
	c.Arguments = approval.Arguments(approval.Clean(kept))
	c.OriginalArguments = c.Arguments

	tool, ok := e.tools.Lookup(c.Agent, c.Tool)
	if !ok {
		return invalid(c, fmt.Sprintf("The agent %q has no tool named %q.", c.Agent, c.Tool))
	}
	args, err := tool.Validate(arguments)
	if err != nil {
		return invalid(c, err.Error())
	}
	c.Arguments, c.OriginalArguments, c.Amount, c.External = args, args, tool.AmountOf(args), tool.External
	if tool.Amount != nil {
		c.Currency, c.MinorUnits = tool.Amount.Currency, tool.Amount.MinorUnits
	}
	if forbidden != "" {
		return blocked(c, forbidden)
	}
	if c.Facts, err = tool.Facts(ctx, args, c.Requester); err != nil {
		return blocked(c, whyNoFacts(err))
	}
	return c
}

func whyNoFacts(err error) string { return fmt.Sprintf("Its facts could not be fetched: %v.", err) }

func invalid(c approval.Call, why string) approval.Call {
	c.Decision, c.Reason = approval.Invalid, approval.Clean(why)
	return c
}

func blocked(c approval.Call, why string) approval.Call {
	c.Verdict, c.Decision, c.Reason, c.ApprovalsNeeded = approval.VerdictBlock, approval.Blocked, why, 0
	return c
}

// propose gives the step's drafted calls their verdicts, and records them all.
func (s *step) propose(ctx context.Context) error {
	lifetime, err := s.judgeAll(ctx)
	if err != nil {
		return err
	}
	if err := s.limitPending(ctx); err != nil {
		return err
	}
	var expiring *approval.Call
	for i := range s.calls {
		c := &s.calls[i]
		*c = s.opened(*c)
		if c.Outcome == approval.Waiting && (c.Held() || c.External) && lifetime != config.Never {
			c.ExpiresAt, expiring = s.tx.Now.Add(lifetime), c
		}
		if err := s.insert(ctx, *c); err != nil {
			return err
		}
	}
	if expiring != nil {
		s.watch(*expiring, expiring.ExpiresAt)
		if s.run != nil {
			s.run.ExpiresAt = expiring.ExpiresAt
		}
	}
	return nil
}

// judgeAll judges the calls in order, and returns the shortest lifetime among
// those that will wait.
func (s *step) judgeAll(ctx context.Context) (time.Duration, error) {
	first := s.calls[0]
	roles, err := requesterRoles(ctx, s.tx.Queries, party{first.Requester, first.Via})
	if err != nil {
		return 0, err
	}
	for i := range s.calls {
		s.calls[i].RequestedAt, s.calls[i].RequesterRoles = s.tx.Now, roles
	}
	if err := s.lockTotals(ctx, s.tx, slices.DeleteFunc(slices.Clone(s.calls), failedEarly)); err != nil {
		return 0, err
	}
	stops, err := s.tx.Stops(ctx)
	if err != nil {
		return 0, err
	}
	lifetime := config.Never
	w := window{end: s.tx.Now, unstored: map[string][]store.Tallied{}}
	for i, c := range s.calls {
		if failedEarly(c) {
			continue
		}
		if why := whyStopped(stops, c); why != "" {
			s.calls[i] = blocked(c, why)
			continue
		}
		j, err := s.judgeNew(ctx, s.tx.Queries, c, w)
		if err != nil {
			return 0, err
		}
		if s.calls[i] = j.adopt(c); j.Verdict == approval.VerdictBlock {
			continue
		}
		if s.calls[i].Held() || c.External {
			lifetime = min(lifetime, cmp.Or(j.TTL, s.cfg.Agents[c.Agent].Approvals.TTL))
		}
		w.add(s.Engine, c)
	}
	return lifetime, nil
}

func failedEarly(c approval.Call) bool { return c.Decision != "" }

// add counts a call that is not stored yet.
func (w window) add(e *Engine, c approval.Call) {
	entry := store.Tallied{CallID: c.ID, Amount: c.Amount}
	for _, tally := range e.rules.Tallies(inputOf(c)) {
		if !slices.Contains(w.unstored[tally.Key], entry) {
			w.unstored[tally.Key] = append(w.unstored[tally.Key], entry)
		}
	}
}

// limitPending keeps one requester from flooding the inbox. A model's call
// must have a result, so it is blocked; a caller from outside can try later.
func (s *step) limitPending(ctx context.Context) error {
	limit, requester := s.cfg.Limits.PendingPerRequester, s.calls[0].Requester
	if limit == 0 || !s.has(approval.Call.Held) {
		return nil
	}
	if err := s.tx.Lock(ctx, "pending "+requester); err != nil {
		return err
	}
	pending, err := s.tx.CountPending(ctx, requester)
	if err != nil {
		return err
	}
	for i, c := range s.calls {
		if !c.Held() {
			continue
		}
		if pending++; pending > limit {
			why := fmt.Sprintf("The requester already has %d calls waiting for a decision, the limit (pending_per_requester).", limit)
			if s.thread == nil {
				return approval.Errorf(approval.RateLimited, "%s", why)
			}
			s.calls[i] = blocked(c, why)
			s.calls[i].Rule = ""
		}
	}
	return nil
}

// opened returns a judged call with its first decision and outcome.
func (s *step) opened(c approval.Call) approval.Call {
	switch {
	case c.Decision == approval.Invalid:
		return s.turnedDown(c, approval.Invalid, "It was invalid and did not run. "+c.Reason)
	case c.Verdict == approval.VerdictBlock:
		return s.turnedDown(c, approval.Blocked, withReason("It was blocked and did not run.", c.Reason))
	case c.Verdict == approval.VerdictAllow:
		c.Decision, c.DecidedAt = approval.Allowed, s.tx.Now
	default:
		c.Decision = approval.Pending
	}
	c.Outcome = approval.Waiting
	return c
}

func (s *step) insert(ctx context.Context, c approval.Call) error {
	if err := s.tx.InsertCall(ctx, c); err != nil {
		return err
	}
	if c.Outcome == approval.Waiting {
		if err := s.tally(ctx, s.tx, c); err != nil {
			return err
		}
	}
	s.dispatch(c)
	return s.record(approval.Call{}, c, approval.Event{Type: approval.EventProposed, Actor: cmp.Or(c.Via, c.Requester)})
}
