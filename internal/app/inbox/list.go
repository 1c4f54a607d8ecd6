package inbox

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/web/templates"
)

func (h Pages) listView(ctx context.Context, r reader, current string) (*templates.ListView, error) {
	rows, err := h.rows(ctx, r, current)
	if err != nil {
		return nil, err
	}
	teams, err := h.Inbox.Teams(ctx, r.actor)
	if err != nil {
		return nil, err
	}
	tabs, err := h.tabs(ctx, r)
	v := &templates.ListView{
		View: string(r.View), Tabs: tabs, Rows: rows,
		Agent: r.Agent, Tool: r.Tool, Requester: r.Requester, Team: r.Team, Filtered: r.filtered(),
		Agents:   filterOptions("All agents", slices.Collect(maps.Keys(r.policy.Config.Agents)), r.Agent, r.policy.AgentTitle),
		Tools:    filterOptions("All tools", r.tools(), r.Tool, r.policy.ToolTitle),
		ClearURL: place{}.inView(r.View).url("/inbox"),
		Reason:   templates.Input{ID: "several-reason", Name: "reason", Label: "Reason, which each requester sees", Draft: "several-reason"},
	}
	if len(teams) > 0 || r.Team != "" {
		v.Teams = filterOptions("All teams", teams, r.Team, func(team string) string { return team })
	}
	if r.hasStandingApprovals() {
		v.StandingURL = view.StandingPath("")
	}
	if r.View == approval.ViewWaiting {
		v.RejectURL = r.url("/inbox/reject")
	}
	return v, err
}

// tools names those whose calls the reader may review or confirm.
func (r reader) tools() []string {
	agents := slices.Collect(maps.Keys(r.policy.Config.Agents))
	own := r.toolsOf(r.policy.Roles.UsableAgents(r.actor.Roles, agents))
	return append(own, r.policy.Roles.ToolsInCharge(r.actor, r.toolsOf(agents))...)
}

func (r reader) toolsOf(agents []string) []string {
	names := map[string]bool{}
	for _, agent := range agents {
		for _, tool := range r.policy.Tools.ForAgent(agent) {
			names[tool.Name] = true
		}
	}
	return slices.Collect(maps.Keys(names))
}

// filterOptions includes the chosen name, which may no longer be configured.
func filterOptions(all string, names []string, chosen string, title func(string) string) []templates.Option {
	options := []templates.Option{{Label: all}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(names, chosen)))) {
		if name != "" {
			options = append(options, templates.Option{Value: name, Label: title(name)})
		}
	}
	return options
}

func (h Pages) rows(ctx context.Context, r reader, current string) (templates.RowsView, error) {
	page, err := h.Inbox.Briefs(ctx, r.actor, r.CallFilter)
	rows := make([]templates.CallRow, len(page.Calls))
	for i, call := range page.Calls {
		rows[i] = r.listRow(call, current)
	}
	return r.rowsView(rows, page.Next), err
}

func (r reader) listRow(call approval.Call, current string) templates.CallRow {
	row := r.callRow(call)
	row.Current = call.ID == current
	if r.View == approval.ViewWaiting {
		row.Pick = call.ID + " " + strconv.Itoa(call.Revision)
	}
	return row
}

func (r reader) rowsView(rows []templates.CallRow, next string) templates.RowsView {
	p := r.place
	v := templates.RowsView{Rows: rows, Loans: r.actor.Loans, EmptyHead: p.list().emptyHead, EmptyText: p.list().emptyText}
	if p.View == approval.ViewFailed {
		v.Hint = "Latest failure first. The count is of the last 7 days."
	}
	if p.filtered() {
		v.EmptyHead, v.EmptyText = "Nothing matches", "Change or clear the filter to see more."
	}
	if p.After != "" {
		v.FirstURL, v.EmptyHead, v.EmptyText = p.from("").url("/inbox"), "This is the end of the list", "Go back to the first page."
	}
	if next != "" {
		v.NextURL = p.from(next).url("/inbox")
	}
	return v
}

// tabs lists the views, starting with the waiting one. Their counts ignore the filter.
func (h Pages) tabs(ctx context.Context, r reader) (tabs []templates.Tab, err error) {
	for _, v := range inboxViews() {
		tab := templates.Tab{Label: v.label, URL: r.inView(v.view).url("/inbox"), Current: v.view == r.View}
		if v.counted {
			if tab.Count, err = app.CountCalls(ctx, h.Inbox, r.actor, countedIn(v.view)); err != nil {
				return nil, err
			}
		}
		if v.view != approval.ViewAccepted || tab.Count != "" || tab.Current { // most tools never accept
			tabs = append(tabs, tab)
		}
	}
	return tabs, nil
}

func countedIn(view approval.View) approval.CallFilter {
	f := approval.CallFilter{View: view}
	if view == approval.ViewFailed {
		f.EndedAfter = time.Now().Add(-failuresCounted)
	}
	return f
}
