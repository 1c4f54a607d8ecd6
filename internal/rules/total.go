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
	"countersign/internal/expr"
)

// Total is one rolling total that a call belongs to.
type Total struct {
	Per      string // the rule's expression, as it is written
	Value    string // what it came to for this call, for display
	Key      string // equal for calls of one tool with equal values of one expression
	Within   time.Duration
	Currency string // the only one that Amount adds up, if the call's tool has several

	Amount decimal.Decimal // of the calls added so far
	Count  int
}

// Plus returns the total with one more call. An amount that is missing or negative adds nothing.
func (t Total) Plus(a approval.Amount, currency string) Total {
	amount, _ := a.Countable()
	return t.PlusShare(approval.Share{Currency: currency, Amount: amount, Count: 1})
}

// PlusShare returns the total with more calls.
func (t Total) PlusShare(s approval.Share) Total {
	t.Amount, t.Count = t.Amount.Add(t.Adds(s)), t.Count+s.Count
	return t
}

// Adds returns what a share adds to the total's amount: nothing if it is in another currency.
func (t Total) Adds(s approval.Share) decimal.Decimal {
	if t.Currency == "" || s.Currency == "" || s.Currency == t.Currency {
		return s.Amount
	}
	return decimal.Zero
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
func (s *Set) Totals(in approval.Call) []Total {
	var totals []Total
	var vars expr.Vars
	for _, r := range s.rules {
		if r.per == nil || !approval.MatchAny(r.Tools, in.Tool) {
			continue
		}
		if vars == nil {
			vars = expr.VarsOf(in)
		}
		if total, err := r.total(in, vars); err == nil && !slices.ContainsFunc(totals, total.Same) {
			totals = append(totals, total)
		}
	}
	return totals
}

const maxShownValue = 200

// shownValue words the value of a per.
func shownValue(canonical string) string {
	shown := canonical
	if text := ""; json.Unmarshal([]byte(canonical), &text) == nil && text != "" {
		shown = text
	}
	if len(shown) > maxShownValue {
		shown = approval.Prefix(shown, maxShownValue) + "…"
	}
	return approval.Clean(shown)
}

func (r rule) total(c approval.Call, vars expr.Vars) (Total, error) {
	canonical, err := r.per.Key(vars)
	if err != nil {
		return Total{}, err
	}
	total := Total{Per: r.per.Written, Value: shownValue(canonical), Key: approval.Hash(c.Tool, r.Total.Per, canonical), Within: r.Total.Within}
	if c.CurrencyVaries {
		total.Currency = c.Currency
	}
	return total, nil
}

// evaluation is one call on its way down the rules.
type evaluation struct {
	call      approval.Call
	vars      expr.Vars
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
	matched, err = r.when.Holds(e.vars)
	return matched, total, err
}

func (e *evaluation) bindTotal(r rule) (*Total, error) {
	total, err := r.total(e.call, e.vars)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(e.others, total.Same); i >= 0 {
		total = e.others[i]
	}
	total = total.Plus(e.call.Amount, e.call.Currency)
	e.first = cmp.Or(e.first, &total)
	// A tool without an amount has none to miss, so its calls can still be counted.
	measured := e.hasAmount || e.call.Amount != "" || r.when.Uses("total")
	if _, ok := e.call.Amount.Countable(); !ok && measured {
		return &total, errors.New("the amount is missing or negative")
	}
	e.vars.SetTotal(total.Amount.Rat(), total.Count)
	return &total, nil
}

func (e *evaluation) withTotal(result Result, own *Total) Result {
	result.Total = cmp.Or(own, e.first)
	return result
}
