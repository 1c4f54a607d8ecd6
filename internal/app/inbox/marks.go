package inbox

import (
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/web/templates"
)

func (r reader) marksOf(c approval.Call) templates.Marks {
	m := templates.Marks{Escalated: !c.EscalatedAt.IsZero(), Standing: c.StandingID() != ""}
	if len(r.actor.Loans) > 0 {
		if grant, err := r.policy.Roles.Check(r.actor, authz.Review, c); err == nil {
			m.For = grant.For
		}
	}
	switch own := c.BelongsTo(r.actor.Email); {
	case own && c.AwaitsAnswer():
		m.Comments = templates.Message{Tone: templates.Info, Text: "A question for you"}
	case c.AwaitsAnswer():
		m.Comments = templates.Message{Tone: templates.Neutral, Text: "Asked, no answer yet"}
	case c.HasAnswer() && !own:
		m.Comments = templates.Message{Tone: templates.Info, Text: "Requester answered"}
	}
	return m
}

// escalationOf returns nil for a call that has not been escalated and will not be.
func (r reader) escalationOf(c approval.Call) *templates.EscalationView {
	if !c.EscalatedAt.IsZero() {
		return &templates.EscalationView{Done: true, At: c.EscalatedAt, To: strings.Join(c.EscalatedTo, " or ")}
	}
	rule := r.policy.Rules.Escalation(c.Rule)
	if rule == nil || c.Decision != approval.Pending || c.EscalatesAt.IsZero() || c.Overdue(c.EscalatesAt) {
		return nil
	}
	return &templates.EscalationView{At: c.EscalatesAt, To: strings.Join(rule.To, " or ")}
}

// movesTeam says where an edit takes a call, or nothing if that stays in its team.
func movesTeam(before, after approval.Call) string {
	switch {
	case before.Team == after.Team:
		return ""
	case after.Team == "":
		return "This change takes the call out of the team “" + before.Team + "”, and into none."
	case before.Team == "":
		return "This change moves the call to the team “" + after.Team + "”."
	}
	return "This change moves the call from the team “" + before.Team + "” to “" + after.Team + "”."
}

// withoutHandingOn leaves out loans and standing approvals, of which a customer is not told.
func withoutHandingOn(c approval.Call) approval.Call {
	c.Reviews, c.Findings = slices.Clone(c.Reviews), slices.Clone(c.Findings)
	for i := range c.Reviews {
		c.Reviews[i].For, c.Reviews[i].Standing = "", ""
	}
	for i := range c.Findings {
		c.Findings[i].For = ""
	}
	return c
}
