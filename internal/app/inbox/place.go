package inbox

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/policy"
)

const pageSize = 25

// failuresCounted is how long a failure is counted. Nothing takes one off its list, so a count of all would only grow.
const failuresCounted = 7 * 24 * time.Hour

// inboxView is one of the inbox's lists.
type inboxView struct {
	view                 approval.View
	label                string
	counted              bool
	emptyHead, emptyText string
}

func inboxViews() []inboxView {
	return []inboxView{
		{approval.ViewWaiting, "Waiting", true, "Nothing is waiting for you", "Requests that you may decide appear here as they arrive."},
		{approval.ViewUnknown, "To settle", true, "Nothing needs settling", "If it is ever unclear whether a call ran, it appears here for you to check."},
		{approval.ViewAccepted, "Accepted", true, "Nothing is unfinished", "A call that its tool has accepted is listed here until it is known how it ended."},
		{approval.ViewFailed, "Failed", true, "Nothing has failed", "An allowed or approved call that fails, or cannot run, appears here for you to follow up."},
		{approval.ViewDecided, "Decided", false, "Nothing is decided yet", "Decide a waiting request, and it is kept here with its outcome."},
	}
}

// place is where in the inbox the reader is. It travels in every link, so that
// a call opens beside the list that it was chosen from.
type place struct{ approval.CallFilter }

func placeOf(c *app.Context) place {
	param := func(name string) string { return strings.TrimSpace(c.QueryParam(name)) }
	p := place{approval.CallFilter{
		View: approval.View(strings.ToLower(param("view"))), Limit: pageSize,
		Agent: param("agent"), Tool: param("tool"), Requester: param("requester"), Team: approval.TeamName(param("team")), After: param("after"),
	}}
	p.View = p.list().view
	return p
}

// reader is who looks at the inbox, from which place, and under which configuration.
type reader struct {
	place
	actor  approval.Actor
	policy *policy.Snapshot
	before int // the message before which the open call's conversation is read; 0 for those around the call
}

func readerOf(c *app.Context) reader {
	return reader{placeOf(c), c.Actor, c.Policy, view.Before(c.QueryParam("before"))}
}

// isCustomerOf reports whether the call is the reader's own, and they know nothing of the inbox's words.
func (r reader) isCustomerOf(c approval.Call) bool {
	return c.OwnedBy(r.actor) && !view.IsStaff(r.policy, r.actor)
}

// messagesParam is for the links that stay on the open call.
func (r reader) messagesParam() []string {
	if r.before == 0 {
		return nil
	}
	return []string{"before", strconv.Itoa(r.before)}
}

// under is for a stream, which outlives the configuration that it began with.
func (r reader) under(p *policy.Snapshot) reader {
	r.policy = p
	return r
}

// list returns the view, or the first for one that does not exist.
func (p place) list() inboxView {
	views := inboxViews()
	return views[max(0, slices.IndexFunc(views, func(v inboxView) bool { return v.view == p.View }))]
}

func (p place) filtered() bool {
	return p.Agent != "" || p.Tool != "" || p.Requester != "" || p.Team != ""
}

func (p place) inView(view approval.View) place {
	p.View, p.After = view, ""
	return p
}

func (p place) from(cursor string) place {
	p.After = cursor
	return p
}

// url returns the path with the place, and with more names and values, as its query.
func (p place) url(path string, more ...string) string {
	if p.View == approval.ViewWaiting {
		p.View = ""
	}
	pairs := []string{"view", string(p.View), "agent", p.Agent, "tool", p.Tool, "requester", p.Requester, "team", p.Team, "after", p.After}
	return view.Link(path, append(pairs, more...)...)
}
