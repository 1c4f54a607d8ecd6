package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"countersign/internal/approval"
)

// Lens is a kind of call that has an index of its own.
type Lens string

// The lenses. Their text is the condition of the index.
const (
	LensAll                 Lens = `TRUE`
	LensUnknown             Lens = `outcome = 'unknown'`
	LensAccepted            Lens = `outcome = 'accepted'`
	LensCorrected           Lens = `corrected_by <> ''`
	LensFailedAfterApproval Lens = `decision IN ('approved', 'edited') AND outcome IN ('failed', 'not_run')`
	LensEdited              Lens = `revision > 1`
	LensHasty               Lens = `(hasty OR decision = 'approved' AND verdict = 'review' AND standing = '' AND decided_at - requested_at < 10000000)`
	LensByLoan              Lens = `by_loan`
	LensUnderStanding       Lens = `standing <> ''`
)

// Band is the amounts of one tool's calls between two values, both included.
type Band struct {
	Tool      string
	Low, High approval.Amount
	Currency  string   // empty for any
	Except    []string // currencies
	NotUnder  []string // versions of the rules
}

// Search chooses calls, newest first. It looks at no more than Window of them,
// so its cost does not grow with the log.
type Search struct {
	approval.LogFilter
	Lens       Lens
	Requester  string
	Standing   string // only with LensAll
	NoStanding bool   // leave out the calls that a standing approval let through
	Series     []Band // only allowed calls in a band, whose requester made another within a day
	After      string // an earlier Found's Next
	Limit      int
	Window     int
}

// Found is a page of a search. It may be short and still have a Next.
type Found struct {
	approval.CallPage
	Reached time.Time // how far back the search has looked, if Next goes on from there
}

// Add appends a call or, if the page is full, ends it and reports false.
func (f *Found) Add(c approval.Call, limit int) bool {
	if len(f.Calls) == limit {
		last := f.Calls[limit-1]
		f.Next, f.Reached = position{last.RequestedAt.UnixMicro(), last.ID}.cursor()
		return false
	}
	f.Calls = append(f.Calls, c)
	return true
}

// position is a place in the order of calls or events.
type position struct {
	at int64
	id string
}

func (p position) cursor() (string, time.Time) {
	return fmt.Sprintf("%d.%s", p.at, p.id), time.UnixMicro(p.at).UTC()
}

// before returns the place at which a page starts: the cursor, or else the period's end.
func before(cursor string, to int64) (position, error) {
	if cursor == "" {
		return position{min(to, math.MaxInt64-1) + 1, ""}, nil
	}
	text, id, ok := strings.Cut(approval.Clean(cursor), ".")
	at, err := strconv.ParseInt(text, 10, 64)
	if !ok || err != nil {
		return position{}, errBrokenLink()
	}
	if at > to {
		return before("", to)
	}
	return position{at, id}, nil
}

func errBrokenLink() error {
	return approval.Errorf(approval.BadRequest, "This link to a later page is not whole. Start from the first page.")
}

// SearchCalls returns one page of briefs.
func (q Queries) SearchCalls(ctx context.Context, s Search) (Found, error) {
	ctx = AllowLong(ctx)
	w, err := q.windowOf(ctx, s)
	if err != nil {
		return Found{}, err
	}
	found := w.end
	err = each(ctx, q, callFields, func(c approval.Call) error {
		found.Add(c, s.Limit)
		return nil
	}, `SELECT `+briefColumns+w.calls+` LIMIT `+strconv.Itoa(s.Limit+1), w.args...)
	return found, err
}

// searchWindow is the calls that one request looks at.
type searchWindow struct {
	calls string // a query from FROM on, for those that the search chooses
	args  params
	end   Found // an empty page that leads to the next window
}

func (q Queries) windowOf(ctx context.Context, s Search) (w searchWindow, err error) {
	from, to := period(s.LogFilter)
	start, err := before(s.After, to)
	if err != nil {
		return w, err
	}
	w.args = params{start.at, start.id, from, ""}
	table, where := s.index(&w.args)
	where = ` WHERE ` + where + ` AND (requested_at, id) < ($1, $2) AND (requested_at, id) >= ($3, $4)`
	const newestFirst = ` ORDER BY requested_at DESC, id DESC`
	edge, err := one(ctx, q, func(p *position) []any { return []any{&p.at, &p.id} },
		`SELECT requested_at, id FROM `+table+where+newestFirst+` LIMIT 1 OFFSET `+strconv.Itoa(s.Window-1), w.args...)
	if err == nil {
		w.args[2], w.args[3] = edge.at, edge.id
		w.end.Next, w.end.Reached = edge.cursor()
	} else if !errors.Is(err, ErrNotFound) {
		return w, err
	}
	byReviewer := table != "calls"
	if byReviewer {
		table += ` JOIN calls USING (requested_at, id)`
	}
	w.calls = ` FROM ` + table + where + s.narrow(byReviewer, &w.args) + newestFirst
	return w, nil
}

