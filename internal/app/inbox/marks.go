package inbox

import (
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
	switch own := c.OwnedBy(r.actor); {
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
