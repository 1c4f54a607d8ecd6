package rules

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"countersign/internal/approval"
)

// Tally is one rolling total that a call belongs to.
type Tally struct {
	Per    string // the rule's expression, as it is written
	Value  string // what it came to for this call, for display
	Key    string // equal for calls of one tool with equal values of one expression
	Within time.Duration
}

// Sum is the amount and number of the calls in a tally.
type Sum struct {
	Amount decimal.Decimal
	Count  int
}

// Measure is a total that the rules keep.
type Measure struct {
	Tools  []string
	Per    string // with its variables expanded: compare it or hash it, but do not show it
	Within time.Duration
}

// Measures returns each distinct total, so that calls made before it was configured can be added to it.
func (s *Set) Measures() []Measure {
	var measures []Measure
	for _, r := range s.rules {
		if r.per == nil {
			continue
		}
		if !slices.ContainsFunc(measures, func(m Measure) bool {
			return m.Per == r.Total.Per && m.Within == r.Total.Within && slices.Equal(m.Tools, r.Tools)
		}) {
			measures = append(measures, Measure{slices.Clone(r.Tools), r.Total.Per, r.Total.Within})
		}
	}
	return measures
}

// Tallies returns the totals that the call counts in. They span agents, so a rule
// for another agent has its tally too. Tallies that differ only in Within share a Key.
func (s *Set) Tallies(in Input) []Tally {
	var tallies []Tally
	var vars map[string]any
	for _, r := range s.rules {
		if r.per == nil || !approval.MatchAny(r.Tools, in.Tool) {
			continue
		}
		if vars == nil {
			vars = variables(in)
		}
		if tally, err := r.tally(in.Tool, vars); err == nil && !slices.Contains(tallies, tally) {
			tallies = append(tallies, tally)
		}
	}
	return tallies
}

const maxShownValue = 200

func (r rule) tally(tool string, vars map[string]any) (Tally, error) {
	value, err := r.per.eval(vars)
	if err != nil {
		return Tally{}, err
	}
	canonical, err := canonicalJSON(value)
	if err != nil {
		return Tally{}, err
	}
	shown := canonical
	if text := ""; json.Unmarshal([]byte(canonical), &text) == nil && text != "" {
		shown = text
	}
	if len(shown) > maxShownValue {
		shown = approval.Prefix(shown, maxShownValue) + "…"
	}
	return Tally{r.per.written, approval.Clean(shown), approval.Hash(tool, r.Total.Per, canonical), r.Total.Within}, nil
}

// evaluation is one call on its way down the rules.
type evaluation struct {
	Input
	vars      map[string]any
	others    map[Tally]Sum
	hasAmount bool   // the tool declares one
	first     *Tally // the first that a rule looked at
}

// try reports whether the rule matches, and the tally that it looked at.
func (e *evaluation) try(r rule) (matched bool, tally *Tally, err error) {
	if r.per != nil {
		if tally, err = e.bindTotal(r); err != nil {
			return false, tally, err
		}
	}
	if r.when == nil {
		return true, tally, nil
	}
	matched, err = r.when.holds(e.vars)
	return matched, tally, err
}

func (e *evaluation) bindTotal(r rule) (*Tally, error) {
	tally, err := r.tally(e.Tool, e.vars)
	if err != nil {
		return nil, err
	}
	if e.first == nil {
		e.first = &tally
	}
	// A tool without an amount has none to miss, so its calls can still be counted.
	measured := e.hasAmount || e.Amount != "" || r.when.uses("total")
	if _, ok := e.Amount.Countable(); !ok && measured {
		return &tally, errors.New("the amount is missing or negative")
	}
	sum := e.sum(tally)
	e.vars["total"], e.vars["count"] = number(sum.Amount.Rat()), sum.Count
	return &tally, nil
}

func (e *evaluation) sum(tally Tally) Sum {
	amount, _ := e.Amount.Countable()
	others := e.others[tally]
	return Sum{others.Amount.Add(amount), others.Count + 1}
}

func (e *evaluation) withTotal(result Result, own *Tally) Result {
	if result.Tally = own; own == nil {
		result.Tally = e.first
	}
	if result.Tally != nil {
		result.Total = e.sum(*result.Tally)
	}
	return result
}
