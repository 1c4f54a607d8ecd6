package inbox

import (
	"fmt"
	"slices"

	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/web/templates"
)

// approvalsInWords is empty where any one reviewer will do. Only staff are told of roles.
func approvalsInWords(in inbox.Inspection) string {
	c, roles := in.Call, ""
	if in.Staff {
		roles = view.Reviewers(c)
	}
	switch given := len(c.Approvals()); {
	case c.Decision != approval.Pending || c.ApprovalsNeeded < 2 && roles == "":
		return ""
	case given > 0:
		return fmt.Sprintf("Approved by %s. Needs %d more%s.", approval.Reviewers(c.Approvals()), c.ApprovalsNeeded-given, roles)
	}
	return fmt.Sprintf("Needs %d%s.", c.ApprovalsNeeded, roles)
}

func reviewsOf(in inbox.Inspection) []templates.ReviewView {
	c := in.Call
	views := make([]templates.ReviewView, len(c.Reviews))
	for i, r := range c.Reviews {
		v := templates.ReviewView{Who: r.Reviewer, For: r.For, Reason: r.Reason, Note: r.Note, At: r.At, Void: r.Revision < c.Revision}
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
		if where := view.Channel(r); where != "" && in.Staff {
			v.Did += " " + where
		}
		if r.Role != "" && in.Staff {
			v.Did += ", as " + r.Role
		}
		if r.Standing != "" {
			v.Standing = "Under a standing approval, without reading this call"
		} else if in.Standing != nil && i == len(c.Reviews)-1 {
			v.Standing = "With a standing approval for later calls"
		}
		if v.Standing != "" && in.Standing != nil {
			v.StandingURL = view.StandingPath(in.Standing.ID)
		}
		views[i] = v
	}
	return views
}

func findingsOf(c approval.Call) []templates.ReviewView {
	views := make([]templates.ReviewView, len(c.Findings))
	for i, f := range c.Findings {
		views[i] = templates.ReviewView{Who: f.Reviewer, For: f.For, Did: findingInWords(f), Tone: templates.Info, Reason: f.Reason, Note: f.Note, At: f.At}
	}
	return views
}

// withoutLoansOrStanding leaves out loans and standing approvals, of which a customer is not told.
func withoutLoansOrStanding(c approval.Call) approval.Call {
	c.Reviews, c.Findings = slices.Clone(c.Reviews), slices.Clone(c.Findings)
	for i := range c.Reviews {
		c.Reviews[i].For, c.Reviews[i].Standing = "", ""
	}
	for i := range c.Findings {
		c.Findings[i].For = ""
	}
	return c
}
