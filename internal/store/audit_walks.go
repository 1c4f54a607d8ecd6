package store

import (
	"context"
	"math"
	"strings"

	"countersign/internal/approval"
)

// bySeq returns the condition and order for the sealed events after last and
// below size. It would not pass over a second event with the same seq.
func bySeq(last *approval.Record, size int64, args *params) string {
	seq, id := int64(math.MinInt64), int64(math.MinInt64)
	if last != nil {
		seq, id = last.Seq, last.ID
	}
	return ` WHERE e.seq IS NOT NULL AND e.seq >= ` + args.add(seq) + ` AND e.id <> ` + args.add(id) + ` AND e.seq < ` + args.add(size) + ` ORDER BY e.seq`
}

// SealedRecords walks the events of a checkpoint of the given size, in their order.
func (q Queries) SealedRecords(ctx context.Context, size int64) Records {
	return walk(ctx, q, recordFields, itself, func(last *approval.Record) (string, params) {
		var args params
		query := `SELECT ` + recordColumns + ` FROM audit_events e` + withContent + bySeq(last, size, &args)
		return query, args
	})
}

// RecordsBeyond walks the events so far that a checkpoint of the given size does not cover, sealed or not, in the order in which they were logged.
func (q Queries) RecordsBeyond(ctx context.Context, size int64) Records {
	return func(yield func(approval.Record, error) bool) {
		var ids struct {
			First int64 `db:"first"`
			Last  int64 `db:"last"`
		}
		// Whatever an event up to the last has read was committed before this, so no page can miss it.
		err := q.get(AllowLong(ctx), &ids, `
			SELECT coalesce(min(id), 1) AS first, coalesce(max(id), 0) AS last FROM (
				SELECT id FROM audit_events WHERE seq IS NULL UNION ALL SELECT id FROM audit_events WHERE seq IS NOT NULL AND seq >= $1) beyond`, size)
		if err != nil {
			yield(approval.Record{}, err)
			return
		}
		walk(ctx, q, recordFields, itself, func(last *approval.Record) (string, params) {
			args := params{ids.First, ids.Last, size}
			if last != nil {
				args[0] = last.ID + 1
			}
			return `SELECT ` + recordColumns + ` FROM audit_events e` + withContent + `
				WHERE e.id BETWEEN $1 AND $2 AND coalesce(e.seq, $3) >= $3 ORDER BY e.id`, args
		})(yield)
	}
}

// PackRecords is SealedRecords with Last set, and with only the content that
// belongs in a pack with the filter.
func (q Queries) PackRecords(ctx context.Context, size int64, f approval.LogFilter) Records {
	s := SealedBelow(size)
	fields := func(r *approval.Record) []any { return append(recordFields(r), &r.Last) }
	return walk(ctx, q, fields, itself, func(last *approval.Record) (string, params) {
		var args params
		query := `
			SELECT ` + recordColumns + `, CASE WHEN e.decision = '' THEN FALSE ELSE e.id = ` + s.latest("e", &args) + ` END
			FROM audit_events e` + withContent + s.disclosed(f, &args) + bySeq(last, size, &args)
		return query, args
	})
}

// disclosed narrows the join of contents to the calls that the filter chooses,
// the other events of its period, and the lasting ones.
func (s Snapshot) disclosed(f approval.LogFilter, args *params) string {
	if f == (approval.LogFilter{}) {
		return ""
	}
	from, to := period(f)
	during := ` BETWEEN ` + args.add(from) + ` AND ` + args.add(to)
	return ` AND CASE WHEN e.decision = '' THEN e.at` + during + ` OR e.type IN ` + typeList(approval.LastingEvents(), args) + ` ELSE EXISTS (
		SELECT 1 FROM audit_events p JOIN audit_events z ON z.id = ` + s.latest("p", args) + `
		WHERE p.call_id = e.call_id AND p.type || '' = 'call.proposed' AND p.at + 0` + during + s.chooses(f, "z", args) + `) END`
}

func typeList(kinds []approval.EventType, args *params) string {
	list := make([]string, len(kinds))
	for i, kind := range kinds {
		list[i] = args.add(kind)
	}
	return "(" + strings.Join(list, ", ") + ")"
}

// CountErasures returns how many erasures the log holds.
func (q Queries) CountErasures(ctx context.Context) (int, error) {
	var n int
	err := q.get(AllowLong(ctx), &n, `SELECT count(*) FROM audit_events WHERE decision = '' AND type = $1`, approval.EventErased)
	return n, err
}
