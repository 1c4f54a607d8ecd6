package authority

import (
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
)

// call is a call that has not ended.
type call struct {
	approval.Call // as its events made it, with only what authz reads

	trail   proof.Trail // by its envelopes alone
	unseen  bool        // one of its events has no content that can be read
	ran     bool
	failed  bool
	digests digests
	given   []given  // for its revision
	faults  []string // each is enough to fail it
}

// digests stand for what is too large to keep of every waiting call.
type digests struct{ arguments, facts, profile string }

func digestsOf(c approval.Call) digests {
	return digests{approval.Hash(string(c.Arguments)), approval.Hash(string(c.Facts)), approval.Hash(fmt.Sprintf("%q", c.Profile))}
}

func (c *Checker) follow(r approval.Record) (err error) {
	f := c.calls[r.CallID]
	if f == nil {
		if f = newCall(r.Envelope); f == nil {
			return nil
		}
		c.calls[r.CallID] = f
	}
	f.trail.Add(r.Envelope)
	// A restore makes a permitted call unknown without a start.
	starts := r.Type == approval.EventStarted || !f.ran && r.Outcome != approval.Waiting && r.Outcome != approval.NotRun
	if take := c.stepOf(r.Type, starts); take != nil && !f.unseen {
		if r.Body != "" {
			err = c.read(r, func(e event) error { return take(f, e) })
		}
		f.unseen = r.Body == "" || err != nil
	}
	if starts && f.unseen && !f.ran && err == nil {
		c.countUnseen(f)
	}
	f.ran = f.ran || starts
	if r.Outcome != approval.Waiting && r.Outcome != approval.Running {
		delete(c.calls, r.CallID)
	}
	return err
}

// newCall returns nil for an event of a call that has ended, unless it starts all the same.
func newCall(e approval.Envelope) *call {
	switch {
	case e.Type == approval.EventProposed && e.Outcome != approval.NotRun:
		return &call{}
	case e.Type == approval.EventStarted:
		return &call{faults: []string{"It started, though by the log it had already ended or was never asked for."}}
	}
	return nil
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
		return func(f *call, e event) error { f.ExpiresAt = e.Call.ExpiresAt; return nil }
	}
	return nil
}

func (c *Checker) countUnseen(f *call) {
	switch {
	case f.trail.Call().Decision == approval.Allowed:
	case f.trail.ChosenBy(c.filter) && c.filter.Team == "": // a pack of one team has no erased call
		c.result.Erased++
	default:
		c.result.Outside++
	}
}

func (c *Checker) propose(f *call, e event) error {
	logged := *e.Call
	f.Call = approval.Call{
		ID: logged.ID, Agent: logged.Agent, Tool: logged.Tool, Requester: logged.Requester, Via: logged.Via,
		RequestedAt: logged.RequestedAt, ExpiresAt: logged.ExpiresAt,
	}
	f.revise(logged)
	if v := c.versionOf(f, e); v != nil && logged.StandingID() != "" {
		f.given = append(f.given, c.byStanding(f.Call, logged.Reviews[0], v, e))
	}
	return nil
}

// revise takes what a proposal or an edit works out afresh.
func (f *call) revise(logged approval.Call) {
	f.Call = f.Requiring(logged.Requirement())
	f.Revision, f.Team, f.Rule, f.EscalatedAt = logged.Revision, logged.Team, logged.Rule, logged.EscalatedAt
	f.digests = digestsOf(logged)
	f.measure(logged)
}

// measure takes what every approval works out afresh.
func (f *call) measure(logged approval.Call) {
	f.ConfigSHA256, f.Amount, f.Currency, f.CurrencyVaries = logged.ConfigSHA256, logged.Amount, logged.Currency, logged.CurrencyVaries
}

// versionOf returns the rules and roles that the event went by, or nil if they are not in the log.
func (c *Checker) versionOf(f *call, e event) *version {
	v := c.versions.byHash[e.Call.ConfigSHA256]
	if v == nil {
		f.fault("It was judged by a version of the rules and roles that is not in the log.")
	}
	return v
}

func (f *call) fault(why string) {
	if !slices.Contains(f.faults, why) {
		f.faults = append(f.faults, why)
	}
}

// compare faults the call if an event shows it otherwise than its earlier events left it.
func (f *call) compare(e event, isEdit bool) {
	logged, now := *e.Call, digestsOf(*e.Call)
	var changed []string
	note := func(part string, differs bool) {
		if differs {
			changed = append(changed, part)
		}
	}
	note("agent", logged.Agent != f.Agent)
	note("tool", logged.Tool != f.Tool)
	note("requester", logged.Requester != f.Requester || logged.Via != f.Via)
	note("profile", now.profile != f.digests.profile)
	note("time", !logged.RequestedAt.Equal(f.RequestedAt))
	if isEdit {
		note("revision", logged.Revision != f.Revision+1)
		note("escalation", !logged.EscalatedAt.IsZero() && !logged.EscalatedAt.Equal(f.EscalatedAt))
	} else {
		note("revision", logged.Revision != f.Revision)
		note("arguments", now.arguments != f.digests.arguments)
		note("facts", now.facts != f.digests.facts)
		note("team", logged.Team != f.Team)
		note("currency", logged.ConfigSHA256 == f.ConfigSHA256 && logged.Currency != f.Currency)
	}
	if changed != nil {
		f.fault(fmt.Sprintf("Its record was changed outside the log: %s.", strings.Join(changed, ", ")))
	}
}
