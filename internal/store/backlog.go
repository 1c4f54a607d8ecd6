package store

import (
	"context"
	"time"

	"countersign/internal/approval"
)

// CountPending returns how many of a requester's calls are undecided.
func (q Queries) CountPending(ctx context.Context, requester string) (int, error) {
	var n int
	err := q.reading("calls").get(ctx, &n, `SELECT count(*) FROM calls WHERE decision = 'pending' AND requester = $1`, requester)
	return n, err
}

// Unsettled counts the calls whose end is not known.
type Unsettled struct{ Unknown, Accepted int }

// Unsettled reads only indexes, where Backlog reads every pending call.
func (q Queries) Unsettled(ctx context.Context) (Unsettled, error) {
	return one(ctx, q, func(u *Unsettled) []any { return []any{&u.Unknown, &u.Accepted} },
		`SELECT (SELECT count(*) FROM calls WHERE outcome = 'unknown'), (SELECT count(*) FROM calls WHERE outcome = 'accepted')`)
}

// Backlog is what waits for people.
type Backlog struct {
	Pending  int
	Stranded int
	Oldest   time.Time // when the longest-waiting call was requested
	Unsettled
}

// Backlog counts the pending, the stranded and the unsettled calls.
func (q Queries) Backlog(ctx context.Context) (Backlog, error) {
	b, err := one(ctx, q, func(b *Backlog) []any { return []any{&b.Pending, micros{&b.Oldest}} },
		`SELECT count(*), min(requested_at) FROM calls WHERE decision = 'pending'`)
	if err == nil {
		b.Stranded, err = q.CountStranded(ctx)
	}
	if err == nil {
		b.Unsettled, err = q.Unsettled(ctx)
	}
	return b, err
}

// CountStranded returns how many pending calls no enabled person can approve.
func (q Queries) CountStranded(ctx context.Context) (int, error) {
	var n int
	err := q.get(ctx, &n, `SELECT count(*) FROM calls WHERE stranded AND decision = 'pending'`)
	return n, err
}

// StrandedGroup is stranded calls that are alike. It has nothing of their content.
type StrandedGroup struct {
	Tool, Agent, Team, Rule string
	Calls                   int
	Since                   time.Time // when the oldest was requested
	OldestID                string
}

// StrandedGroups returns the groups that have waited longest.
func (q Queries) StrandedGroups(ctx context.Context, limit int) ([]StrandedGroup, error) {
	fields := func(g *StrandedGroup) []any {
		return []any{&g.Tool, &g.Agent, &g.Team, &g.Rule, &g.Calls, micros{&g.Since}, &g.OldestID}
	}
	return all(ctx, q, fields, `
		SELECT tool, agent, team, rule, count(*), min(requested_at), min(id) FROM calls WHERE stranded AND decision = 'pending'
		GROUP BY tool, agent, team, rule ORDER BY min(requested_at), min(id) LIMIT $1`, limit)
}

// AwaitingReview returns the next calls after a given one that wait for a reviewer, without their content.
func (q Queries) AwaitingReview(ctx context.Context, after approval.Call, limit int) ([]approval.Call, error) {
	due := dueAt(after)
	if after.ID == "" {
		due = 0
	}
	return all(ctx, q, callFields, `
		SELECT `+shortColumns(0)+` FROM calls WHERE decision = 'pending' AND verdict = 'review' AND (due_at, id) > ($1, $2)
		ORDER BY due_at, id LIMIT $3`, due, after.ID, limit)
}
