package authority

import (
	"countersign/internal/approval"
	"countersign/internal/audit/proof"
)

// follow takes an event that holds a call.
func (c *Checker) follow(r approval.Record) (err error) {
	f := c.calls[r.CallID]
	if f == nil {
		if begins := r.Type == approval.EventProposed && r.Outcome != approval.NotRun; !begins && r.Type != approval.EventStarted {
			return nil // it has ended
		}
		f = &call{}
		c.calls[r.CallID] = f
	}
	// A restore makes a permitted call unknown without a start.
	starts := r.Type == approval.EventStarted || !f.ran && r.Outcome != approval.Waiting && r.Outcome != approval.NotRun
	if take := c.stepOf(r.Type, starts); take != nil && f.unseen == nil {
		if r.Body != "" {
			err = c.read(r, func(e event) error { return take(f, e) })
		}
		if r.Body == "" || err != nil {
			f.unseen, f.failed = &proof.Trail{}, f.failed || err != nil
		}
	}
	if f.unseen != nil {
		if f.unseen.Add(r.Envelope); starts && !f.ran && !f.failed {
			c.countUnseen(f.unseen)
		}
	}
	f.ran = f.ran || starts
	if r.Outcome.Answered() {
		delete(c.calls, r.CallID)
	}
	return err
}

// stepOf returns what takes in an event of a call, or nil if that changes nothing that counts.
func (c *Checker) stepOf(kind approval.EventType, starts bool) func(*call, event) error {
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
		return extend
	}
	return nil
}

func (c *Checker) countUnseen(trail *proof.Trail) {
	switch {
	case trail.Call().Decision == approval.Allowed:
	case trail.ChosenBy(c.filter) && c.filter.Team == "": // a pack of one team has no erased call
		c.result.Erased++
	default:
		c.result.Outside++
	}
}

func (c *Checker) propose(f *call, e event) error {
	logged := *e.Call
	f.agent, f.tool, f.requester, f.via = logged.Agent, logged.Tool, logged.Requester, logged.Via
	f.requestedAt, f.expiresAt, f.profile = logged.RequestedAt, logged.ExpiresAt, profileOf(logged)
	f.revise(logged)
	f.measure(logged, c.versions.byHash[logged.ConfigSHA256])
	if f.version != nil && logged.StandingID() != "" {
		f.given = append(f.given, c.byStanding(f, logged.Reviews[0], e))
	}
	return nil
}

// extend takes the time that a restore gives a waiting call.
func extend(f *call, e event) error {
	f.expiresAt = e.Call.ExpiresAt
	return nil
}
