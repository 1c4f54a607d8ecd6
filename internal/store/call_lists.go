package store

import (
	"context"
	"fmt"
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
	key, id, err := readCursor(cursor)
	if err != nil {
		return "", err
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
	ids, err := q.matchingIDs(ctx, r, f, f.Limit+1, &args)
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

func readCursor(cursor string) (key int64, id string, err error) {
	text, id, ok := strings.Cut(cursor, ".")
	if key, err = strconv.ParseInt(text, 10, 64); !ok || err != nil {
		return 0, "", approval.Errorf(approval.BadRequest, "after must be the next of an earlier page.")
	}
	return key, id, nil
}

// CountCalls counts what Briefs would list, but no further than f.Limit.
func (q Queries) CountCalls(ctx context.Context, r approval.Reader, f approval.CallFilter) (int, error) {
	var args params
	ids, err := q.matchingIDs(ctx, r, f, f.Limit, &args)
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
func (q Queries) matchingIDs(ctx context.Context, r approval.Reader, f approval.CallFilter, limit int, args *params) (string, error) {
	order := orderOf(f.View)
	var narrow string
	for _, eq := range [][2]string{{"decision", string(f.Decision)}, {"outcome", string(f.Outcome)}} {
		if eq[1] != "" {
			narrow += " AND " + eq[0] + " = " + args.add(approval.Clean(eq[1]))
		}
	}
	if f.Standing != "" {
		narrow += " AND standing <> '' AND standing = " + args.add(approval.Clean(f.Standing))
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
	s, possible, err := callSearch{Queries: q, reader: r, filter: f, args: args}.narrowed(ctx)
	if err != nil || !possible {
		return "", err
	}
	if s.rareAgent {
		narrow += " AND " + ofAgent(args.add(approval.Clean(f.Agent)))
		order.column += " + 0" // or the index that has this order would be walked
	} else if f.Agent != "" {
		narrow += " AND " + often(opaque("agent")+" = "+args.add(approval.Clean(f.Agent)))
	}
	searches := s.ways()
	if len(searches) == 0 {
		return "", nil
	}
	for i, search := range searches {
		searches[i] = fmt.Sprintf("SELECT id FROM (SELECT id FROM %s%s%s LIMIT %d) g", search, narrow, order.by(), limit)
	}
	return strings.Join(searches, " UNION "), nil
}
