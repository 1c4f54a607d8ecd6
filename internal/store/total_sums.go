package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"countersign/internal/approval"
)

// A total is read as pieces: the longest spans of time within its window whose sums are kept, and the
// single calls between those. Whoever finds that a span took many pieces keeps its sum for the next
// reader, so their number grows only with the logarithm of the calls. Triggers delete the sums that
// a change makes wrong: see the table tally_sums.

// Window is the calls of a total that were judged after Since and, by time and then id, before Until and Call.
type Window struct {
	Tool, Key    string
	Since, Until time.Time
	Call         string // the id of the call that is judged, which is left out
}

const (
	manyPieces = 1000 // more than a window has once its sums are kept
	sumsAtOnce = 200
)

// SumOfTotal returns what the calls that count in a window come to.
func (tx *Tx) SumOfTotal(ctx context.Context, w Window) (approval.Sum, error) {
	pieces, err := tx.piecesOf(ctx, w, manyPieces)
	if err != nil {
		return approval.Sum{}, err
	}
	past := span{w.Since.UnixMicro() + 1, min(w.Until.UnixMicro(), tx.Now.UnixMicro())}
	if _, worthKeeping := join(pieces, past); len(worthKeeping) == 0 && len(pieces) < manyPieces {
		return sumOf(pieces)
	}
	// While another transaction changes the total, keeping is left to the next reader.
	mayKeep := tx.IsSQLite()
	if !mayKeep {
		if err := tx.get(ctx, &mayKeep, `SELECT tally_sums_try_lock($1, $2)`, w.Tool, w.Key); err != nil {
			return approval.Sum{}, err
		}
	}
	// The first reading may be cut short, and is from before the lock.
	if pieces, err = tx.piecesOf(ctx, w, math.MaxInt); err == nil && mayKeep {
		pieces, err = tx.keepSums(ctx, w.Key, pieces, past)
	}
	if err != nil {
		return approval.Sum{}, err
	}
	return sumOf(pieces)
}

// piecesOf returns a window's pieces, newest first. If there are more than the limit, it returns any of them.
func (q Queries) piecesOf(ctx context.Context, w Window, limit int) ([]*piece, error) {
	// The query hops back through the window. Each hop takes the kept sum that ends latest before the last
	// hop's start, and of those the longest. One that holds the call itself is of no use.
	next := func(column string) string {
		return `(SELECT ` + column + ` FROM tally_sums s
			WHERE key = $1 AND ends_at > $2 AND ends_at <= hops.starts_at AND ends_at - length > $2 AND ends_at + 0 <= $3
				AND (SELECT count(*) FROM own WHERE own.judged_at BETWEEN s.ends_at - s.length AND s.ends_at - 1) = 0
			ORDER BY s.ends_at DESC, s.length DESC LIMIT 1)`
	}
	kept := func(column string) string {
		return `(SELECT ` + column + ` FROM tally_sums WHERE key = $1 AND ends_at = hops.ends_at AND length = hops.ends_at - hops.starts_at)`
	}
	const inGap = `key = $1 AND judged_at > coalesce(hops.ends_at - 1, $2) AND judged_at < hops.gap_ends_at`
	gaps := `hops CROSS JOIN tallies t ON ` + inGap + ` CROSS JOIN calls c ON c.id = t.call_id`
	if !q.IsSQLite() { // left to itself it expects long gaps, and reads whole tables
		gaps = `hops, LATERAL (SELECT * FROM tallies WHERE ` + inGap + ` OFFSET 0) t,
			LATERAL (SELECT team, currency, outcome FROM calls WHERE id = t.call_id OFFSET 0) c`
	}
	var pieces []*piece
	fields := func(p *piece) []any {
		return []any{&p.start, &p.end, &p.shares, &p.latest, &p.id, &p.amount, &p.team, &p.currency, &p.counts}
	}
	add := func(p piece) error {
		p.own, pieces = p.id == w.Call, append(pieces, &p)
		return nil
	}
	err := each(ctx, q, fields, add, `
		WITH RECURSIVE own AS MATERIALIZED (SELECT judged_at FROM tallies WHERE call_id = $4 AND `+opaque("key")+` = $1 LIMIT 1),
		hops (starts_at, ends_at, gap_ends_at) AS (
			SELECT CAST($3 AS BIGINT) + 1, CAST(NULL AS BIGINT), CAST($2 AS BIGINT)
			UNION ALL
			SELECT `+next("ends_at - length")+`, `+next("ends_at")+`, starts_at FROM hops WHERE starts_at IS NOT NULL)
		SELECT starts_at, ends_at, `+kept("shares")+`, `+kept("latest")+`, '', '', '', '', TRUE FROM hops WHERE ends_at IS NOT NULL
		UNION ALL
		SELECT t.judged_at, t.judged_at + 1, '', '', t.call_id, t.amount, c.team, c.currency, c.`+counted+`
		FROM `+gaps+` WHERE t.judged_at + 0 < $3 OR t.call_id < $4 LIMIT `+strconv.Itoa(limit),
		w.Key, w.Since.UnixMicro(), w.Until.UnixMicro(), w.Call)
	slices.SortFunc(pieces, func(a, b *piece) int { return cmp.Or(cmp.Compare(b.start, a.start), cmp.Compare(b.id, a.id)) })
	return pieces, err
}

// keepSums stores the sums within a span that are worth it, and returns the pieces that are left.
func (tx *Tx) keepSums(ctx context.Context, key string, pieces []*piece, within span) ([]*piece, error) {
	pieces, sums := join(pieces, within)
	item := "value::json"
	if tx.IsSQLite() {
		item = "value"
	}
	// In batches, since PostgreSQL ends a transaction that falls silent.
	for batch := range slices.Chunk(sums, sumsAtOnce) {
		rows := make([][]any, len(batch))
		for i, p := range batch {
			if err := p.addUp(); err != nil {
				return nil, err
			}
			rows[i] = []any{p.end, p.end - p.start, p.shares, p.latest}
		}
		err := tx.exec(ctx, fmt.Sprintf(`
			INSERT INTO tally_sums (key, ends_at, length, shares, latest)
			SELECT $1, CAST(%[1]s ->> 0 AS BIGINT), CAST(%[1]s ->> 1 AS BIGINT), %[1]s ->> 2, %[1]s ->> 3 FROM %[2]s`,
			item, tx.textsOf(opaque("$2"))), key, asJSON{rows})
		if err != nil {
			return nil, err
		}
	}
	return pieces, nil
}
