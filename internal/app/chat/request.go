package chat

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/a-h/templ"

	"countersign/internal/app"
	"countersign/internal/app/inbox/form"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// fromChat marks the addresses on a status card.
const fromChat = "?from=chat"

func cameFromChat(c *app.Context) bool { return c.QueryParam("from") == "chat" }

// AsRequester answers in place of the inbox at a call's address, or at that of its decision, if
// the call is the user's own. Staff stay in their inbox unless they come from the chat.
func (h Pages) AsRequester(c *app.Context) error {
	if view.IsStaff(c.Policy, c.Actor) && !cameFromChat(c) {
		return nil
	}
	switch call, err := h.Inbox.Brief(c.Ctx(), c.Actor, c.Param("id")); {
	case approval.CodeOf(err) == approval.NotFound:
		return nil // the inbox refuses it, and logs an attempt to decide
	case err != nil || !call.OwnedBy(c.Actor):
		return err
	case c.Request().Method == http.MethodPost && c.Posted("action") != "reread":
		return h.decide(c, call)
	}
	return h.ShowRequest(c, http.StatusOK, nil)
}

func readerOf(c *app.Context) reader { return reader{c.Actor, c.Policy} }

// ShowRequest draws the requester's page of a call, with what was typed and why that was refused.
func (h Pages) ShowRequest(c *app.Context, status int, refusal *approval.Error) error {
	in, err := h.Inbox.Inspect(c.Ctx(), c.Actor, c.Param("id"))
	if err != nil {
		return err
	}
	v, section := readerOf(c).request(in), templates.SectionInbox
	if refusal != nil {
		v.Error = view.InOwnWords(refusal)
	}
	v.Live = templates.Live{Stream: "/chat/events?request=" + url.QueryEscape(v.ID), Page: v.URL}
	v.Reason = templates.Input{Name: "reason", Label: "Reason (optional)", Value: c.Posted("reason"), Draft: "reason " + v.ID}
	v.Thread.Answer.Value = c.Posted("text")
	if in.Call.ConversationID != "" {
		v.BackURL, v.Back, section = view.ChatPath(in.Call.ConversationID), "Open the chat", templates.SectionChat
	} else if app.HasInbox(c.Policy, c.Actor) {
		v.BackURL, v.Back = "/inbox", "All that waits for you"
	}
	return c.Page(status, templates.Page{
		Title: v.Title, Section: section, Styles: []string{"panes.css", "chat.css"}, Scripts: []string{"live.js", "hold.js", "request.js"},
	}, templates.OwnRequestPage(v))
}

func (h Pages) requestFeed(actor approval.Actor, call approval.Call) app.Feed {
	topics := []live.Topic{live.Call(call.ID), live.Doubt(call.Requester)}
	if call.ConversationID != "" {
		topics = append(topics, live.Conversation(call.ConversationID))
	}
	return app.Feed{Topics: topics, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		in, err := h.Inbox.Inspect(ctx, actor, call.ID)
		if err != nil {
			return nil, err
		}
		v := reader{actor, p}.request(in)
		return []templ.Component{templates.OwnRequest(v), templates.OwnRequestButtons(v), templates.OwnRequestRecord(v)}, nil
	}}
}

// request shows nothing that is only for staff, whoever the requester is.
func (r reader) request(in inbox.Inspection) templates.OwnRequestView {
	c := in.Call.ForRequester()
	v := templates.OwnRequestView{
		CardView: r.card(c, in.Siblings), Context: c.Context, Metadata: view.Metadata(c),
		History: r.history(c), Siblings: r.rows(in.Siblings), Recent: r.rows(in.Recent), Exact: string(c.Arguments),
	}
	v.Recent = slices.DeleteFunc(v.Recent, func(row templates.CallRow) bool { return slices.Contains(v.Siblings, row) })
	if r.actor.Guest != nil {
		v.Via = "" // the site's own account means nothing to its customer
	}
	v.Arguments, v.TooLong = view.Arguments(r.policy, c), false
	v.Choices, v.Thread = r.choices(c, in.Siblings, r.ownPageQuery()), r.thread(c, r.ownPageQuery())
	if c.Attempts > 0 || c.Decision == approval.Invalid {
		v.Output = c.ToolResult()
	}
	if v.Output == v.Result {
		v.Result = ""
	}
	if v.Choices.ConfirmURL == "" {
		return v
	}
	if in.Obstacle != nil {
		v.Obstacle = view.InOwnWords(in.Obstacle)
	} else if tool, ok := r.policy.Tools.Get(c.Tool); ok && form.New(tool, c).Editable() {
		v.EditURL = view.CallPath(c.ID) + "/edit"
	}
	return v
}

func (r reader) rows(calls []approval.Call) []templates.CallRow {
	rows := make([]templates.CallRow, len(calls))
	for i, c := range calls {
		rows[i] = r.row(c)
	}
	return rows
}

// history lists who did what, with the words that were meant for the requester.
func (r reader) history(c approval.Call) []templates.Happening {
	list := []templates.Happening{{What: "Asked for by " + r.policy.AgentTitle(c.Agent) + " (AI)", At: c.RequestedAt}}
	for _, review := range c.Reviews {
		who := review.Reviewer
		if who == r.actor.ID() {
			who = "you"
		}
		list = append(list, templates.Happening{What: reviewInWords(c, review) + " by " + who, Reason: review.Reason, At: review.At})
	}
	for _, f := range c.Findings {
		list = append(list, templates.Happening{What: "Found to have " + string(f.Outcome) + " by " + f.Reviewer, Reason: f.Reason, At: f.At})
	}
	return list
}

func reviewInWords(c approval.Call, review approval.Review) string {
	switch own := c.BelongsTo(review.Reviewer); {
	case review.Action == approval.Edit:
		return "Changed"
	case review.Action == approval.Reject && own:
		return "Declined"
	case review.Action == approval.Reject:
		return "Rejected"
	case own:
		return "Confirmed"
	}
	return "Approved"
}
