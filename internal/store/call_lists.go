package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/approval"
)

// callOrder is the sort key of a view, ahead of the id.
type callOrder struct {
	column string
	desc   bool
	key    func(approval.Call) int64
}

func orderOf(view approval.View) callOrder {
	switch view {
	case approval.ViewWaiting:
		return callOrder{"due_at", false, dueAt}
	case approval.ViewDecided:
		return callOrder{"decided_at", true, func(c approval.Call) int64 { return c.DecidedAt.UnixMicro() }}
	case approval.ViewFailed:
		return callOrder{"finished_at", true, func(c approval.Call) int64 { return c.FinishedAt.UnixMicro() }}
	default:
		return callOrder{"requested_at", true, func(c approval.Call) int64 { return c.RequestedAt.UnixMicro() }}
	}
}

func (o callOrder) by() string {
	if o.desc {
		return " ORDER BY " + o.column + " DESC, id DESC"
	}
	return " ORDER BY " + o.column + ", id"
}

// after returns the condition for the calls beyond a cursor.
func (o callOrder) after(cursor string, args *params) (string, error) {
	text, id, ok := strings.Cut(cursor, ".")
	key, err := strconv.ParseInt(text, 10, 64)
	if !ok || err != nil {
		return "", approval.Errorf(approval.BadRequest, "after must be the next of an earlier page.")
	}
	beyond := " > "
	if o.desc {
		beyond = " < "
	}
	return "(" + o.column + ", id)" + beyond + args.row(key, id), nil
}

// Briefs returns one page of the calls that the reader may see.
func (q Queries) Briefs(ctx context.Context, r approval.Reader, f approval.CallFilter) (approval.CallPage, error) {
	var args params
	ids, err := q.matchingIDs(r, f, f.Limit+1, &args)
	if err != nil || ids == "" {
		return approval.CallPage{}, err
	}
	order := orderOf(f.View)
	calls, err := all(ctx, q, callFields, `SELECT `+briefColumns+` FROM calls WHERE id IN (`+ids+`)`+order.by(), args...)
	page := approval.CallPage{Calls: calls}
	if len(calls) > f.Limit {
		page.Calls = calls[:f.Limit]
		last := calls[f.Limit-1]
		page.Next = cursor(order.key(last), last.ID)
	}
	return page, err
}

// cursor names the last call of a page, for the After of the next.
func cursor(key int64, id string) string { return fmt.Sprintf("%d.%s", key, id) }

// CountCalls counts what Briefs would list, but no further than f.Limit.
func (q Queries) CountCalls(ctx context.Context, r approval.Reader, f approval.CallFilter) (int, error) {
	var args params
	ids, err := q.matchingIDs(r, f, f.Limit, &args)
	if err != nil || ids == "" {
		return 0, err
	}
	var n int
	err = q.get(ctx, &n, `SELECT count(*) FROM (`+ids+`) ids`, args...)
	return min(n, f.Limit), err
}

// matchingIDs returns a query for at least the first limit ids, or "" if the
// reader can see none. Each way in which they see calls is searched apart,
// since an OR would walk the whole table for someone who sees little.
func (q Queries) matchingIDs(r approval.Reader, f approval.CallFilter, limit int, args *params) (string, error) {
	order := orderOf(f.View)
	var narrow string
	for _, eq := range [][2]string{
		{"agent", f.Agent}, {"decision", string(f.Decision)}, {"outcome", string(f.Outcome)},
	} {
		if eq[1] != "" {
			narrow += " AND " + eq[0] + " = " + args.add(approval.Clean(eq[1]))
		}
	}
	for _, eq := range [][2]string{{"team", f.Team}, {"standing", f.Standing}} {
		if eq[1] != "" {
			narrow += " AND " + eq[0] + " <> '' AND " + eq[0] + " = " + args.add(approval.Clean(eq[1]))
		}
	}
	if !f.EndedAfter.IsZero() {
		narrow += " AND finished_at > " + args.add(at(f.EndedAfter))
	}
	if f.Requester != "" {
		narrow += " AND requester IN " + args.spellings(approval.Clean(f.Requester))
	}
	if f.After != "" {
		after, err := order.after(approval.Clean(f.After), args)
		if err != nil {
			return "", err
		}
		narrow += " AND " + after
	}
	searches := q.searches(r, f, args)
	if len(searches) == 0 {
		return "", nil
	}
	for i, search := range searches {
		searches[i] = fmt.Sprintf("SELECT id FROM (SELECT id FROM %s%s%s LIMIT %d) g", search, narrow, order.by(), limit)
	}
	return strings.Join(searches, " UNION "), nil
}

