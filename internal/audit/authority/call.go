package authority

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
)

// call is a call that has not ended, as its events made it. It is kept small, since very many may wait.
type call struct {
	// From its proposal.
	agent, tool, requester, via string
	requestedAt, expiresAt      time.Time
	profile                     digest

	// From its proposal or latest edit.
	revision         int
	arguments, facts digest
	team             string

	// From those, or a later approval or escalation.
	version        *version // nil if it is not in the log
	rule           string
	need           approval.Requirement
	amount         approval.Amount
	currency       string
	currencyVaries bool
	escalatedAt    time.Time

	given  []given  // for its revision
	faults []string // each is enough to fail it

	startedAt   time.Time
	ran, failed bool
	unseen      *proof.Trail // its envelopes, once one of its events has no content to go by
}

type digest [16]byte

func digestOf(text string) digest {
	sum := sha256.Sum256([]byte(text))
	return digest(sum[:len(digest{})])
}

func profileOf(c approval.Call) digest { return digestOf(fmt.Sprintf("%q", c.Profile)) }

// asked returns what authz reads of the call.
func (f *call) asked() approval.Call {
	return approval.Call{
		Agent: f.agent, Tool: f.tool, Requester: f.requester, Via: f.via, ExpiresAt: f.expiresAt, Revision: f.revision, Team: f.team,
		Amount: f.amount, Currency: f.currency, CurrencyVaries: f.currencyVaries,
	}.Requiring(f.need)
}

// revise takes what a proposal or an edit works out afresh.
func (f *call) revise(logged approval.Call) {
	f.revision, f.arguments, f.facts, f.team = logged.Revision, digestOf(string(logged.Arguments)), digestOf(string(logged.Facts)), logged.Team
	f.rule, f.need, f.escalatedAt = logged.Rule, logged.Requirement(), logged.EscalatedAt
}

// measure takes what those and every approval work out afresh, under a version.
func (f *call) measure(logged approval.Call, v *version) {
	f.version, f.amount, f.currency, f.currencyVaries = v, logged.Amount, logged.Currency, logged.CurrencyVaries
	if v == nil {
		f.fault("It was judged by a version of the rules and roles that is not in the log.")
	}
}

// raise takes whatever more the call needs by an event. Only an edit or an escalation makes it need less.
func (f *call) raise(logged approval.Call, v *version) {
	if logged.Requirement().StricterThan(f.need) {
		f.rule = logged.Rule
	}
	f.need = v.roles.Simplify(f.need.And(logged.Requirement()))
}

func (f *call) fault(why string) {
	if !slices.Contains(f.faults, why) {
		f.faults = append(f.faults, why)
	}
}

// compare faults the call if an event, under a version, shows it otherwise than its earlier events left it.
func (f *call) compare(logged approval.Call, v *version, isEdit bool) {
	var changed []string
	note := func(part string, differs bool) {
		if differs {
			changed = append(changed, part)
		}
	}
	note("agent", logged.Agent != f.agent)
	note("tool", logged.Tool != f.tool)
	note("requester", logged.Requester != f.requester || logged.Via != f.via)
	note("profile", profileOf(logged) != f.profile)
	note("time", !logged.RequestedAt.Equal(f.requestedAt))
	if isEdit {
		note("revision", logged.Revision != f.revision+1)
		note("escalation", !logged.EscalatedAt.IsZero() && !logged.EscalatedAt.Equal(f.escalatedAt))
	} else {
		note("revision", logged.Revision != f.revision)
		note("arguments", digestOf(string(logged.Arguments)) != f.arguments)
		note("facts", digestOf(string(logged.Facts)) != f.facts)
		note("team", logged.Team != f.team)
		note("currency", v == f.version && logged.Currency != f.currency)
	}
	if changed != nil {
		f.fault(fmt.Sprintf("Its record was changed outside the log: %s.", strings.Join(changed, ", ")))
	}
}
