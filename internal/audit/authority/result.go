package authority

import (
	"cmp"
	"slices"
	"time"
)

// Result is what a check found. Every count is of calls that ran, or may have.
type Result struct {
	Approved  int64 // were held, and had their approvals
	Unmatched int64 // of those: under a standing approval of which the log does not show whom or what it is for
	Allowed   int64 // were allowed by a rule, and ran as they were proposed
	Erased    int64 // were held, and have no content left
	Outside   int64 // were held, and are outside the pack's filters
	Failures  []Failure
	Grants    []Grant // that the approved calls rest on, in the log's order

	Damaged     int64 // events that bear on the check and could not be read
	FirstDamage error
}

// Passed reports whether the check found nothing wrong.
func (r Result) Passed() bool { return len(r.Failures) == 0 && r.Damaged == 0 }

// Failure is a call that ran without its approvals.
type Failure struct {
	CallID, Agent, Tool string
	At                  time.Time // when it started
	Reasons             []string  // sentences, which name the people
}

// Kind is the way in which an event gave authority.
type Kind string

// The kinds.
const (
	KindRole     Kind = "role"
	KindEnabling Kind = "enabling" // of an account that was disabled
	KindLoan     Kind = "loan"
	KindStanding Kind = "standing approval"
	KindVersion  Kind = "version" // of the rules and roles
)

// Grant is an event that gave authority. The check takes its word, so a person should look it over.
type Grant struct {
	Kind         Kind
	Name         string // the role, the lent roles, the standing approval's tool, or the version's hash
	By, To       string
	EventID      int64
	At, SealedAt time.Time
	Until        time.Time // of a loan or a standing approval
	Calls        int64     // that rest on it

	place int64
}

func newGrant(e event, kind Kind, to, name string) *Grant {
	return &Grant{Kind: kind, Name: name, By: e.Actor, To: to, EventID: e.envelope.ID, At: e.At, SealedAt: e.envelope.SealedAt, place: e.place}
}

// Result returns what the events so far show. Later ones do not change it.
func (c *Checker) Result() Result {
	r := c.result
	r.Failures = slices.Clip(r.Failures)
	for _, grant := range c.relied {
		r.Grants = append(r.Grants, *grant)
	}
	slices.SortStableFunc(r.Grants, func(a, b Grant) int { return cmp.Compare(a.place, b.place) })
	return r
}

// relyOn counts one call towards each grant that its approvals rest on.
func (c *Checker) relyOn(counted []given) {
	var grants []*Grant
	for _, g := range counted {
		for _, grant := range append(g.grants, g.version.grant) {
			if !slices.Contains(grants, grant) {
				grants = append(grants, grant)
			}
		}
		if g.unmatched {
			c.result.Unmatched++
		}
	}
	for _, grant := range grants {
		if grant.Calls == 0 {
			c.relied = append(c.relied, grant)
		}
		grant.Calls++
	}
}
