package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/approval"
)

// Match is how well a call answers a search for a text.
type Match int

// The matches, from worst to best.
const (
	NoMatch      Match = iota
	PartialMatch       // within a longer word or number
	WholeMatch
)

// Matches is a page of a search for a text. In each window the whole matches come first.
type Matches struct {
	Found
	Partial int // how many of Calls, at their end
	// Beyond is the cursor of the next window, on the first page of one that has no whole match.
	Beyond string
}

// Texts are matched in Go, since neither database can undo JSON's escapes and fold letter case alike.
var textColumns = fmt.Sprintf(`id, requested_at, requester, via, tool, rule, reason, context, metadata, amount, currency, minor_units,
	decimals, arguments, CASE WHEN revision > 1 THEN original_arguments ELSE '' END, reviews, findings, settled_by, team, comments,
	profile, substr(result, 1, %d)`, approval.MaxLoggedResult)

func textFields(c *approval.Call) []any {
	return []any{&c.ID, micros{&c.RequestedAt}, &c.Requester, &c.Via, &c.Tool, &c.Rule, &c.Reason, &c.Context, asJSON{&c.Metadata},
		&c.Amount, &c.Currency, &c.MinorUnits, &c.Decimals, &c.Arguments, &c.OriginalArguments, asJSON{&c.Reviews},
		asJSON{&c.Findings}, &c.SettledBy, &c.Team, asJSON{&c.Comments}, asJSON{&c.Profile}, &c.Result}
}

// shownMark parts a cursor into the start of a window, and how many of its matches earlier pages showed.
const shownMark = "~"

// MatchCalls returns one page of the briefs that match. That sees only a call's texts, and must not use the database.
func (q Queries) MatchCalls(ctx context.Context, s Search, match func(approval.Call) Match) (page Matches, err error) {
	ctx = AllowLong(ctx)
	var shown int
	if s.After, shown, err = cutShown(s.After); err != nil {
		return page, err
	}
	if s.After == "" { // so that later pages rank the same window, though new calls arrive
		var top position
		if err := q.get(ctx, &top.at, `SELECT coalesce(max(requested_at), 0) + 1 FROM calls`); err != nil {
			return page, err
		}
		s.After, _ = top.cursor()
	}
	w, err := q.windowOf(ctx, s)
	if err != nil {
		return page, err
	}
	ids := map[Match][]string{}
	err = each(ctx, q, textFields, func(c approval.Call) error {
		m := match(c)
		ids[m] = append(ids[m], c.ID)
		return nil
	}, `SELECT `+textColumns+w.calls, w.args...)
	if err != nil {
		return page, err
	}

	page.Found = w.end
	if shown == 0 && len(ids[WholeMatch]) == 0 {
		page.Beyond = w.end.Next
	}
	ranked := slices.Concat(ids[WholeMatch], ids[PartialMatch])
	if ranked = ranked[min(shown, len(ranked)):]; len(ranked) > s.Limit {
		ranked = ranked[:s.Limit]
		page.Found = Found{CallPage: approval.CallPage{Next: s.After + shownMark + strconv.Itoa(shown+s.Limit)}}
	}
	page.Partial = min(max(shown+len(ranked)-len(ids[WholeMatch]), 0), len(ranked))
	page.Calls, err = q.briefs(ctx, ranked)
	return page, err
}

func cutShown(cursor string) (start string, shown int, err error) {
	start, count, marked := strings.Cut(cursor, shownMark)
	if !marked {
		return start, 0, nil
	}
	if shown, err = strconv.Atoi(count); err != nil || shown < 0 {
		return "", 0, errBrokenLink()
	}
	return start, shown, nil
}

// briefs returns calls in the order of their ids.
func (q Queries) briefs(ctx context.Context, ids []string) ([]approval.Call, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	calls, err := all(ctx, q, callFields, `SELECT `+briefColumns+` FROM `+q.callsWithIDs("$1"), asJSON{ids})
	slices.SortFunc(calls, func(a, b approval.Call) int { return slices.Index(ids, a.ID) - slices.Index(ids, b.ID) })
	return calls, err
}
