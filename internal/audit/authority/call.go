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

// openCall is a call that has not ended, as its events made it. It is kept small, since very many may wait.
type openCall struct {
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

	// By its envelopes.
	decision approval.Decision
	proposed bool // or else it first shows at its start
	ran      bool
	unseen   *proof.Trail // kept once an event has no content to go by

	startedAt time.Time
	damaged   bool
	reported  bool // as a failure
}

const unloggedVersion = "It was judged by a version of the rules and roles that is not in the log."

type digest [16]byte

func digestOf(text string) digest {
	sum := sha256.Sum256([]byte(text))
	return digest(sum[:len(digest{})])
}

func profileOf(c approval.Call) digest { return digestOf(fmt.Sprintf("%q", c.Profile)) }

// asked returns what authz reads of the call.
func (o *openCall) asked() approval.Call {
	return approval.Call{
		Agent: o.agent, Tool: o.tool, Requester: o.requester, Via: o.via, ExpiresAt: o.expiresAt, Revision: o.revision, Team: o.team,
		Amount: o.amount, Currency: o.currency, CurrencyVaries: o.currencyVaries,
	}.Requiring(o.need)
}

// revise takes what a proposal or an edit works out afresh.
func (o *openCall) revise(logged approval.Call) {
	o.revision, o.arguments, o.facts, o.team = logged.Revision, digestOf(string(logged.Arguments)), digestOf(string(logged.Facts)), logged.Team
	o.rule, o.need, o.escalatedAt = logged.Rule, logged.Requirement(), logged.EscalatedAt
}

// measure takes what those and every approval work out afresh, under a version.
func (o *openCall) measure(logged approval.Call, v *version) {
	o.version, o.amount, o.currency, o.currencyVaries = v, logged.Amount, logged.Currency, logged.CurrencyVaries
	if v == nil {
		o.fault(unloggedVersion)
	}
}

// raise takes whatever more the call needs by an event. Only an edit or an escalation makes it need less.
func (o *openCall) raise(logged approval.Call, v *version) {
	if logged.Requirement().StricterThan(o.need) {
		o.rule = logged.Rule
	}
	o.need = v.roles.Simplify(o.need.And(logged.Requirement()))
}

func (o *openCall) fault(why string) {
	if !slices.Contains(o.faults, why) {
		o.faults = append(o.faults, why)
	}
}

// part is one part of a call, and whether an event shows it otherwise than the earlier ones left it.
type part struct {
	name    string
	differs bool
}

// fixedParts are those that nothing changes.
func (o *openCall) fixedParts(logged approval.Call) []part {
	return []part{
		{"agent", logged.Agent != o.agent},
		{"tool", logged.Tool != o.tool},
		{"requester", logged.Requester != o.requester || logged.Via != o.via},
		{"profile", profileOf(logged) != o.profile},
		{"time", !logged.RequestedAt.Equal(o.requestedAt)},
	}
}

// revisedParts are those that only an edit changes.
func (o *openCall) revisedParts(logged approval.Call) []part {
	return []part{
		{"revision", logged.Revision != o.revision},
		{"arguments", digestOf(string(logged.Arguments)) != o.arguments},
		{"facts", digestOf(string(logged.Facts)) != o.facts},
		{"team", logged.Team != o.team},
	}
}

func (o *openCall) requireUnchanged(parts []part) {
	var changed []string
	for _, p := range parts {
		if p.differs {
			changed = append(changed, p.name)
		}
	}
	if changed != nil {
		o.fault(fmt.Sprintf("Its record was changed outside the log: %s.", strings.Join(changed, ", ")))
	}
}
