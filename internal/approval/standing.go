package approval

import "time"

// How many calls a standing approval lets through.
const (
	DefaultUses = 10
	MaxUses     = 100
)

// UnderStanding is no call's decision. In counts it takes the place of Approved for the calls that a standing approval let through.
const UnderStanding Decision = "standing"

// Standing is a standing approval: a reviewer's approval of later calls like one that they approved.
type Standing struct {
	ID       string    `json:"id"`
	By       string    `json:"by"`
	CallID   string    `json:"call"` // that it was given with
	GivenAt  time.Time `json:"given_at"`
	Until    time.Time `json:"until"`
	UpTo     Amount    `json:"up_to"` // for each call; empty if its tool has no amount
	Uses     int       `json:"uses"`
	UsesLeft int       `json:"uses_left"`
	EndedAt  time.Time `json:"ended_at,omitzero"` // if it was ended early

	// What a later call must have in common with that one.
	Rule           string   `json:"rule"`
	ReviewerRoles  []string `json:"reviewer_roles,omitempty"` // the rule's
	Agent          string   `json:"agent"`
	Tool           string   `json:"tool"`
	Team           string   `json:"team,omitempty"`
	Currency       string   `json:"currency,omitempty"`
	MinorUnits     bool     `json:"minor_units,omitempty"`
	Decimals       *int32   `json:"decimals,omitempty"`
	CurrencyVaries bool     `json:"currency_varies,omitempty"`
	Requester      string   `json:"requester,omitempty"`
	Via            string   `json:"via,omitempty"`
	Per            string   `json:"per"`             // the rule's expression
	Value          string   `json:"value,omitempty"` // what it came to

	Key     string `json:"-"` // equal for calls that have all that in common
	Version string `json:"-"` // of the rule, and of its tool's amount
}

// Over reports whether the standing approval has run out of time or was ended.
func (s Standing) Over(now time.Time) bool { return !s.EndedAt.IsZero() || !now.Before(s.Until) }

// Admits reports whether an amount is within the limit.
func (s Standing) Admits(a Amount) bool {
	if s.UpTo == "" {
		return a == ""
	}
	amount, countable := a.Countable()
	return countable && amount.LessThanOrEqual(s.UpTo.counted())
}

// Largest returns the call that takes most authority among those that it lets through.
func (s Standing) Largest() Call {
	return Call{
		Agent: s.Agent, Tool: s.Tool, Team: s.Team, Requester: s.Requester, Via: s.Via, Amount: s.UpTo,
		Currency: s.Currency, MinorUnits: s.MinorUnits, Decimals: s.Decimals, CurrencyVaries: s.CurrencyVaries,
		Verdict: VerdictReview, Rule: s.Rule, ApprovalsNeeded: 1, ReviewerRoles: s.ReviewerRoles,
	}
}

// StandingID returns the standing approval that let the call through, or "".
func (c Call) StandingID() string {
	if len(c.Reviews) == 0 {
		return ""
	}
	return c.Reviews[0].Standing
}

// StandingPage is some standing approvals, newest first, and the cursor for those after them.
type StandingPage struct {
	Standing []Standing
	Next     string // empty on the last page
}

// MarshalJSON writes the API's page.
func (p StandingPage) MarshalJSON() ([]byte, error) {
	return Marshal(struct {
		Standing []Standing `json:"standing_approvals"`
		Next     *string    `json:"next"`
	}{orEmpty(p.Standing), OrNull(p.Next)})
}
