package audit

import (
	"context"
	"regexp"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/store"
)

const (
	pageSize = 50
	window   = 1000 // the calls that one request looks at
)

var standingID = regexp.MustCompile(`^standing_[0-9a-f]{32}$`)

// Query chooses a page of the log.
type Query struct {
	Filter
	Text       string
	Whole      bool   // leave out the calls that have the text only within a longer word or number
	NoStanding bool   // leave out the calls that a standing approval let through
	After      string // an earlier page's Next
}

// Found is a page of calls, newest first. It may be short, or empty, and still have a Next.
type Found struct {
	store.Matches
	Versions  Versions         // to describe the calls by
	Requester string           // set if the text was taken as a requester
	Raises    map[string]Raise // of EditedUp, by call id
	Bands     []Band           // of JustUnder
}

// Short reports whether the page ends only because one request looks no further.
func (f Found) Short() bool { return !f.Reached.IsZero() && len(f.Calls) < pageSize }

// Search returns a page of calls. A text that is exactly a requester, or a standing
// approval's id, finds their calls. Any other, or one in quotes, is looked for within calls.
func (l *Log) Search(ctx context.Context, by approval.Actor, q Query) (found Found, err error) {
	if found.Versions, err = l.Versions(ctx, by); err != nil {
		return found, err
	}
	text := approval.Clean(strings.TrimSpace(q.Text))
	if len(text) > approval.MaxName {
		return found, badField("q", "The search is longer than %d bytes.", approval.MaxName)
	}
	s, err := l.search(ctx, found.Versions, q)
	if err != nil {
		return found, err
	}
	person, err := l.db.Person(ctx, approval.PersonID(text))
	if err != nil {
		return found, err
	}
	switch known, err := l.db.HasRequested(ctx, person); {
	case err != nil:
		return found, err
	case known:
		s.Requester, found.Requester, text = person, person, ""
	}
	if id := strings.ToLower(text); standingID.MatchString(id) {
		s.Standing, text = id, ""
	}
	if text = strings.Trim(text, `"“”`); text == "" {
		found.Found, err = l.db.SearchCalls(ctx, s)
	} else {
		found.Matches, err = l.db.MatchCalls(ctx, s, newMatcher(found.Versions.Today, text, q.Whole).match)
	}
	return found, err
}

func (l *Log) search(ctx context.Context, v Versions, q Query) (store.Search, error) {
	filter, err := l.spelled(ctx, v, q.Filter)
	return store.Search{LogFilter: filter, Lens: store.LensAll, NoStanding: q.NoStanding, After: q.After, Limit: pageSize, Window: window}, err
}

// Entry is an event of the log, for showing.
type Entry struct {
	approval.Envelope
	Event   *approval.Event // nil if its content is erased or damaged
	Damaged bool
}

func entryOf(ctx context.Context, r approval.Record, erasures *erasures) (Entry, error) {
	if event, err := r.Event(); err == nil && r.Intact() {
		return Entry{Envelope: r.Envelope, Event: &event}, nil
	}
	erased, err := erasures.explain(ctx, r)
	return Entry{Envelope: r.Envelope, Damaged: !erased}, err
}

// AccessEvents returns a page of the events that hold no call, newest first, and
// the cursor for those before them. With no types it takes them all.
func (l *Log) AccessEvents(ctx context.Context, by approval.Actor, q Query, kinds ...approval.EventType) (entries []Entry, next string, err error) {
	if err := l.Authorize(by); err != nil {
		return nil, "", err
	}
	records, next, err := l.db.LatestOfTypes(ctx, kinds, q.Filter, q.After, pageSize)
	if err != nil {
		return nil, "", err
	}
	entries = make([]Entry, len(records))
	for i, r := range records {
		if entries[i], err = entryOf(ctx, r, &l.erasures); err != nil {
			return nil, "", err
		}
	}
	return entries, next, nil
}
