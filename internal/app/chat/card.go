package chat

import (
	"slices"
	"strconv"
	"strings"

	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// cardResult is how much of a failure a status card quotes. The request's page has it all.
const cardResult = 400

// reader puts a requester's calls into words, under one configuration.
type reader struct {
	actor  approval.Actor
	policy *policy.Snapshot
}

// ownPageQuery makes a call's address lead to the request's page. Staff would get the inbox without it.
func (r reader) ownPageQuery() string {
	if view.IsStaff(r.policy, r.actor) {
		return fromChat
	}
	return ""
}

// row leads to the request's page.
func (r reader) row(c approval.Call) templates.CallRow {
	row := view.Row(r.policy, c)
	row.URL += r.ownPageQuery()
	return row
}

// card shows one call of a step.
func (r reader) card(c approval.Call, step []approval.Call) templates.CardView {
	v := templates.CardView{
		CallRow: r.row(c), Status: view.Status(c, false), Why: view.WaitsFor(r.policy, c, step), Remarks: remarksOn(c),
		Confirms: c.Verdict == approval.VerdictConfirm, Thread: r.thread(c, fromChat),
		Routine: c.Decision == approval.Allowed && len(c.Findings) == 0 && (c.Outcome == approval.Succeeded || !c.Outcome.Answered()),
	}
	if !v.Routine && c.Decision != approval.Invalid {
		if v.TooLong = c.Arguments.Cut() || c.OriginalArguments.Cut(); !v.TooLong {
			v.Arguments = view.Arguments(r.policy, c)
		}
	}
	switch with := view.EndedWith(r.policy, c, step); {
	case c.Decision == approval.Pending:
		v.Why, v.Warning, v.Choices = whyHeld(c), view.Warning(c, false), r.choices(c, step, fromChat)
	case c.Decision == approval.Blocked:
		v.Why = whyHeld(c)
	case with != "" && !c.Restored: // after a restore its result has a warning
		v.Why = with
	case c.Failed():
		v.Result = whyItFailed(c)
	}
	return v
}

// whyHeld leaves out the stock sentences about rules, which stand in where the operator wrote no reason.
func whyHeld(c approval.Call) string {
	reason := view.Reason(c)
	if strings.HasPrefix(reason, `The rule "`) || strings.HasPrefix(reason, "No rule covers") {
		return ""
	}
	return reason
}

// remarksOn keeps an editor's reason apart from what a later approver said.
func remarksOn(c approval.Call) (remarks []templates.Remark) {
	for _, review := range c.DecisiveReviews() {
		remark := templates.Remark{Label: "Reason given", Text: review.Reason}
		switch {
		case review.Reason == "":
			continue
		case c.BelongsTo(review.Reviewer):
			remark.Label = "Your reason"
		case review.Action == approval.Approve && (c.Revision > 1 || c.Decision == approval.Pending):
			remark.Label = "Said on approving"
		}
		if !slices.Contains(remarks, remark) {
			remarks = append(remarks, remark)
		}
	}
	if finding, ok := c.DecisiveFinding(); ok {
		remarks = append(remarks, templates.Remark{Label: "What they found", Text: finding.Reason})
	}
	return remarks
}

// whyItFailed leaves out the answer that a person overruled, which would say the opposite,
// and one in JSON, which is for the model to put into words.
func whyItFailed(c approval.Call) string {
	why := c.ToolResult()
	if c.Outcome == approval.NotRun { // the status says so, and customers know of no rules
		why = strings.Replace(strings.TrimPrefix(why, "It did not run. "), "A rule now blocks this call.", "It is no longer allowed.", 1)
	}
	_, found := c.DecisiveFinding()
	if overruled := found && c.Findings[0].Was.Taken(); overruled || strings.HasPrefix(why, "{") {
		return ""
	}
	if len(why) > cardResult {
		return approval.Prefix(why, cardResult) + "…"
	}
	return why
}

// choices returns what the requester can do with a call. The query goes on each form's address.
func (r reader) choices(c approval.Call, step []approval.Call, query string) templates.Choices {
	v := templates.Choices{Revision: c.Revision, WarningSeen: view.WarningMark(c)}
	switch {
	case c.Decision == approval.Pending && c.Verdict == approval.VerdictConfirm && r.actor.Has(approval.ScopeDecide):
		v.ConfirmURL = view.CallPath(c.ID) + "/decision" + query
	case c.Withdrawable():
		v.WithdrawURL = view.CallPath(c.ID) + "/withdraw" + query
		if also, words := view.WithdrawnWith(r.policy, c, step); len(also) > 0 {
			v.WithdrawAll, v.Hint = "Withdraw both", words
			if len(also) > 1 {
				v.WithdrawAll = "Withdraw all " + strconv.Itoa(len(also)+1)
			}
		}
		if c.Verdict == approval.VerdictConfirm {
			v.Hint = strings.TrimSpace("This cannot be confirmed in the chat. " + v.Hint)
		}
	}
	return v
}
