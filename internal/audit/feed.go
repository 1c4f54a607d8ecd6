package audit

import (
	"cmp"
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
	"countersign/internal/live"
)

// A page of the feed ends with the event that takes its content to feedBytes.
const (
	usualFeedPage   = 50
	largestFeedPage = 200
	feedBytes       = 1 << 20
)

// FeedQuery asks for a page of the feed.
type FeedQuery struct {
	After string        // an earlier page's Next, or a seq; empty for the first event
	Limit int           // 0 for the usual
	Wait  time.Duration // for an event, if there is none yet
}

// FeedPage is some sealed events in their order.
type FeedPage struct {
	Events []proof.Line `json:"events"`
	Next   string       `json:"next"`
}

// Feed returns the events after a cursor. It goes by seq, which is given under the seal's lock:
// an id is given before its commit, so a lower one may still appear. It logs nothing, or it would feed itself.
func (l *Log) Feed(ctx context.Context, by approval.Actor, q FeedQuery) (FeedPage, error) {
	if err := l.Authorize(by); err != nil {
		return FeedPage{}, err
	}
	after, err := parseCursor(q.After)
	if err != nil {
		return FeedPage{}, err
	}
	limit := min(cmp.Or(q.Limit, usualFeedPage), largestFeedPage)
	return live.Wait(ctx, l.db.Hub, live.Sealed, q.Wait, func(ctx context.Context) (FeedPage, bool, error) {
		page, err := l.feedPage(ctx, after, limit)
		return page, len(page.Events) > 0, err
	})
}

func (l *Log) feedPage(ctx context.Context, after cursor, limit int) (FeedPage, error) {
	next, err := l.locate(ctx, after)
	if err != nil {
		return FeedPage{}, err
	}
	records, err := l.db.SealedAfter(ctx, after.seq, limit, feedBytes)
	if err != nil {
		return FeedPage{}, err
	}
	lines := make([]proof.Line, len(records))
	for i, r := range records {
		lines[i] = proof.LineOf(r)
	}
	if len(records) > 0 {
		next = cursorAt(records[len(records)-1].Envelope)
	}
	return FeedPage{lines, next.String()}, nil
}
