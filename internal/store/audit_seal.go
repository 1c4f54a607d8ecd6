package store

import (
	"context"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/live"
)

// sealsInStatement is the size of all but the last few updates of a batch.
// Only two sizes are used, since each is a prepared statement.
const sealsInStatement = 32

// Only the latest checkpoint is kept: an earlier one would let whoever can
// write to the database cut the log back to it.
const checkpointSetting = "audit_checkpoint"

// Head is where the sealed log ends, read in one snapshot.
type Head struct {
	Checkpoint string `db:"checkpoint"` // signed; empty before the first
	Next       int64  `db:"next"`       // one past the highest seq
}

// Head returns the end of the sealed log.
func (q Queries) Head(ctx context.Context) (Head, error) {
	var h Head
	err := q.get(ctx, &h, `
		SELECT coalesce((SELECT value FROM settings WHERE name = $1), '') AS checkpoint,
			coalesce((SELECT max(seq) + 1 FROM audit_events WHERE seq IS NOT NULL), 0) AS next`, checkpointSetting)
	return h, err
}

// SetCheckpoint replaces the signed checkpoint.
func (tx *Tx) SetCheckpoint(ctx context.Context, signed string) error {
	return tx.SetSetting(ctx, checkpointSetting, signed)
}

// UnsealedEnvelopes returns the oldest events that wait to be sealed, without content.
func (q Queries) UnsealedEnvelopes(ctx context.Context, limit int) ([]approval.Record, error) {
	return all(ctx, q, envelopeFields, `SELECT `+envelopeColumns+` FROM audit_events e WHERE e.seq IS NULL ORDER BY e.id LIMIT $1`, limit)
}

// LogNow is Log for an event that the same transaction seals. It returns its envelope.
func (tx *Tx) LogNow(ctx context.Context, e approval.Event) (approval.Record, error) {
	if _, err := tx.Log(e); err != nil {
		return approval.Record{}, err
	}
	sha256 := tx.events[len(tx.events)-1].ContentSHA256
	if err := tx.writeEvents(ctx); err != nil {
		return approval.Record{}, err
	}
	return one(ctx, tx.Queries, envelopeFields, `SELECT `+envelopeColumns+` FROM audit_events e WHERE e.seq IS NULL AND e.content_sha256 = $1`, sha256)
}

// Rotations returns, in order, the log.key_rotated events that were sealed from one seq to below another.
func (q Queries) Rotations(ctx context.Context, from, below int64) ([]approval.Record, error) {
	return all(ctx, q, recordFields, `
		SELECT `+recordColumns+` FROM audit_events e`+withContent+`
		WHERE e.decision = '' AND e.type = '`+string(approval.EventKeyRotated)+`' AND e.seq + 0 >= $1 AND e.seq + 0 < $2 ORDER BY e.seq + 0`, from, below)
}

// TreeHashes returns the hashes that were stored with a sealed event.
func (q Queries) TreeHashes(ctx context.Context, seq int64) ([]byte, error) {
	var hashes []byte
	err := q.get(ctx, &hashes, `SELECT hashes FROM audit_events WHERE seq = $1`, seq)
	return hashes, err
}

// Seal stores the Seq and Hashes of events, with the transaction's time.
func (tx *Tx) Seal(ctx context.Context, records []approval.Record) error {
	tx.Publish(live.Sealed)
	for ; len(records) >= sealsInStatement; records = records[sealsInStatement:] {
		if err := tx.sealMany(ctx, records[:sealsInStatement]); err != nil {
			return err
		}
	}
	for _, r := range records {
		err := tx.execOne(ctx, `UPDATE audit_events SET seq = $2, hashes = $3, sealed_at = $4 WHERE id = $1`, r.ID, r.Seq, r.Hashes, at(tx.Now))
		if err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) sealMany(ctx context.Context, records []approval.Record) error {
	args := params{at(tx.Now)}
	// The first part has no rows. It gives the columns their types.
	rows := []string{`SELECT id, seq, hashes FROM audit_events WHERE FALSE`}
	for _, r := range records {
		rows = append(rows, "SELECT "+args.add(r.ID)+", "+args.add(r.Seq)+", "+args.add(r.Hashes))
	}
	return tx.exec(ctx, `
		UPDATE audit_events SET seq = v.seq, hashes = v.hashes, sealed_at = $1
		FROM (`+strings.Join(rows, " UNION ALL ")+`) v
		WHERE audit_events.id = v.id AND audit_events.seq IS NULL`, args...)
}
