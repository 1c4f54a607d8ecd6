// Package inbox is the pages on which calls are read and decided, standing approvals are revoked, and tools are stopped.
package inbox

import (
	"net/http"
	"slices"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/inbox"
	"countersign/web/templates"
)

// Pages serves the inbox, a call's page, the standing approvals and the stops.
type Pages struct {
	Inbox     *inbox.Inbox
	Engine    *engine.Engine
	Requester RequesterPages
}

// RequesterPages speak of a call in its requester's words.
type RequesterPages interface {
	// AsRequester answers in place of the inbox, or not at all.
	AsRequester(*app.Context) error
	ShowRequest(c *app.Context, status int, refusal *approval.Error) error
}

// Register adds the routes.
func (h Pages) Register(site *app.Site) {
	user, requester := site.SignedIn(), site.Requesters()
	user.GET("/inbox", h.inboxPage)
	user.GET("/inbox/events", h.events)
	user.POST("/inbox/reject", h.rejectSeveral)
	user.GET("/inbox/standing-approvals", h.standingList)
	user.GET("/inbox/standing-approvals/:id", h.standingPage)
	user.POST("/inbox/standing-approvals/:id/revoke", h.revokeStanding)
	requester.Guarded(h.Requester.AsRequester).GET("/calls/:id", h.callPage)
	requester.Guarded(h.Requester.AsRequester).POST("/calls/:id/decision", h.decideCall)
	user.GET("/calls/:id/standing-terms", h.standingTerms)
	user.POST("/calls/:id/ask", h.comment)
	requester.GET("/calls/:id/edit", h.editPage)
	requester.POST("/calls/:id/edit", h.editCall)
	user.POST("/calls/:id/settle", h.settleCall)
	user.POST("/calls/:id/correct", h.correctCall)
	user.GET("/stops", h.stopsPage)
	user.POST("/stops", h.placeStop)
	user.POST("/stops/lift", h.liftStop)
}

func (h Pages) inboxPage(c *app.Context) error { return h.showInbox(c, http.StatusOK, nil) }

// showInbox draws the list, with its first call beside it where there is room.
func (h Pages) showInbox(c *app.Context, status int, refusal *approval.Error) error {
	ctx, r := c.Ctx(), readerOf(c)
	list, err := h.listView(ctx, r, "")
	if err != nil {
		return err
	}
	list.Reason.Value, list.Reason.Error = c.Posted("reason"), errorAt(refusal, "reason")
	for i, row := range list.Rows.Rows {
		list.Rows.Rows[i].Picked = slices.Contains(c.Request().PostForm["call"], row.Pick)
	}
	v := templates.InboxView{List: list, Live: templates.Live{Page: r.url("/inbox")}}
	if rows := list.Rows.Rows; len(rows) > 0 {
		in, err := h.Inbox.Inspect(ctx, r.actor, rows[0].ID)
		if err != nil {
			return err
		}
		call, err := h.callView(ctx, r, in)
		if err != nil {
			return err
		}
		rows[0].Current, v.Call, v.Actions = true, &call, r.callActions(in, seenOf(in.Call))
		v.Actions.Words, v.Actions.Offer = r.wordsFor(in, nil, nil), r.offerView(in, nil, nil)
	}
	return h.render(c, status, "Inbox", v)
}

func (h Pages) callPage(c *app.Context) error { return h.showCall(c, http.StatusOK, nil) }

// showCall draws a call as it is now, with what was typed and why that was refused.
func (h Pages) showCall(c *app.Context, status int, refusal *approval.Error) error {
	v, in, err := h.openCall(c)
	if err != nil {
		return err
	}
	if readerOf(c).isCustomerOf(in.Call) {
		return h.Requester.ShowRequest(c, status, refusal)
	}
	v.Actions.Words = readerOf(c).wordsFor(in, c.Request().PostForm, refusal)
	v.Actions.Offer = readerOf(c).offerView(in, c.Request().PostForm, refusal)
	if v.Actions.Offer == nil || !isAboutTerms(refusal) {
		v.Actions.Refusal = templates.Message{Tone: templates.Bad, Text: errorElsewhere(refusal)}
	}
	if done := alreadyDone(c, in.Call); done != "" && status == http.StatusConflict {
		v.Actions.Refusal = templates.Message{Tone: templates.Info, Text: done}
	}
	return h.renderBesideList(c, status, v.Call.CallRow, v)
}

func (h Pages) openCall(c *app.Context) (templates.InboxView, inbox.Inspection, error) {
	r := readerOf(c)
	in, err := h.Inbox.Inspect(c.Ctx(), r.actor, c.Param("id"))
	if err != nil {
		return templates.InboxView{}, in, err
	}
	call, err := h.callView(c.Ctx(), r, in)
	return templates.InboxView{Call: &call, Actions: r.callActions(in, seenOf(in.Call))}, in, err
}

// renderBesideList draws a page about one call, and the list for those who have an inbox.
func (h Pages) renderBesideList(c *app.Context, status int, call templates.CallRow, v templates.InboxView) (err error) {
	r := readerOf(c)
	v.OnCall, v.Live.Page = true, r.url(view.CallPath(call.ID), r.messagesParam()...)
	if v.Edit != nil {
		v.Live.Page = v.Edit.URL
	}
	if ownEdit := v.Edit != nil && v.Edit.Own; !ownEdit && app.HasInbox(r.policy, r.actor) {
		v.BackURL = r.url("/inbox")
		if v.List, err = h.listView(c.Ctx(), r, call.ID); err != nil {
			return err
		}
	}
	return h.render(c, status, call.Title, v)
}

func (h Pages) render(c *app.Context, status int, title string, v templates.InboxView) error {
	r := readerOf(c)
	if id := c.QueryParam("last"); id != "" {
		last, err := h.Inbox.Brief(c.Ctx(), c.Actor, id)
		if err != nil && approval.CodeOf(err) != approval.NotFound {
			return err
		}
		if err == nil {
			v.Last = new(r.lastView(last))
		}
	}
	v.Live.Stream = r.streamURL(v)
	return c.Page(status, templates.Page{
		Title: title, Section: templates.SectionInbox, Panes: true,
		Styles: []string{"panes.css", "inbox.css"},
		Scripts: []string{
			"live.js", "hold.js", "in-place.js", "inbox.js", "inbox-comments.js", "inbox-list.js", "inbox-selection.js", "inbox-offer.js", "inbox-keys.js",
		},
	}, templates.Inbox(v))
}
