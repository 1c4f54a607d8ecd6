package authority

import (
	"countersign/internal/approval"
	"countersign/internal/audit/proof"
)

// Starts reports whether an event shows that its call started, or may have: a
// restore makes a permitted call unknown without a start. Ran is whether an earlier one did.
func Starts(e approval.Envelope, ran bool) bool {
	firstOutcome := !ran && e.HoldsCall() && e.Outcome != approval.Waiting && e.Outcome != approval.NotRun
	return e.Type == approval.EventStarted || firstOutcome
}

// follow takes an event that holds a call.
func (c *Checker) follow(r record) error {
	call := c.open[r.CallID]
	if call == nil {
		call = &openCall{proposed: r.Type == approval.EventProposed, decision: r.Decision}
		if !call.proposed && r.Type != approval.EventStarted {
			return nil // it has ended
		}
		c.open[r.CallID] = call
	}
	call.followDecision(r.Envelope)
	starts := Starts(r.Envelope, call.ran)
	err := c.followContent(call, r, starts)
	if call.unseen != nil {
		call.unseen.Add(r.Envelope)
	}
	if starts && call.unseen != nil {
		c.startUnseen(call, r.Envelope)
	}
	call.ran = call.ran || starts
	if r.Outcome.Answered() {
		delete(c.open, r.CallID)
	}
	return err
}

// followDecision needs only envelopes, so it holds for calls that are erased or outside a pack too.
func (o *openCall) followDecision(e approval.Envelope) {
	switch isReview := e.Type == approval.EventReviewed; {
	case !o.proposed:
		o.fault("It started, though by the log it had already ended or was never asked for.")
	case isReview && o.decision != approval.Pending:
		o.fault("It was reviewed again after it had been decided.")
	case !isReview && o.decision == approval.Pending && e.Decision.Permits():
		o.fault("It was let through by no review in the log.")
	}
	o.decision = e.Decision
}

// followContent reads the events that count, until one has no content to go by.
func (c *Checker) followContent(call *openCall, r record, starts bool) (err error) {
	take := c.callHandlerOf(r.Type, starts)
	if take == nil || call.unseen != nil {
		return nil
	}
	if r.Body != "" {
		err = c.read(r, func(e event) error { return take(call, e) })
	}
	if r.Body == "" || err != nil {
		call.unseen, call.damaged = &proof.Trail{}, err != nil
	}
	return err
}

// callHandlerOf returns what takes in an event of a call, or nil if that changes nothing that counts.
func (c *Checker) callHandlerOf(kind approval.EventType, starts bool) func(*openCall, event) error {
	switch {
	case kind == approval.EventProposed:
		return c.propose
	case starts:
		return c.start
	case kind == approval.EventReviewed:
		return c.review
	case kind == approval.EventEscalated:
		return c.escalate
	case kind == approval.EventWarned:
		return extendDeadline
	}
	return nil
}

func (c *Checker) propose(call *openCall, e event) error {
	logged := *e.Call
	call.agent, call.tool, call.requester, call.via = logged.Agent, logged.Tool, logged.Requester, logged.Via
	call.requestedAt, call.expiresAt, call.profile = logged.RequestedAt, logged.ExpiresAt, profileOf(logged)
	call.revise(logged)
	call.measure(logged, c.versions.byHash[logged.ConfigSHA256])
	if call.version != nil && logged.StandingID() != "" {
		call.given = append(call.given, c.byStanding(call, logged.Reviews[0], e))
	}
	return nil
}

// extendDeadline takes the time that a restore gives a waiting call.
func extendDeadline(call *openCall, e event) error {
	call.expiresAt = e.Call.ExpiresAt
	return nil
}
