package audit

import (
	"cmp"
	"fmt"

	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/tools"
	"countersign/web/templates"
)

// reviewTitle needs only the envelope, which names no reviewer where the requester answered.
func reviewTitle(e approval.Envelope) (string, templates.Tone) {
	title, tone := templates.DecisionWords(e.Decision)
	switch own := e.Reviewer == ""; {
	case e.Decision == approval.Pending && own:
		return "Answered by the requester", templates.Info
	case e.Decision == approval.Pending:
		return "Reviewed", templates.Info
	case e.Decision == approval.Rejected && own:
		return ownAnswer(approval.Reject), tone
	case own:
		return ownAnswer(approval.Approve), tone
	case e.Decision == approval.Edited: // the edit may have been an earlier reviewer's
		return "Approved as edited", tone
	}
	return title, tone
}

func describeReview(p *policy.Snapshot, s *templates.TimelineStep, c, before approval.Call) {
	if len(c.Reviews) == 0 {
		return
	}
	r := c.Reviews[len(c.Reviews)-1]
	yes := "approved"
	if c.BelongsTo(r.Reviewer) {
		yes = "confirmed"
	}
	s.Role, s.For, s.Channel = r.Role, r.For, view.Channel(r)
	s.Details = labelled("Reason", r.Reason, "Staff note", r.Note)
	switch r.Action {
	case approval.Reject:
		return
	case approval.Approve:
		s.Title = tools.FieldLabel(yes)
	case approval.Edit:
		s.Title = fmt.Sprintf("Edited to revision %d", r.Revision)
		if c.Decision == approval.Edited {
			s.Title += " and " + yes
		}
		s.Arguments, s.Request = changesOf(p, c, before), view.Request(c)
		if before.ID != "" && c.Team != before.Team {
			s.Details = append(s.Details, labelled("Team before", cmp.Or(before.Team, "None"), "Team now", cmp.Or(c.Team, "None"))...)
		}
	}
	s.Details = append(s.Details, changedNeeds(c, before)...)
	if c.Verdict == approval.VerdictReview && max(c.ApprovalsNeeded, before.ApprovalsNeeded) > 1 {
		s.Details = append(s.Details, labelled("Approvals", approvalsInWords(c, before))...)
	}
}

func changesOf(p *policy.Snapshot, c, before approval.Call) templates.Arguments {
	if before.ID == "" {
		before = c
	}
	return templates.Arguments{List: view.Compare(p, before, c), Old: "Before", New: "After"}
}

func needsInWords(c approval.Call) string {
	if c.Verdict == approval.VerdictConfirm {
		return "The requester’s confirmation"
	}
	return approval.Count(c.ApprovalsNeeded, "approval") + view.Reviewers(c)
}

func approvalsInWords(c, before approval.Call) string {
	text := fmt.Sprintf("%d of %d, for revision %d", len(c.Approvals()), c.ApprovalsNeeded, c.Revision)
	if c.Revision > before.Revision && len(before.Approvals()) > 0 {
		text += ". Those given before the edit no longer count"
	}
	return text
}

// changedNeeds says what a call needs after a review, and why, if that is not what it needed before.
func changedNeeds(c, before approval.Call) []templates.Argument {
	if before.ID == "" || c.Rule == before.Rule && needsInWords(c) == needsInWords(before) {
		return nil
	}
	return labelled("Needed before", needsInWords(before), "Needs now", needsInWords(c), "Why", whyNeedsChanged(c, before))
}

func whyNeedsChanged(c, before approval.Call) string {
	sameRules := c.ConfigSHA256 == before.ConfigSHA256
	why := "The call was judged again at this approval."
	if c.Revision > before.Revision {
		why = "The edit was judged as a new request."
	}
	if !sameRules {
		why += " The rules had changed in the meantime."
	}
	switch {
	case c.Rule != before.Rule:
		return fmt.Sprintf("%s It now falls under %s, and no longer under %s.", why, ruleInWords(c.Rule), ruleInWords(before.Rule))
	case sameRules && c.Revision > before.Revision && c.Reason == before.Reason:
		// The engine leaves such a call under the rule that held it.
		return why + " The rules allow the new arguments without review, so the editor’s approval is enough."
	}
	return why
}

func ruleInWords(rule string) string {
	if rule == "" {
		return "the default for calls that no rule covers"
	}
	return "the rule “" + rule + "”"
}
