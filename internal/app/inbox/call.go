package inbox

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/inbox"
	"countersign/web/templates"
)

func (r reader) callRow(c approval.Call) templates.CallRow {
	row := view.Row(r.policy, c)
	row.URL = r.url(row.URL)
	if !r.isCustomerOf(c) {
		row.Team, row.Marks = c.Team, r.marksOf(c)
	}
	if r.View == approval.ViewDecided && !c.DecidedAt.IsZero() {
		row.At = c.DecidedAt
	} else if r.View == approval.ViewFailed && c.Failed() {
		row.At = c.FinishedAt
	}
	return row
}

func (r reader) callRows(calls []approval.Call) []templates.CallRow {
	rows := make([]templates.CallRow, len(calls))
	for i, c := range calls {
		rows[i] = r.callRow(c)
	}
	return rows
}

// callView is the call with a part of its conversation.
func (h Pages) callView(ctx context.Context, r reader, in inbox.Inspection) (templates.CallView, error) {
	excerpt, err := h.Inbox.CallExcerpt(ctx, r.actor, in.Call, r.before)
	if err != nil {
		return templates.CallView{}, err
	}
	v := r.describe(in)
	v.Transcript = transcriptOf(requesterName(in), v.Agent, excerpt.Entries)
	link := func(before int) string {
		return r.url(view.CallPath(in.Call.ID), "before", strconv.Itoa(before)) + "#conversation"
	}
	if excerpt.Earlier > 0 {
		v.Pager.EarlierURL = link(excerpt.Earlier)
	}
	if excerpt.Later {
		v.Pager.LatestURL = link(inbox.End)
	}
	return v, nil
}

func (r reader) describe(in inbox.Inspection) templates.CallView {
	if r.isCustomerOf(in.Call) {
		in.Call = withoutLoansOrStanding(in.Call)
	}
	c := in.Call
	v := templates.CallView{
		CallRow: r.callRow(c), Heading: callHeading(c), Arguments: view.Arguments(r.policy, c), Exact: string(c.Arguments),
		Agent: r.policy.AgentTitle(c.Agent), Context: c.Context, Metadata: view.Metadata(c), Profile: view.Profile(c),
		Staff: in.Staff, Warning: view.Warning(c, in.Staff), ReasonHeading: reasonHeading(c), Reason: view.Reason(c), Reviewers: approvalsInWords(in),
		Facts: view.Fields(approval.Arguments(c.Facts)), Total: r.totalView(in), Reviews: append(reviewsOf(in), findingsOf(c)...),
		Siblings: r.callRows(in.Siblings), Recent: r.callRows(in.Recent), Request: view.Request(c), Correction: r.correctionOf(in),
		Comments: view.Comments(c, r.actor.Email),
	}
	if in.CanComment && (len(c.Comments) > 0 || !c.OwnedBy(r.actor)) { // a requester only answers
		v.CommentForm = r.commentForm(c)
	}
	if in.Staff {
		v.Rule, v.Escalation, v.Stranded = c.Rule, r.escalationOf(c), c.Stranded && c.Decision == approval.Pending
		if c.Decision != approval.Pending {
			v.Reason = c.Reason // with any warning that it was decided under
		}
	}
	if len(v.Exact) > approval.BriefLength && v.Exact == c.RequestBody() {
		v.Exact = "" // the request has them, and a third copy would swell the page
	}
	v.At, v.Source = c.RequestedAt, "Written by the AI"
	if c.Revision > 1 {
		v.Source += ", then edited"
	}
	v.Recent = slices.DeleteFunc(v.Recent, func(row templates.CallRow) bool { return slices.Contains(v.Siblings, row) })
	if c.Decision != approval.Pending {
		v.Status = view.Status(c, true)
		v.Status.Text = strings.TrimSpace(v.Status.Text + " " + r.waitsFor(in))
	}
	if c.Decision.Permits() || c.Decision == approval.Invalid {
		v.Result = c.ToolResult()
	}
	v.ResultHeading = resultHeading(c)
	if tool, ok := r.policy.Tools.Get(c.Tool); ok {
		v.Description = tool.Description
		if r.policy.Roles.MayStop(r.actor.Roles, approval.StopTool, c.Tool) {
			v.StopURL = "/stops?target=" + url.QueryEscape(stopTarget(approval.StopTool, c.Tool))
		}
	}
	if c.ConversationID != "" && r.policy.Roles.May(r.actor, authz.Own, c) {
		v.ChatURL = view.ChatPath(c.ConversationID)
	}
	return v
}

func (r reader) waitsFor(in inbox.Inspection) string {
	why := view.WaitsFor(r.policy, in.Call, in.Siblings)
	if why != "" && in.HiddenWait {
		return "It waits for a decision that is not yours to make."
	}
	return why
}

func reasonHeading(c approval.Call) string {
	switch {
	case c.Held():
		return "Why it was held"
	case c.StandingID() != "":
		return "Why it needed approval"
	}
	return "Why"
}

func callHeading(c approval.Call) string {
	switch {
	case c.Decision == approval.Pending || c.Ready():
		return "What will happen"
	case c.StartedAt.IsZero():
		return "What was asked"
	}
	return "What was sent"
}

func resultHeading(c approval.Call) string {
	switch _, found := c.DecisiveFinding(); {
	case found:
		return "What was recorded before"
	case c.Outcome == approval.Accepted:
		return "The answer so far"
	}
	return "Result"
}

func requesterName(in inbox.Inspection) string {
	if in.Staff || in.Call.Via != "" {
		return "Requester"
	}
	return "You"
}

func transcriptOf(requester, agent string, entries []inbox.Entry) []templates.Said {
	var said []templates.Said
	for _, e := range entries {
		switch {
		case e.Text == "":
		case e.Speaker == approval.SpeakerUser:
			said = append(said, templates.Said{Who: requester, Text: e.Text})
		default:
			said = append(said, templates.Said{Who: agent + " (AI)", AI: true, Text: e.Text})
		}
	}
	return said
}