// index returns the table and condition of the narrowest index that serves the search.
func (s Search) index(args *params) (table, condition string) {
	switch {
	case s.Lens != LensAll:
		return "calls", string(s.Lens)
	case s.Standing != "":
		return "calls", `standing <> '' AND standing = ` + args.add(s.Standing)
	case s.Requester != "":
		return "calls", `requester = ` + args.add(s.Requester)
	case s.Reviewer != "":
		return "call_reviewers", `reviewer = ` + args.add(s.Reviewer)
	case s.Tool != "":
		return "calls", `tool = ` + args.add(s.Tool)
	}
	return "calls", `TRUE`
}

// narrow returns the search's conditions. Appending nothing to a column keeps
// planners from leaving the window for that column's index.
func (s Search) narrow(byReviewer bool, args *params) string {
	where := equalities(args, `agent || ''`, s.Agent, `tool || ''`, s.Tool, `team || ''`, s.Team,
		`requester || ''`, s.Requester, `decision || ''`, string(s.Decision))
	if s.Reviewer != "" { // confirming one's own call is no review
		reviewer := args.add(s.Reviewer)
		where += ` AND requester <> ` + reviewer + ` AND via <> ` + reviewer
		if !byReviewer {
			where += ` AND EXISTS (SELECT 1 FROM call_reviewers r WHERE r.reviewer = ` + reviewer + ` AND r.requested_at = calls.requested_at AND r.id = calls.id)`
		}
	}
	if s.NoStanding {
		where += ` AND standing || '' = ''`
	}
	if len(s.Series) > 0 {
		where += ` AND ` + inBand("calls", s.Series, args) + fmt.Sprintf(` AND (
			SELECT 1 FROM calls o WHERE o.requester = calls.requester AND o.id <> calls.id AND o.tool || '' = calls.tool
				AND o.requested_at BETWEEN calls.requested_at - %[1]d AND calls.requested_at + %[1]d AND `, day.Microseconds()) +
			inBand("o", s.Series, args) + ` LIMIT 1) = 1`
	}
	return where
}

func inBand(call string, bands []Band, args *params) string {
	either := make([]string, len(bands))
	for i, b := range bands {
		either[i] = call + `.tool || '' = ` + args.add(b.Tool) + ` AND ` + call + `.countable BETWEEN ` + args.add(countable(b.Low)) + ` AND ` + args.add(countable(b.High))
		either[i] += equalities(args, call+`.currency`, b.Currency)
		for _, currency := range b.Except {
			either[i] += ` AND ` + call + `.currency <> ` + args.add(currency)
		}
		if len(b.NotUnder) > 0 {
			versions := make([]string, len(b.NotUnder))
			for j, version := range b.NotUnder {
				versions[j] = args.spell(version)
			}
			either[i] += ` AND ` + call + `.config_sha256 NOT IN (` + strings.Join(versions, ", ") + `)`
		}
	}
	return call + `.decision || '' = 'allowed' AND (` + strings.Join(either, " OR ") + `)`
}

// HasRequested reports whether any call has the requester.
func (q Queries) HasRequested(ctx context.Context, requester string) (bool, error) {
	var has bool
	err := q.get(ctx, &has, `SELECT EXISTS (SELECT 1 FROM calls WHERE requester = $1)`, requester)
	return has, err
}

// LatestOfTypes returns a page of the events that hold no call, newest first, and
// the cursor for those before them. With no types it takes them all.
func (q Queries) LatestOfTypes(ctx context.Context, kinds []approval.EventType, f approval.LogFilter, after string, limit int) ([]approval.Record, string, error) {
	from, to := period(f)
	start, err := before(after, to)
	if err != nil {
		return nil, "", err
	}
	id, err := strconv.ParseInt(start.id, 10, 64)
	if err != nil {
		id = 0 // ahead of every event of that time
	}
	args, where := params{start.at, id, from}, ""
	if len(kinds) > 0 {
		where = ` AND e.type IN ` + typeList(kinds, &args)
	}
	records, err := all(AllowLong(ctx), q, recordFields, `
		SELECT `+recordColumns+` FROM audit_events e`+withContent+`
		WHERE e.decision = '' AND (e.at, e.id) < ($1, $2) AND e.at >= $3`+where+`
		ORDER BY e.at DESC, e.id DESC LIMIT `+strconv.Itoa(limit+1), args...)
	if len(records) <= limit {
		return records, "", err
	}
	last := records[limit-1]
	next, _ := position{last.At.UnixMicro(), strconv.FormatInt(last.ID, 10)}.cursor()
	return records[:limit], next, err
}
