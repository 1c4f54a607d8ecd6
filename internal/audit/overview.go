package audit

import (
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

const (
	day         = 24 * time.Hour
	defaultDays = 30
	maxDays     = 366
)

// Counted lists all that Counts tells apart.
func Counted() []approval.Decision {
	all := approval.Decisions()
	return slices.Insert(all, slices.Index(all, approval.Approved), approval.UnderStanding)
}

// Counts are numbers of calls by decision.
type Counts map[approval.Decision]int

// Of adds up the calls with any of the decisions.
func (c Counts) Of(decisions ...approval.Decision) (n int) {
	for _, d := range decisions {
		n += c[d]
	}
	return n
}

// Decided counts the calls that a person decided.
func (c Counts) Decided() int { return c.Of(approval.Approved, approval.Edited, approval.Rejected) }

// Overview counts the sealed calls of some whole days, in UTC.
type Overview struct {
	First, Last time.Time
	Total       Counts
	Own         Counts                // of Total, those that their own requester confirmed, edited or declined
	Days        []Counts              // from First on
	Rules       map[string]RuleCounts // of the calls that each held, once they have ended; "" for no rule
	Waits       []Wait
	Unsettled   store.Unsettled // of this moment, whatever the period
}

// RuleCounts is the calls of one rule, and those of them that their own requester decided.
type RuleCounts struct{ Total, Own Counts }

// Reviewed counts the calls that a reviewer decided.
func (o Overview) Reviewed() int { return o.Total.Decided() - o.Own.Decided() }

// Wait is how many calls a reviewer decided in less than Under, and no faster
// than the band before. The last band's Under is zero.
type Wait struct {
	Under time.Duration
	Calls int
}

// Today returns the start of the day, in UTC.
func (l *Log) Today() time.Time { return l.db.Now().Truncate(day) }

// Overview counts the calls of the filter's period, by default the last 30 days.
func (l *Log) Overview(ctx context.Context, by approval.Actor, f Filter) (Overview, error) {
	if err := l.Authorize(by); err != nil {
		return Overview{}, err
	}
	o := Overview{First: f.From.Truncate(day), Last: f.To.Truncate(day), Total: Counts{}, Own: Counts{}, Rules: map[string]RuleCounts{}}
	if f.To.IsZero() {
		o.Last = l.Today()
	}
	if f.From.IsZero() {
		o.First = o.Last.AddDate(0, 0, 1-defaultDays)
	}
	days := int(o.Last.Sub(o.First)/day) + 1
	if days < 1 || days > maxDays {
		return o, badField("from", "An overview covers 1 to %d days. Choose another first or last day.", maxDays)
	}
	for range days {
		o.Days = append(o.Days, Counts{})
	}
	unsettled, err := l.db.Unsettled(ctx)
	if err != nil {
		return o, err
	}
	o.Unsettled = unsettled
	// Read first, so that a seal in between cannot put these ahead of the totals.
	within, err := l.db.DecidedWithin(ctx, o.First, o.Last)
	if err != nil {
		return o, err
	}
	counts, err := l.db.DailyCounts(ctx, o.First, o.Last)
	for _, c := range counts {
		o.add(c)
	}
	faster := 0
	for i, under := range store.WaitBands() {
		o.Waits, faster = append(o.Waits, Wait{under, within[i] - faster}), within[i]
	}
	o.Waits = append(o.Waits, Wait{Calls: o.Reviewed() - faster})
	return o, err
}

func (o *Overview) add(c store.DailyCount) {
	count := func(d approval.Decision, n int) {
		o.Total[d] += n
		o.Days[c.Day.Sub(o.First)/day][d] += n
	}
	count(c.Decision, c.Calls)
	switch c.Decision {
	case approval.Allowed, approval.Blocked, approval.Invalid, approval.Pending:
		return
	}
	if c.Decision != approval.UnderStanding {
		count(approval.Pending, -c.Calls) // it was counted when it was held
	}
	o.Own[c.Decision] += c.Own
	if _, seen := o.Rules[c.Rule]; !seen {
		o.Rules[c.Rule] = RuleCounts{Counts{}, Counts{}}
	}
	o.Rules[c.Rule].Total[c.Decision] += c.Calls
	o.Rules[c.Rule].Own[c.Decision] += c.Own
}
