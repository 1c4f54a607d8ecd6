package rules

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// Total is one rolling total that a call belongs to.
type Total struct {
	Per    string // the rule's expression, as it is written
	Value  string // what it came to for this call, for display
	Key    string // equal for calls of one tool with equal values of one expression
	Within time.Duration

	Amount decimal.Decimal // of the calls added so far
	Count  int
}

// Plus returns the total with one more call. An amount that is missing or negative adds nothing.
func (t Total) Plus(a approval.Amount) Total {
	amount, _ := a.Countable()
	t.Amount, t.Count = t.Amount.Add(amount), t.Count+1
	return t
}

// Same reports whether both are totals of the same calls.
func (t Total) Same(other Total) bool { return t.Key == other.Key && t.Within == other.Within }

// TotalsKept returns each distinct total that the rules keep of a tool's calls.
// Their Per has its variables expanded: compare it, but do not show it.
func (s *Set) TotalsKept(tool string) []config.Total {
	var kept []config.Total
	for _, r := range s.rules {
		if r.per != nil && approval.MatchAny(r.Tools, tool) && !slices.Contains(kept, *r.Total) {
			kept = append(kept, *r.Total)
		}
	}
	return kept
}

// LongestWindow returns how far back any total reaches.
func (s *Set) LongestWindow() (longest time.Duration) {
	for _, r := range s.rules {
		if r.per != nil {
			longest = max(longest, r.Total.Within)
		}
	}
	return longest
}

// Totals returns, still empty, the totals that the call counts in. They span agents,
// so a rule for another agent has one too. Those that differ only in Within share a Key.
func (s *Set) Totals(in Input) []Total {
	var totals []Total
	var vars map[string]any
	for _, r := range s.rules {
		if r.per == nil || !approval.MatchAny(r.Tools, in.Tool) {
			continue
		}
		if vars == nil {
			vars = variables(in)
		}
		if total, err := r.total(in.Tool, vars); err == nil && !slices.ContainsFunc(totals, total.Same) {
			totals = append(totals, total)
		}
	}
	return totals
}

const maxShownValue = 200

func (r rule) total(tool string, vars map[string]any) (Total, error) {
	value, err := r.per.eval(vars)
	if err != nil {
		return Total{}, err
	}
	canonical, err := canonicalJSON(value)
	if err != nil {
		return Total{}, err
	}
	shown := canonical
	if text := ""; json.Unmarshal([]byte(canonical), &text) == nil && text != "" {
		shown = text
	}
	if len(shown) > maxShownValue {
		shown = approval.Prefix(shown, maxShownValue) + "…"
	}
	return Total{Per: r.per.written, Value: approval.Clean(shown), Key: approval.Hash(tool, r.Total.Per, canonical), Within: r.Total.Within}, nil
}

// evaluation is one call on its way down the rules.
type evaluation struct {
	Input
	vars      map[string]any
	others    []Total
	hasAmount bool   // the tool declares one
	first     *Total // the first that a rule looked at
}

// try reports whether the rule matches, and the total that it looked at.
func (e *evaluation) try(r rule) (matched bool, total *Total, err error) {
	if r.per != nil {
		if total, err = e.bindTotal(r); err != nil {
			return false, total, err
		}
	}
	if r.when == nil {
		return true, total, nil
	}
	matched, err = r.when.holds(e.vars)
	return matched, total, err
}

func (e *evaluation) bindTotal(r rule) (*Total, error) {
	total, err := r.total(e.Tool, e.vars)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(e.others, total.Same); i >= 0 {
		total = e.others[i]
	}
	total = total.Plus(e.Amount)
	e.first = cmp.Or(e.first, &total)
	// A tool without an amount has none to miss, so its calls can still be counted.
	measured := e.hasAmount || e.Amount != "" || r.when.uses("total")
	if _, ok := e.Amount.Countable(); !ok && measured {
		return &total, errors.New("the amount is missing or negative")
	}
	e.vars["total"], e.vars["count"] = number(total.Amount.Rat()), total.Count
	return &total, nil
}

func (e *evaluation) withTotal(result Result, own *Total) Result {
	result.Total = cmp.Or(own, e.first)
	return result
}
