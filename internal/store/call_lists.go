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
	if f.Tool != "" {
		r.Authority.Grants = slices.DeleteFunc(slices.Clone(r.Authority.Grants), func(g approval.Grant) bool { return !g.Tool.Match(f.Tool) })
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
	others := func(state string) []string {
		if len(r.Authority.Grants) == 0 {
			return nil
		}
		state += ofTool(tool) + " AND requester <> " + me + " AND via <> " + me + " AND " + q.amongReviewers(r.Authority.Roles, args)
		var searches []string
		for grants := range slices.Chunk(r.Authority.Grants, 1+len(r.Authority.Grants)/grantSearches) {
			searches = append(searches, "calls WHERE "+state+" AND "+granted(grants, tool, args))
		}
		return searches
	}
	const decided = "decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn')"
	const notCarriedOut = "decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run')"
	switch f.View {
	case approval.ViewWaiting:
		return append(own("decision = 'pending' AND verdict = 'confirm'"), others(`decision = 'pending' AND verdict = 'review'
			AND NOT EXISTS (SELECT 1 FROM call_reviewers r
				WHERE r.reviewer = `+me+` AND r.requested_at = calls.requested_at AND r.id = calls.id AND r.reviewed = calls.revision)`)...)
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

// granted and amongReviewers say in SQL what authz.Check says of a review.
func granted(grants []approval.Grant, toolColumn string, args *params) string {
	value := func(text string) string { return args.add(text) }
	if len(grants) > 1 {
		value = args.spell
	}
	covers := make([]string, len(grants))
	for i, g := range grants {
		covers[i] = fits(toolColumn, g.Tool, value) + " AND " + fits("agent", g.Agent, value)
		if limit := countable(g.UpTo); limit != nil {
			covers[i] += " AND countable <= " + value(*limit)
		} else if g.UpTo != "" {
			covers[i] += " AND FALSE" // no amount is within it
		}
		if g.Currency != "" {
			covers[i] += " AND currency = " + value(g.Currency)
		} else if g.UpTo != "" {
			covers[i] += " AND NOT currency_varies"
		}
	}
	return "(" + strings.Join(covers, " OR ") + ")"
}

func (q Queries) amongReviewers(roles []string, args *params) string {
	held := "SELECT value FROM " + q.textsOf(opaque(args.add(asJSON{roles})))
	oneOf := func(list string) string {
		return "EXISTS (SELECT 1 FROM " + q.textsOf(list) + " wanted WHERE wanted.value IN (" + held + "))"
	}
	return "(reviewer_roles IS NULL OR " + oneOf("reviewer_roles") + ") AND (also_reviewer_roles IS NULL OR NOT EXISTS (" +
		"SELECT 1 FROM " + q.textsOf("also_reviewer_roles") + " lists WHERE NOT " + oneOf("lists.value") + "))"
}

// textsOf returns a table with the items of a JSON array in its column value.
func (q Queries) textsOf(array string) string { return fmt.Sprintf(q.dialect.jsonItems, array) }

func fits(column string, g approval.Glob, value func(string) string) string {
	if g == "*" {
		return "TRUE"
	}
	if !strings.ContainsAny(string(g), "*?") {
		return column + " = " + value(string(g))
	}
	like := strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`, `*`, `%`, `?`, `_`).Replace(string(g))
	return column + " LIKE " + opaque(value(like)) + " ESCAPE '!'"
}

// opaque hides a text from the planner. Seeing a parameter, SQLite would plan the
// statement anew on every use, in case the value suits a pattern or a partial index.
func opaque(text string) string { return "(" + text + " || '')" }
