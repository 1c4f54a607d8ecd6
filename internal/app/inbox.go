package app

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
	"countersign/web/templates"
)

func (a *App) inboxRoutes(r routes) {
	r.user.GET("/inbox", a.inboxPage)
	r.user.GET("/inbox/events", a.inboxEvents)
	r.user.POST("/inbox/reject", a.rejectSeveral)
	r.user.GET("/calls/:id", a.callPage)
	r.user.POST("/calls/:id/decision", a.decideCall)
	r.user.GET("/calls/:id/edit", a.editPage)
	r.user.POST("/calls/:id/edit", a.editCall)
	r.user.POST("/calls/:id/settle", a.settleCall)
	r.user.POST("/calls/:id/withdraw", a.withdrawCall)
}

func (a *App) inboxPage(c echo.Context) error { return a.showInbox(c, http.StatusOK, nil) }

// showInbox draws the list, with its first call beside it where there is room.
func (a *App) showInbox(c echo.Context, status int, refusal *approval.Error) error {
	ctx, actor, p := c.Request().Context(), actorOf(c), placeOf(c)
	list, err := a.inboxList(ctx, actor, p, "")
	if err != nil {
		return err
	}
	list.Reason.Value, list.Reason.Error = c.Request().PostFormValue("reason"), errorAt(refusal, "reason")
	v := templates.InboxView{List: list, Live: templates.Live{Page: p.url("/inbox")}}
	if rows := list.Rows.Rows; len(rows) > 0 {
		in, err := a.Inbox.Inspect(ctx, actor, rows[0].ID)
		if err != nil {
			return err
		}
		call := a.callView(actor, p, in)
		rows[0].Current, v.Call, v.Actions = true, &call, a.callActions(actor, p, in, in.Call.Revision)
		v.Actions.Words = wordsFor(in, nil, nil)
	}
	return a.renderInbox(c, status, "Inbox", v)
}

func (a *App) callPage(c echo.Context) error { return a.showCall(c, http.StatusOK, nil) }

// showCall draws a call as it is now, with what was typed and why that was refused.
func (a *App) showCall(c echo.Context, status int, refusal *approval.Error) error {
	actor, p := actorOf(c), placeOf(c)
	in, err := a.Inbox.Inspect(c.Request().Context(), actor, c.Param("id"))
	if err != nil {
		return err
	}
	call := a.callView(actor, p, in)
	v := templates.InboxView{Call: &call, Actions: a.callActions(actor, p, in, in.Call.Revision)}
	v.Actions.Words, v.Actions.Error = wordsFor(in, c.Request().PostForm, refusal), errorElsewhere(refusal)
	return a.renderBesideList(c, status, call.CallRow, v)
}

// renderBesideList draws a page about one call, and the list for those who have an inbox.
func (a *App) renderBesideList(c echo.Context, status int, call templates.CallRow, v templates.InboxView) (err error) {
	v.OnCall, v.Live.Page = true, call.URL
	if v.Edit != nil {
		v.Live.Page = v.Edit.URL
	}
	if p := placeOf(c); a.hasInbox(actorOf(c)) {
		v.BackURL = p.url("/inbox")
		if v.List, err = a.inboxList(c.Request().Context(), actorOf(c), p, call.ID); err != nil {
			return err
		}
	}
	return a.renderInbox(c, status, call.Title, v)
}

func (a *App) renderInbox(c echo.Context, status int, title string, v templates.InboxView) error {
	p := placeOf(c)
	if id := c.QueryParam("last"); id != "" {
		last, err := a.Inbox.Call(c.Request().Context(), actorOf(c), id)
		if err != nil && approval.CodeOf(err) != approval.NotFound {
			return err
		}
		if err == nil {
			v.Last = new(a.callRow(p, last))
		}
	}
	v.Live.Stream = inboxStreamURL(p, v)
	return a.render(c, status, templates.Page{
		Title: title, Section: templates.SectionInbox, Panes: true,
		Styles: []string{"panes.css", "inbox.css"}, Scripts: []string{"live.js", "inbox.js"},
	}, templates.Inbox(v))
}

func (a *App) inboxList(ctx context.Context, actor approval.Actor, p place, current string) (*templates.ListView, error) {
	rows, err := a.inboxRows(ctx, actor, p, current)
	if err != nil {
		return nil, err
	}
	tabs, err := a.inboxTabs(ctx, actor, p)
	v := &templates.ListView{
		View: string(p.View), Tabs: tabs, Rows: rows,
		Agent: p.Agent, Tool: p.Tool, Requester: p.Requester, Filtered: p.filtered(),
		Agents:   filterOptions("All agents", slices.Collect(maps.Keys(a.Policy.Snapshot().Config.Agents)), p.Agent, a.agentTitle),
		Tools:    filterOptions("All tools", a.toolsInInbox(actor), p.Tool, a.toolTitle),
		ClearURL: place{}.inView(p.View).url("/inbox"),
		Reason:   templates.Input{ID: "several-reason", Name: "reason", Label: "Reason, which each requester sees"},
	}
	if p.View == approval.ViewWaiting {
		v.RejectURL = p.url("/inbox/reject")
	}
	return v, err
}

// toolsInInbox names the tools whose calls the user may review or confirm.
func (a *App) toolsInInbox(actor approval.Actor) []string {
	var names []string
	grants := a.Policy.Snapshot().Roles.Authority(actor.Roles).Grants
	for agent := range a.Policy.Snapshot().Config.Agents {
		uses := a.Policy.Snapshot().Roles.MayUse(actor.Roles, agent)
		for _, tool := range a.Policy.Snapshot().Tools.ForAgent(agent) {
			if uses || slices.ContainsFunc(grants, func(g approval.Grant) bool { return g.Tool.Match(tool.Name) }) {
				names = append(names, tool.Name)
			}
		}
	}
	return names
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

func (a *App) inboxRows(ctx context.Context, actor approval.Actor, p place, current string) (templates.RowsView, error) {
	page, err := a.Inbox.Calls(ctx, actor, p.CallFilter)
	rows := make([]templates.CallRow, len(page.Calls))
	for i, call := range page.Calls {
		rows[i] = a.inboxRow(p, call, current)
	}
	return rowsView(p, rows, page.Next), err
}

func (a *App) inboxRow(p place, call approval.Call, current string) templates.CallRow {
	row := a.callRow(p, call)
	row.Current = call.ID == current
	if p.View == approval.ViewWaiting {
		row.Pick = call.ID + " " + strconv.Itoa(call.Revision)
	}
	return row
}

func rowsView(p place, rows []templates.CallRow, next string) templates.RowsView {
	v := templates.RowsView{Rows: rows, EmptyHead: p.list().emptyHead, EmptyText: p.list().emptyText}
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

// inboxTabs lists the views, starting with the waiting one. Their counts ignore the filter.
func (a *App) inboxTabs(ctx context.Context, actor approval.Actor, p place) (tabs []templates.Tab, err error) {
	for _, v := range inboxViews() {
		tab := templates.Tab{Label: v.label, URL: p.inView(v.view).url("/inbox"), Current: v.view == p.View}
		if v.counted {
			if tab.Count, err = a.countCalls(ctx, actor, v.view); err != nil {
				return nil, err
			}
		}
		tabs = append(tabs, tab)
	}
	return tabs, nil
}
