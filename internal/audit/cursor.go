package audit

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
	"countersign/internal/store"
)

// cursor is the last event that a reader of the feed has. A restored log gives the seqs
// of its lost events to new ones, so a seq alone does not say which event that was.
type cursor struct {
	seq      int64
	leaf     string // the start of its hash, in hex; empty if only a seq was given
	sealedAt time.Time
}

// beforeFirst is the seq of a cursor that has no event yet.
const beforeFirst = -1

func cursorAt(e approval.Envelope) cursor {
	leaf := proof.Leaf(e)
	return cursor{e.Seq, fmt.Sprintf("%x", leaf[:6]), e.SealedAt}
}

func (c cursor) String() string {
	if c.leaf == "" {
		return strconv.FormatInt(c.seq, 10)
	}
	return fmt.Sprintf("%d-%s-%013x", c.seq, c.leaf, c.sealedAt.UnixMicro())
}

var cursorText = regexp.MustCompile(`^([0-9]+)(?:-([0-9a-f]{12})-([0-9a-f]{13}))?$`)

func parseCursor(text string) (cursor, error) {
	start := cursor{seq: beforeFirst}
	if text == "" || text == start.String() {
		return start, nil
	}
	bad := approval.Errorf(approval.BadRequest, "after must be the next of an earlier page, or an event's seq.").At("after")
	parts := cursorText.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return cursor{}, bad
	}
	seq, seqErr := strconv.ParseInt(parts[1], 10, 64)
	micros, timeErr := strconv.ParseInt("0"+parts[3], 16, 64)
	if seqErr != nil || timeErr != nil {
		return cursor{}, bad
	}
	return cursor{seq, parts[2], time.UnixMicro(micros)}, nil
}

// locate returns the whole cursor of the event that c names, if this log has it.
func (l *Log) locate(ctx context.Context, c cursor) (cursor, error) {
	if c.seq == beforeFirst {
		return c, nil
	}
	e, err := l.db.SealedEnvelope(ctx, c.seq)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return c, l.explainLost(ctx, c)
	case err != nil:
		return c, err
	case c.leaf != "" && c.leaf != cursorAt(e).leaf:
		return c, l.explainLost(ctx, c)
	}
	return cursorAt(e), nil
}

// explainLost says how to go on from an event that the log does not have. Whatever a restored
// log seals, it seals later than the lost event, so the events up to that time are common to both.
func (l *Log) explainLost(ctx context.Context, c cursor) error {
	if c.leaf == "" {
		return approval.Errorf(approval.Conflict,
			"The log has no sealed event with seq %d. Give the seq of one that it has, or leave out after to read from the first.", c.seq).At("after")
	}
	resume := cursor{seq: beforeFirst}
	if common, err := l.db.LastSealedBy(ctx, c.seq, c.sealedAt); err == nil {
		resume = cursorAt(common)
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return approval.Errorf(approval.Conflict,
		"The log does not have the event that after names. If it was restored from a backup, the events that you have from seq %d on are lost to it, "+
			"and new ones take their seqs: keep yours, and go on with after=%s. If this is another log, leave out after.", resume.seq+1, resume).At("after")
}
