package store

import (
	"context"
	"fmt"
	"time"

	"countersign/internal/approval"
)

const day = 24 * time.Hour

// WaitBands returns the upper ends of the bands in which times to decide are
// counted. One more band holds the rest. Their positions are stored.
func WaitBands() []time.Duration {
	return []time.Duration{10 * time.Second, time.Minute, 10 * time.Minute, time.Hour, 4 * time.Hour, day}
}

// CountDecisions adds the events sealed from seq on to the daily counts: each
// proposal, and each event that ends a wait.
func (tx *Tx) CountDecisions(ctx context.Context, seq int64) error {
	var bands string
	for i, end := range WaitBands() {
		bands += fmt.Sprintf(" WHEN at - asked < %d THEN %d", end.Microseconds(), i)
	}
	return tx.exec(ctx, fmt.Sprintf(`
		INSERT INTO daily_decisions (day, rule, decision, wait, calls)
		SELECT asked / %d, rule, decision, CASE WHEN type <> 'call.reviewed' THEN -1 %s ELSE %d END, count(*)
		FROM (
			SELECT e.type, e.at, e.rule, e.decision, CASE WHEN e.type = 'call.proposed' THEN e.at
				ELSE coalesce((SELECT p.at FROM audit_events p WHERE p.call_id = e.call_id AND p.decision <> '' ORDER BY p.call_id, p.id LIMIT 1), e.at) END AS asked
			FROM audit_events e
			WHERE e.seq IS NOT NULL AND e.seq >= $1 AND e.seq < $2 AND (e.type = 'call.proposed'
				OR e.type = 'call.reviewed' AND e.decision <> 'pending' OR e.decision IN ('expired', 'withdrawn'))
		) d WHERE TRUE GROUP BY 1, 2, 3, 4
		ON CONFLICT (day, rule, decision, wait) DO UPDATE SET calls = daily_decisions.calls + excluded.calls`,
		day.Microseconds(), bands, len(WaitBands())), seq, seq+maxSealed)
}

// maxSealed is beyond any one batch. An upper end keeps planners on the index.
const maxSealed = 1 << 20

// DailyCount is how many calls of one day and rule got a decision within a band of time.
type DailyCount struct {
	Day      time.Time
	Rule     string
	Decision approval.Decision // Pending counts every call that was held, decided since or not
	Wait     int               // the position among WaitBands, or -1 if no person decided
	Calls    int
}

// DailyCounts visits the counts of the days from first to last, in UTC.
func (q Queries) DailyCounts(ctx context.Context, first, last time.Time, visit func(DailyCount)) error {
	fields := func(c *DailyCount) []any { return []any{micros{&c.Day}, &c.Rule, &c.Decision, &c.Wait, &c.Calls} }
	return each(ctx, q, fields, func(c DailyCount) error { visit(c); return nil },
		`SELECT day * $3, rule, decision, wait, calls FROM daily_decisions WHERE day BETWEEN $1 AND $2`,
		first.UnixMicro()/day.Microseconds(), last.UnixMicro()/day.Microseconds(), day.Microseconds())
}