// toolColumn keeps a search that has a short index of its own from the tool's long one.
func toolColumn(f approval.CallFilter) string {
	if f.View == approval.ViewUnknown || f.View == approval.ViewAccepted || f.Requester != "" {
		return opaque("tool")
	}
	return "tool"
}

// grantSearches is about how many searches a reader's grants are spread over.
const grantSearches = 16

// searches returns "tables WHERE condition" for each way that a call gets into the view.
func (q Queries) searches(r approval.Reader, f approval.CallFilter, args *params) []string {
	tool := toolColumn(f)
	ofTool := func(column string) string {
		if f.Tool == "" {
			return ""
		}
		return " AND " + column + " = " + args.add(approval.Clean(f.Tool))
	}
	if f.View == approval.ViewAll && r.All {
		return []string{"calls WHERE TRUE" + ofTool(tool)}
	}
	me := opaque(args.add(r.Email))
	own := func(state string) []string {
		state += ofTool(opaque("tool")) // one person has fewer calls than one tool
		return []string{
			"calls WHERE " + state + " AND requester = " + me,
			"calls WHERE " + state + " AND via <> '' AND via = " + me,
		}
	}
	others := func(state string) (searches []string) {
		for _, authority := range append([]approval.Authority{r.Authority}, r.Lent...) {
			if authority.Grants = relevant(authority.Grants, f); len(authority.Grants) > 0 {
				searches = append(searches, q.searchesBy(authority, me, state+ofTool(tool), f, args)...)
			}
		}
		return searches
	}
	const decided = "decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn')"
	const notCarriedOut = "decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run')"
	switch f.View {
	case approval.ViewWaiting:
		return append(own("decision = 'pending' AND verdict = 'confirm'"), others("decision = 'pending' AND verdict = 'review'")...)
	case approval.ViewUnknown:
		return others("outcome = 'unknown'")
	case approval.ViewAccepted:
		return others("outcome = 'accepted'")
	case approval.ViewFailed:
		return append(own(notCarriedOut), others(notCarriedOut)...)
	case approval.ViewDecided:
		return append(own(decided+" AND verdict = 'confirm'"), others(decided+" AND verdict = 'review'")...)
	}
	searches := append(own("TRUE"), others("TRUE")...)
	if r.Reviews {
		searches = append(searches, "call_reviewers JOIN calls USING (requested_at, id) WHERE reviewer = "+me+ofTool(opaque("tool")))
	}
	return searches
}

// relevant returns the grants that can cover a call of the filter.
func relevant(grants []approval.Grant, f approval.CallFilter) []approval.Grant {
	return slices.DeleteFunc(slices.Clone(grants), func(g approval.Grant) bool {
		return f.Tool != "" && !g.Tool.Match(f.Tool) || f.Team != "" && g.Team != "" && !g.Team.Match(f.Team)
	})
}

// searchesBy returns the searches for other people's calls that one authority covers.
func (q Queries) searchesBy(a approval.Authority, me, state string, f approval.CallFilter, args *params) (searches []string) {
	people := []string{me}
	if a.For != "" {
		people = append(people, opaque(args.add(a.For)))
	}
	for _, person := range people {
		state += " AND requester <> " + person + " AND via <> " + person
		if f.View == approval.ViewWaiting {
			state += ` AND NOT EXISTS (SELECT 1 FROM call_reviewers r
				WHERE r.reviewer = ` + person + ` AND r.requested_at = calls.requested_at AND r.id = calls.id AND r.reviewed = calls.revision)`
		}
	}
	state += " AND " + q.amongReviewers(a.Roles, args)
	for grants := range slices.Chunk(a.Grants, 1+len(a.Grants)/grantSearches) {
		searches = append(searches, "calls WHERE "+state+" AND "+granted(grants, toolColumn(f), args))
	}
	return searches
}
