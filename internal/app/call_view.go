package app

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/internal/money"
	"countersign/web/templates"
)

func (a *App) callRow(p place, c approval.Call) templates.CallRow {
	row := templates.CallRow{
		ID: c.ID, URL: p.url(callPath(c.ID)), Title: a.toolTitle(c.Tool), Summary: a.summarize(c),
		Requester: c.Requester, Via: c.Via, Decision: c.Decision, Outcome: c.Outcome, At: c.RequestedAt,
	}
	if c.Amount != "" {
		row.Amount = money.Of(c).Format(c.Amount)
	}
	if c.Decision == approval.Pending {
		row.Due = c.ExpiresAt
		if c.ApprovalsNeeded > 1 {
			row.Progress = fmt.Sprintf("%d of %d approvals", len(c.Approvals()), c.ApprovalsNeeded)
		}
	}
	if p.View == approval.ViewDecided && !c.DecidedAt.IsZero() {
		row.At = c.DecidedAt
	}
	return row
}

func (a *App) callRows(p place, calls []approval.Call) []templates.CallRow {
	rows := make([]templates.CallRow, len(calls))
	for i, c := range calls {
		rows[i] = a.callRow(p, c)
	}
	return rows
}

func (a *App) callView(actor approval.Actor, p place, in inbox.Inspection) templates.CallView {
	c := in.Call
	v := templates.CallView{
		CallRow: a.callRow(p, c), Heading: callHeading(c), Arguments: a.argumentsOf(c), Exact: string(c.Arguments),
		Agent: a.agentTitle(c.Agent), Context: c.Context, Metadata: metadataOf(c),
		Held: c.Held(), Rule: c.Rule, Reason: c.Reason, Reviewers: approvalsInWords(c),
		Facts: fieldsOf(approval.Arguments(c.Facts)), Total: a.totalView(p, in), Reviews: reviewsOf(c),
		Siblings: a.callRows(p, in.Siblings), Recent: a.callRows(p, in.Recent), Transcript: a.transcriptOf(in.Transcript),
	}
	v.At, v.Source = c.RequestedAt, "Written by the AI"
	if c.Revision > 1 {
		v.Source += ", then edited"
	}
	v.Recent = slices.DeleteFunc(v.Recent, func(row templates.CallRow) bool { return slices.Contains(v.Siblings, row) })
	if c.Decision != approval.Pending {
		v.Standing = standing(c, true)
	}
	if c.Decision.Permits() || c.Decision == approval.Invalid {
		v.Result = c.Result
	}
	if tool, ok := a.Policy.Snapshot().Tools.Get(c.Tool); ok {
		v.Description = tool.Description
		if a.Policy.Snapshot().Roles.MayStop(actor.Roles, approval.StopTool, c.Tool) {
			v.StopURL = "/stops?target=" + url.QueryEscape(stopTarget(approval.StopTool, c.Tool))
		}
	}
	if c.ConversationID != "" && c.BelongsTo(actor.Email) {
		v.ChatURL = chatPath(c.ConversationID)
	}
	return v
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

func metadataOf(c approval.Call) []templates.Argument {
	var list []templates.Argument
	for _, key := range slices.Sorted(maps.Keys(c.Metadata)) {
		list = append(list, templates.Argument{Label: key, Value: templates.Value{Text: c.Metadata[key]}})
	}
	return list
}

// approvalsInWords is empty where any one reviewer will do.
func approvalsInWords(c approval.Call) string {
	if c.Decision != approval.Pending || c.ApprovalsNeeded < 2 && len(c.ReviewerRoles) == 0 {
		return ""
	}
	text := fmt.Sprintf("Needs %d", c.ApprovalsNeeded)
	if len(c.Approvals()) > 0 {
		text = fmt.Sprintf("Approved by %s. Needs %d more", approvers(c), c.ApprovalsNeeded-len(c.Approvals()))
	}
	if len(c.ReviewerRoles) > 0 {
		text += ", from the role " + strings.Join(c.ReviewerRoles, " or ")
	}
	return text + "."
}

func (a *App) totalView(p place, in inbox.Inspection) *templates.TotalView {
	total := in.Call.Total
	if total == nil {
		return nil
	}
	return &templates.TotalView{
		Amount: money.Of(in.Call).Format(total.Amount), Count: countedInWords(total.Count), Per: total.Value, Since: total.Since,
		Calls: a.callRows(p, in.InTotal), More: total.Count - 1 - len(in.InTotal),
	}
}

func countedInWords(calls int) string {
	if calls == 1 {
		return "only this call"
	}
	return "this call and " + countOf(calls-1, "other")
}

func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func reviewsOf(c approval.Call) []templates.ReviewView {
	views := make([]templates.ReviewView, len(c.Reviews))
	for i, r := range c.Reviews {
		v := templates.ReviewView{Who: r.Reviewer, Reason: r.Reason, Note: r.Note, At: r.At, Void: r.Revision < c.Revision}
		switch {
		case r.Action == approval.Reject:
			v.Did, v.Tone = "rejected it", templates.Bad
		case r.Action == approval.Edit:
			v.Did, v.Tone = fmt.Sprintf("edited it to revision %d", r.Revision), templates.Info
		case c.BelongsTo(r.Reviewer):
			v.Did, v.Tone = "confirmed it", templates.Good
		default:
			v.Did, v.Tone = "approved it", templates.Good
		}
		if r.Role != "" {
			v.Did += ", as " + r.Role
		}
		views[i] = v
	}
	return views
}

func (a *App) transcriptOf(t inbox.Transcript) []templates.Said {
	var said []templates.Said
	for _, e := range t.Entries {
		switch {
		case e.Text == "":
		case e.Speaker == approval.SpeakerUser:
			said = append(said, templates.Said{Who: "Requester", Text: e.Text})
		default:
			said = append(said, templates.Said{Who: a.agentTitle(t.Agent) + " (AI)", AI: true, Text: e.Text})
		}
	}
	return said
}

// callActions offers what the reader can do. If the call has been edited since
// the revision that they saw, they must ask for the new one before deciding.
func (a *App) callActions(actor approval.Actor, p place, in inbox.Inspection, seen int) templates.ActionsView {
	c, path := in.Call, callPath(in.Call.ID)
	v := templates.ActionsView{Revision: seen}
	switch {
	case in.CanDecide:
		v.DecideURL, v.Reject = p.url(path+"/decision"), "Reject"
		if c.Verdict == approval.VerdictConfirm {
			v.Reject = "Decline"
		}
		if edit, ok := c.LastReview(approval.Edit); ok && seen != c.Revision {
			v.Changed = edit.Reviewer + " has just changed this call. Read the new version before you decide."
		}
		if in.Obstacle == nil {
			v.Approve = approveLabel(c, c.Amount)
		}
		if _, editable := a.editFormOf(c); editable && in.Obstacle == nil {
			v.EditURL = p.url(path + "/edit")
		}
	case in.CanSettle:
		v.SettleURL, v.Hint = p.url(path+"/settle"), "Look in the tool’s own system first. Nothing is sent again."
	case c.BelongsTo(actor.Email) && withdrawable(c):
		v.WithdrawURL = p.url(path + "/withdraw")
		return v
	case p.View == approval.ViewWaiting && c.Held() && a.hasInbox(actor):
		v.NextURL = p.from("").url("/inbox")
	}
	if in.Obstacle != nil {
		v.Hint = in.Obstacle.Error()
	}
	return v
}

func withdrawable(c approval.Call) bool {
	return c.Decision == approval.Pending || c.RunID == "" && c.External && c.Ready()
}

// approveLabel puts the amount on the button, so that the last thing read is what is at stake.
func approveLabel(c approval.Call, amount approval.Amount) string {
	verb := "Approve"
	if c.Verdict == approval.VerdictConfirm {
		verb = "Confirm"
	}
	if amount == "" || c.Currency == "" {
		return verb
	}
	return verb + " " + money.Of(c).Format(amount)
}

// wordsFor returns the reason and the note, as typed.
func wordsFor(in inbox.Inspection, typed url.Values, refusal *approval.Error) templates.Words {
	field := func(name, label string) templates.Input {
		return templates.Input{Name: name, Label: label, Value: typed.Get(name), Error: errorAt(refusal, name)}
	}
	switch {
	case in.CanSettle:
		return templates.Words{Reason: field("reason", "How do you know what happened?")}
	case in.Call.Verdict == approval.VerdictConfirm:
		return templates.Words{Reason: field("reason", "Reason (optional)")}
	}
	return templates.Words{Reason: field("reason", "Reason (the requester sees it)"), Note: field("note", "Staff-only note")}
}

// errorAt returns the refusal's message if it is about that one of the words.
func errorAt(refusal *approval.Error, field string) string {
	if refusal == nil || refusal.Field != field || refusal.Code == approval.InvalidArguments {
		return ""
	}
	return refusal.Message
}

// errorElsewhere returns the refusal's message if errorAt has no place for it.
func errorElsewhere(refusal *approval.Error) string {
	if refusal == nil || cmp.Or(errorAt(refusal, "reason"), errorAt(refusal, "note")) != "" {
		return ""
	}
	return refusal.Message
}
