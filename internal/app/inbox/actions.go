package inbox

import (
	"cmp"
	"fmt"
	"net/url"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/inbox"
	"countersign/internal/money"
	"countersign/web/templates"
)

// callActions offers what the reader can do. If the call has been edited or has
// gained a warning since they saw it, they must ask for it anew before deciding.
func (r reader) callActions(in inbox.Inspection, saw seen) templates.ActionsView {
	c, path := in.Call, view.CallPath(in.Call.ID)
	v := templates.ActionsView{Revision: saw.revision, WarningSeen: saw.warning, Warned: view.WarningMark(c) != view.NoWarning}
	// A call is often accepted just after a colleague's approval. A click meant for Approve must not settle it.
	tooSudden := saw.deciding && c.Outcome == approval.Accepted
	switch {
	case in.CanDecide:
		v.DecideURL, v.Reject = r.url(path+"/decision"), "Reject"
		if c.Verdict == approval.VerdictConfirm {
			v.Reject = "Decline"
		}
		if edit, ok := c.LastReview(approval.Edit); ok && saw.revision != c.Revision {
			v.Changed = edit.Reviewer + " has just changed this call. Read the new version before you decide."
			v.Continue = "Continue with the new version"
		} else if view.MissesWarning(c, saw.warning) {
			v.Changed, v.Continue = "A warning has just appeared: this may already have been done.", "Read the warning"
		}
		if in.Obstacle == nil {
			v.Approve = approveLabel(c)
		}
		v.For, v.Offered = in.For, in.Offer != nil && v.Changed == ""
		if in.CanComment && !c.OwnedBy(r.actor) && v.Changed == "" {
			v.Ask = askLabel(c)
		}
		if _, editable := editFormOf(r.policy, c); editable && in.Obstacle == nil {
			v.EditURL = r.url(path + "/edit")
		}
	case in.CanSettle && !tooSudden:
		v.SettleURL, v.Hint = r.url(path+"/settle"), "Look in the tool’s own system first. Nothing is sent again."
		v.Succeeded, v.Failed, v.For = "It succeeded", "It failed", in.For
		if c.Outcome == approval.Accepted {
			v.Succeeded, v.Failed = "It went through", "It did not go through"
			v.Hint = "Settle it only if the tool’s own system shows how it ended. Nothing is sent again."
		}
	case r.policy.Roles.May(r.actor, authz.Own, c) && c.Withdrawable():
		v.WithdrawURL = r.url(path + "/withdraw")
		_, v.Hint = view.WithdrawnWith(r.policy, c, in.Siblings)
		return v
	case r.View == approval.ViewWaiting && c.Held() && app.HasInbox(r.policy, r.actor):
		v.NextURL = r.from("").url("/inbox")
	}
	if in.Obstacle != nil {
		v.Hint = in.Obstacle.Error()
	}
	return v
}

// approveLabel puts the amount on the button, so that the last thing read is what is at stake.
func approveLabel(c approval.Call) string {
	verb := "Approve"
	if c.Verdict == approval.VerdictConfirm {
		verb = "Confirm"
	}
	if c.Amount == "" || c.Currency == "" {
		return verb
	}
	return verb + " " + money.Of(c).Format(c.Amount)
}

// wordsFor returns the reason and the note, as typed.
func (r reader) wordsFor(in inbox.Inspection, typed url.Values, refusal *approval.Error) templates.Words {
	field := func(name, label string) templates.Input {
		return templates.Input{Name: name, Label: label, Value: typed.Get(name), Error: errorAt(refusal, name), Draft: r.draftKey(in.Call, name)}
	}
	switch {
	case in.CanSettle:
		return templates.Words{Reason: field("reason", "How do you know? (the requester sees it)"), Note: field("note", noteLabel)}
	case in.Call.Verdict == approval.VerdictConfirm:
		return templates.Words{Reason: field("reason", "Reason (optional)")}
	}
	return templates.Words{Reason: field("reason", "Reason (the requester sees it)"), Note: field("note", noteLabel)}
}

const noteLabel = "Staff-only note"

// draftKey names what the reader is typing about a call. It changes when they
// have acted on the call, and only then, so that a draft lasts until it is used.
func (r reader) draftKey(c approval.Call, field string) string {
	acts := 0
	for _, review := range c.Reviews {
		if review.Reviewer == r.actor.ID() {
			acts++
		}
	}
	for _, finding := range c.Findings {
		if finding.Reviewer == r.actor.Email {
			acts++
		}
	}
	return fmt.Sprint(c.ID, " ", acts, " ", field)
}

// errorAt returns the refusal's message if it is about that field of the form, and not about an argument of the same name.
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
