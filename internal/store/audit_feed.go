package store

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
)

// SealedAfter returns the sealed events that follow seq, in their order: at most
// limit, and no more once their content has reached size bytes.
func (q Queries) SealedAfter(ctx context.Context, seq int64, limit, size int) ([]approval.Record, error) {
	var page []approval.Record
	err := each(ctx, q, recordFields, func(r approval.Record) error {
		page = append(page, r)
		if size -= len(r.Body); size <= 0 {
			return errPageFull
		}
		return nil
	}, `SELECT `+recordColumns+` FROM audit_events e`+withContent+` WHERE e.seq IS NOT NULL AND e.seq > $1 ORDER BY e.seq LIMIT $2`, seq, limit)
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return page, err
}

// SealedEnvelope returns the envelope with the seq.
func (q Queries) SealedEnvelope(ctx context.Context, seq int64) (approval.Envelope, error) {
	r, err := one(ctx, q, envelopeFields, `SELECT `+envelopeColumns+` FROM audit_events e WHERE e.seq = $1`, seq)
	return r.Envelope, err
}

// LastSealedBy returns the last envelope before seq that was sealed no later than the time.
func (q Queries) LastSealedBy(ctx context.Context, seq int64, t time.Time) (approval.Envelope, error) {
	r, err := one(AllowLong(ctx), q, envelopeFields, `
		SELECT `+envelopeColumns+` FROM audit_events e
		WHERE e.seq IS NOT NULL AND e.seq < $1 AND e.sealed_at <= $2 ORDER BY e.seq DESC LIMIT 1`, seq, at(t))
	return r.Envelope, err
}
