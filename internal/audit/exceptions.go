package audit

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/shopspring/decimal"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Exception is a kind of call that deserves a second look.
type Exception string

// The exceptions.
const (
	OutcomeUnknown Exception = "unknown"
	LetDown        Exception = "failed" // approved, then failed or not run
	EditedUp       Exception = "edited-up"
	Hasty          Exception = "hasty"  // approved within ten seconds
	JustUnder      Exception = "series" // of allowed calls just under a threshold
)

// editedWindow is small because each edited call is read whole.
const editedWindow = 200

// Exceptions returns a page of the calls of a kind.
func (l *Log) Exceptions(ctx context.Context, by approval.Actor, kind Exception, q Query) (found Found, err error) {
	if err := l.Authorize(by); err != nil {
		return found, err
	}
	s := l.search(q, store.LensAll)
	switch kind {
	case OutcomeUnknown:
		s.Lens = store.LensUnknown
	case LetDown:
		s.Lens = store.LensLetDown
	case Hasty:
		s.Lens = store.LensHasty
	case EditedUp:
		s.Lens, s.Keep, s.Window = store.LensEdited, l.raised, editedWindow
	case JustUnder:
		if s.Series = l.Bands(); len(s.Series) == 0 {
			return found, nil
		}
	default:
		return found, approval.Errorf(approval.NotFound, "There is no such list of exceptions.")
	}
	found.Found, err = l.db.SearchCalls(ctx, s)
	return found, err
}

// AskedAmount returns the amount that a call was proposed with, or "".
func (l *Log) AskedAmount(c approval.Call) approval.Amount {
	argument := l.policy.Snapshot().AmountArgument(c.Tool)
	if argument == "" {
		return ""
	}
	return approval.Amount(c.OriginalArguments.Get(argument))
}

func (l *Log) raised(c approval.Call) bool {
	asked, wasNumber := l.AskedAmount(c).Decimal()
	approved, isNumber := c.Amount.Decimal()
	return wasNumber && isNumber && approved.GreaterThan(asked)
}

// Band is the amounts of a tool's calls that are just under a threshold.
type Band = store.Band

// Bands returns the top tenth below each number that a rule compares a tool's amount or total with.
func (l *Log) Bands() []Band {
	p := l.policy.Snapshot()
	var bands []Band
	for _, tool := range slices.Sorted(maps.Keys(p.Config.Tools)) {
		for _, threshold := range thresholds(p, tool) {
			band := Band{Tool: tool, Low: approval.Amount(threshold.Mul(decimal.New(9, -1)).String()), High: approval.Amount(threshold.String())}
			if threshold.IsPositive() && !slices.Contains(bands, band) {
				bands = append(bands, band)
			}
		}
	}
	return bands
}

func thresholds(p *policy.Snapshot, tool string) (found []decimal.Decimal) {
	argument := p.AmountArgument(tool)
	if argument == "" {
		return nil
	}
	const number, compared = `\b(\d+(?:\.\d+)?)\b`, `\s*[<>]=?\s*`
	amount := `\b(?:total|args\.` + regexp.QuoteMeta(argument) + `)\b`
	comparison := regexp.MustCompile(amount + compared + number + `|` + number + compared + amount)
	for _, rule := range p.Config.Rules {
		if approval.MatchAny(rule.Tools, tool) {
			for _, match := range comparison.FindAllStringSubmatch(rule.When, -1) {
				found = append(found, decimal.RequireFromString(match[1]+match[2]))
			}
		}
	}
	return found
}

// Refusals returns a page of the refused attempts to decide, newest first, and
// the cursor for those before them.
func (l *Log) Refusals(ctx context.Context, by approval.Actor, q Query) (entries []Entry, next string, err error) {
	if err := l.Authorize(by); err != nil {
		return nil, "", err
	}
	records, next, err := l.db.LatestOfType(ctx, approval.EventRefused, q.Filter, q.After, pageSize)
	if err != nil {
		return nil, "", err
	}
	entries = make([]Entry, len(records))
	erasures := &erasures{log: l}
	for i, r := range records {
		if entries[i], err = entryOf(ctx, r, erasures); err != nil {
			return nil, "", err
		}
	}
	return entries, next, nil
}
