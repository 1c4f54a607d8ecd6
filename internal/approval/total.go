package approval

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// Total is the rolling total that a rule saw, this call included.
type Total struct {
	Per    string    `json:"per"`   // the rule's expression
	Value  string    `json:"value"` // what it came to for this call
	Since  time.Time `json:"since"`
	Amount Amount    `json:"amount"`
	Count  int       `json:"count"`
	Calls  []string  `json:"calls"` // the latest of the other calls in it

	OtherTeams []TeamShare `json:"other_teams,omitempty"` // what teams other than the call's own add to it
	Partial    bool        `json:"partial,omitempty"`     // the rule saw more, of teams that the reader does not
	Closed     int         `json:"-"`                     // how many of Calls were left out, because the reader may not open them
}

// TeamShare is one team's part of a total.
type TeamShare struct {
	Team   string   `json:"team"` // empty for calls without one
	Amount Amount   `json:"amount"`
	Count  int      `json:"count"`
	Calls  []string `json:"calls"` // those among the total's Calls
}

// Without returns the total less the shares of the teams that are hidden.
func (t Total) Without(hidden func(team string) bool) *Total {
	shares := t.OtherTeams
	t.OtherTeams, t.Calls = nil, slices.Clone(t.Calls)
	for _, share := range shares {
		if !hidden(share.Team) {
			t.OtherTeams = append(t.OtherTeams, share)
			continue
		}
		t.Amount, t.Count, t.Partial = Amount(t.Amount.counted().Sub(share.Amount.counted()).String()), t.Count-share.Count, true
		t.Calls = slices.DeleteFunc(t.Calls, func(id string) bool { return slices.Contains(share.Calls, id) })
	}
	return &t
}

// Naming returns the total with only those of its calls named that are open to the reader.
func (t Total) Naming(open map[string]bool) *Total {
	only := func(ids []string) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !open[id] })
	}
	named := only(t.Calls)
	t.Calls, t.Closed, t.OtherTeams = named, len(t.Calls)-len(named), slices.Clone(t.OtherTeams)
	for i, share := range t.OtherTeams {
		t.OtherTeams[i].Calls = only(share.Calls)
	}
	return &t
}

// Plus returns the share with more calls, which added the amount to its total.
func (s TeamShare) Plus(amount decimal.Decimal, calls int) TeamShare {
	s.Amount, s.Count = Amount(s.Amount.counted().Add(amount).String()), s.Count+calls
	return s
}

func (a Amount) counted() decimal.Decimal {
	d, _ := a.Countable()
	return d
}
