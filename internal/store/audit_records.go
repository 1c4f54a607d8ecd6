package store

import (
	"context"
	"errors"
	"iter"
	"math"

	"countersign/internal/approval"
)

// A walk through the log reads it in pages of at most this many rows and about
// this much content, and holds no connection between them.
const (
	pageRows  = 1000
	pageBytes = 4 << 20
)

// The event is e, and its content c.
const (
	envelopeColumns = `coalesce(e.seq, -1), e.id, e.type, e.at, e.sealed_at, e.call_id, e.agent, e.tool, e.rule, e.decision,
		e.outcome, e.reviewer, e.content_sha256`
	recordColumns = envelopeColumns + `, e.hashes, coalesce(c.salt, ''), coalesce(c.body, '')`
	withContent   = ` LEFT JOIN audit_contents c ON c.logged_at = e.at AND c.sha256 = e.content_sha256`
)

func envelopeFields(r *approval.Record) []any {
	return []any{&r.Seq, &r.ID, &r.Type, micros{&r.At}, micros{&r.SealedAt}, &r.CallID, &r.Agent, &r.Tool, &r.Rule, &r.Decision,
		&r.Outcome, &r.Reviewer, &r.ContentSHA256}
}

func recordFields(r *approval.Record) []any {
	return append(envelopeFields(r), &r.Hashes, &r.Salt, &r.Body)
}

// Records is a walk through events. It ends at the first error.
type Records = iter.Seq2[approval.Record, error]

var errPageFull = errors.New("page full")

// walk yields the rows of one query after another. next gives the query for
// the rows after the last one, which is nil at first.
func walk[T any](ctx context.Context, q Queries, fields func(*T) []any, record func(T) approval.Record, next func(last *T) (string, params)) Records {
	return func(yield func(approval.Record, error) bool) {
		var last *T
		for {
			query, args := next(last)
			var page []T
			size := 0
			err := each(AllowLong(ctx), q, fields, func(v T) error {
				page = append(page, v)
				if size += len(record(v).Body); size > pageBytes {
					return errPageFull
				}
				return nil
			}, query+" LIMIT "+args.add(pageRows), args...)
			if err != nil && !errors.Is(err, errPageFull) {
				yield(approval.Record{}, err)
				return
			}
			for _, v := range page {
				if !yield(record(v), nil) {
					return
				}
			}
			if err == nil && len(page) < pageRows {
				return
			}
			last = &page[len(page)-1]
		}
	}
}

func itself(r approval.Record) approval.Record { return r }

// Snapshot fixes which events a reader sees, while the log grows.
type Snapshot struct {
	column string
	below  int64
}

// SealedBelow is the snapshot of a checkpoint of the given size.
func SealedBelow(size int64) Snapshot { return Snapshot{"seq", size} }

// Snapshot returns one of all events so far, sealed or not.
func (q Queries) Snapshot(ctx context.Context) (Snapshot, error) {
	s := Snapshot{column: "id"}
	err := q.get(ctx, &s.below, `SELECT coalesce(max(id), 0) + 1 FROM audit_events`)
	return s, err
}

// holds is the condition for an event. Adding 0 keeps planners from walking
// this column's index instead of the call's.
func (s Snapshot) holds(event string, args *params) string {
	return event + "." + s.column + " + 0 < " + args.add(s.below)
}

// latest is the id of the last event that holds the same call as the given one.
func (s Snapshot) latest(event string, args *params) string {
	return `(SELECT max(l.id + 0) FROM audit_events l WHERE l.call_id = ` + event + `.call_id AND l.decision <> '' AND ` + s.holds("l", args) + `)`
}

// period returns the filter's ends in microseconds.
func period(f approval.LogFilter) (from, to int64) {
	from, to = math.MinInt64, math.MaxInt64
	if !f.From.IsZero() {
		from = f.From.UnixMicro()
	}
	if !f.To.IsZero() {
		to = f.To.UnixMicro()
	}
	return from, to
}

// chooses is the filter, but for its period, as conditions on a call's proposal p
// and its latest event. Envelopes have no team, and an edit may have changed it since
// the snapshot, so edited calls of any team pass: their content must decide.
func (s Snapshot) chooses(f approval.LogFilter, latest string, args *params) string {
	where := equalities(args, "p.agent", f.Agent, "p.tool", f.Tool, latest+".decision", string(f.Decision))
	if f.Reviewer != "" {
		where += ` AND ` + s.reviewedBy(args.add(f.Reviewer), args)
	}
	if f.Team != "" {
		where += ` AND EXISTS (SELECT 1 FROM calls t WHERE t.id = p.call_id
			AND (t.team = ` + args.add(f.Team) + ` OR t.revision > 1 AND t.requester <> ` + args.add(approval.Erased) + `))`
	}
	return where
}

