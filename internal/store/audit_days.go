package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"countersign/internal/approval"
)

const day = 24 * time.Hour

// WaitBands returns the times within which decisions are counted. Each has a column.
func WaitBands() []time.Duration {
	return []time.Duration{10 * time.Second, time.Minute, 10 * time.Minute, time.Hour, 4 * time.Hour, day}
}

// eachBand lists a piece of SQL for every band, given its seconds as %[1]d.
func eachBand(format string) string {
	var pieces []string
	for _, band := range WaitBands() {
		pieces = append(pieces, fmt.Sprintf(format, band/time.Second))
	}
	return strings.Join(pieces, ", ")
}

// CountDecisions adds the events sealed from one seq up to another to the daily
// counts: each proposal, and each event that ends a wait. A call counts under the
// day and rule of its proposal, whatever rule an edit moved it to.
func (tx *Tx) CountDecisions(ctx context.Context, from, below int64) error {
	return tx.exec(ctx, `
		INSERT INTO daily_decisions (day, rule, decision, calls, own, `+eachBand(`in_%d`)+`)
		SELECT asked / $3, rule, decision, count(*), count(*) FILTER (WHERE type = 'call.reviewed' AND reviewer = ''),
			`+eachBand(`count(*) FILTER (WHERE reviewer <> '' AND at - asked < %d000000)`)+`
		FROM (
			SELECT e.type, e.at, e.reviewer, `+asProposed("at")+` AS asked, `+asProposed("rule")+` AS rule,
				CASE WHEN e.type = 'call.proposed' AND e.decision = 'approved' THEN '`+string(approval.UnderStanding)+`' ELSE e.decision END AS decision
			FROM audit_events e
			WHERE e.seq IS NOT NULL AND e.seq >= $1 AND e.seq < $2 AND (e.type = 'call.proposed'
				OR e.type = 'call.reviewed' AND e.decision <> 'pending' OR e.decision IN ('expired', 'withdrawn'))
		) d WHERE TRUE GROUP BY 1, 2, 3
		ON CONFLICT (day, rule, decision) DO UPDATE SET calls = daily_decisions.calls + excluded.calls,
			own = daily_decisions.own + excluded.own, `+
		eachBand(`in_%[1]d = daily_decisions.in_%[1]d + excluded.in_%[1]d`), from, below, day.Microseconds())
}

// asProposed is a column of the proposal of the call that the event e holds.
func asProposed(column string) string {
	return fmt.Sprintf(`CASE WHEN e.type = 'call.proposed' THEN e.%[1]s ELSE coalesce((
		SELECT p.%[1]s FROM audit_events p WHERE p.call_id = e.call_id AND p.type || '' = 'call.proposed' LIMIT 1), e.%[1]s) END`, column)
}

// DailyCount is how many calls of one day and rule got a decision.
type DailyCount struct {
	Day      time.Time
	Rule     string
	Decision approval.Decision // Pending counts every call that was held, decided since or not
	Calls    int
	Own      int // of those, how many their own requester decided
}

func dayOf(t time.Time) int64 { return t.UnixMicro() / day.Microseconds() }

// DailyCounts returns the counts of the days from first to last, in UTC.
func (q Queries) DailyCounts(ctx context.Context, first, last time.Time) ([]DailyCount, error) {
	fields := func(c *DailyCount) []any { return []any{micros{&c.Day}, &c.Rule, &c.Decision, &c.Calls, &c.Own} }
	return all(ctx, q, fields, `SELECT day * $3, rule, decision, calls, own FROM daily_decisions WHERE day BETWEEN $1 AND $2`,
		dayOf(first), dayOf(last), day.Microseconds())
}

// DecidedWithin returns how many calls of those days a reviewer decided within each of WaitBands.
func (q Queries) DecidedWithin(ctx context.Context, first, last time.Time) ([]int, error) {
	return one(ctx, q, func(counts *[]int) (fields []any) {
		*counts = make([]int, len(WaitBands()))
		for i := range *counts {
			fields = append(fields, &(*counts)[i])
		}
		return fields
	}, `SELECT `+eachBand(`coalesce(sum(in_%d), 0)`)+` FROM daily_decisions WHERE day BETWEEN $1 AND $2`, dayOf(first), dayOf(last))
}