// reviewedBy also finds a lender, and the giver of a standing approval. No envelope names
// those, so a checkpoint's snapshot, from which a verifier must choose the same calls, does not.
func (s Snapshot) reviewedBy(reviewer string, args *params) string {
	inPerson := `EXISTS (SELECT 1 FROM audit_events r WHERE r.call_id = p.call_id AND r.type = 'call.reviewed'
		AND r.reviewer = ` + reviewer + ` AND ` + s.holds("r", args) + `)`
	if s.column == "seq" {
		return inPerson
	}
	return `(` + inPerson + ` OR EXISTS (SELECT 1 FROM call_reviewers r JOIN calls t ON t.id = r.id
		WHERE r.reviewer = ` + reviewer + ` AND r.requested_at = p.at AND r.id = p.call_id
			AND (t.by_loan OR t.standing <> '') AND t.requester <> r.reviewer AND t.via <> r.reviewer))`
}

// equalities returns " AND column = value" for each pair whose value is not empty.
func equalities(args *params, pairs ...string) string {
	var where string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			where += " AND " + pairs[i] + " = " + args.add(pairs[i+1])
		}
	}
	return where
}

// LatestRecords walks the latest event of each call that the filter chooses,
// by the time of its proposal and then by call id.
func (q Queries) LatestRecords(ctx context.Context, s Snapshot, f approval.LogFilter) Records {
	type row struct {
		proposed int64
		approval.Record
	}
	fields := func(r *row) []any { return append(recordFields(&r.Record), &r.proposed) }
	from, to := period(f)
	return walk(ctx, q, fields, func(r row) approval.Record { return r.Record }, func(last *row) (string, params) {
		args := params{from, "", to}
		if last != nil {
			args = params{last.proposed, last.CallID, to}
		}
		return `
			SELECT ` + recordColumns + `, p.at FROM audit_events p JOIN audit_events e ON e.id = ` + s.latest("p", &args) + withContent + `
			WHERE p.type = 'call.proposed' AND (p.at, p.call_id) > ($1, $2) AND p.at <= $3` + s.chooses(f, "e", &args) + `
			ORDER BY p.at, p.call_id`, args
	})
}

// AccessRecords walks the events of a period that hold no call, oldest first:
// those of one type or, if that is empty, all.
func (q Queries) AccessRecords(ctx context.Context, s Snapshot, f approval.LogFilter, only approval.EventType) Records {
	from, to := period(f)
	return walk(ctx, q, recordFields, itself, func(last *approval.Record) (string, params) {
		args := params{from, int64(math.MinInt64), to}
		if last != nil {
			args = params{last.At.UnixMicro(), last.ID, to}
		}
		return `
			SELECT ` + recordColumns + ` FROM audit_events e` + withContent + `
			WHERE e.decision = '' AND (e.at, e.id) > ($1, $2) AND e.at <= $3 AND ` + s.holds("e", &args) + equalities(&args, "e.type", string(only)) + `
			ORDER BY e.at, e.id`, args
	})
}

// CallRecords walks the events of one call and the refused attempts to decide it.
func (q Queries) CallRecords(ctx context.Context, s Snapshot, callID string) Records {
	return walk(ctx, q, recordFields, itself, func(last *approval.Record) (string, params) {
		args := params{callID, int64(math.MinInt64)}
		if last != nil {
			args[1] = last.ID
		}
		return `
			SELECT ` + recordColumns + ` FROM audit_events e` + withContent + `
			WHERE e.call_id = $1 AND e.id + 0 > $2 AND ` + s.holds("e", &args) + ` ORDER BY e.id + 0`, args
	})
}

// Revisions returns a call's proposal and its reviews, in order.
func (q Queries) Revisions(ctx context.Context, callID string) ([]approval.Record, error) {
	return all(ctx, q, recordFields, `
		SELECT `+recordColumns+` FROM audit_events e`+withContent+`
		WHERE e.call_id = $1 AND e.type || '' IN ('call.proposed', 'call.reviewed') ORDER BY e.id + 0`, callID)
}
