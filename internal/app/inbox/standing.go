package inbox

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/web/templates"
)

// usesInList is how many of each standing approval's calls their list shows.
const usesInList = 3

func (r reader) rulesPermitStanding() bool {
	return slices.ContainsFunc(r.policy.Config.Rules, func(rule config.Rule) bool { return rule.Standing != nil })
}

// givesStanding reports whether a rule permits the reader to give a standing approval, by authority of their own.
func (r reader) givesStanding() bool {
	roles, own := r.policy.Roles, approval.Actor{Roles: r.actor.Roles}
	tools := roles.ToolsInCharge(own, r.toolsOf(slices.Collect(maps.Keys(r.policy.Config.Agents))))
	return slices.ContainsFunc(r.policy.Config.Rules, func(rule config.Rule) bool {
		if rule.Standing == nil || len(rule.Reviewers) > 0 && !roles.HoldsAny(own.Roles, rule.Reviewers) {
			return false
		}
		return slices.ContainsFunc(tools, func(tool string) bool { return approval.MatchAny(rule.Tools, tool) })
	})
}

// hasStandingApprovals reports whether their list could hold anything for the reader.
func (r reader) hasStandingApprovals() bool {
	return r.rulesPermitStanding() && (r.policy.Roles.Audits(r.actor) || r.givesStanding())
}

func (h Pages) standingList(c *app.Context) error {
	r, after := reader{actor: c.Actor, policy: c.Policy}, c.QueryParam("after")
	if !view.IsStaff(r.policy, r.actor) {
		return approval.Errorf(approval.Forbidden, "Only reviewers and auditors can see this page.")
	}
	page, err := h.Inbox.StandingApprovals(c.Ctx(), r.actor, after, pageSize)
	if err != nil {
		return err
	}
	v := templates.StandingListView{EmptyHead: "No standing approvals", EmptyText: r.whyNoStanding()}
	for _, s := range page.Standing {
		one, err := h.standingView(c.Ctx(), r, s, usesInList)
		if err != nil {
			return err
		}
		v.List = append(v.List, one)
	}
	v.Back = templates.Tab{Label: "Decision log", URL: "/audit"}
	if app.HasInbox(r.policy, r.actor) {
		v.Back = templates.Tab{Label: "Inbox", URL: "/inbox"}
	}
	if after != "" {
		v.FirstURL, v.EmptyHead, v.EmptyText = view.StandingPath(""), "This is the end of the list", "Go back to the first page."
	}
	if page.Next != "" {
		v.NextURL = view.Link(view.StandingPath(""), "after", page.Next)
	}
	return c.Page(http.StatusOK, r.standingFrame("Standing approvals"), templates.StandingList(v))
}

func (r reader) whyNoStanding() string {
	switch {
	case !r.rulesPermitStanding():
		return "No rule permits one. Whoever keeps the rules can add “standing” to those whose calls repeat."
	case r.givesStanding():
		return "When you keep approving the same thing, open “and the same for…” under Approve. Where the rule permits it, later calls like that one then need no review."
	case r.policy.Roles.Audits(r.actor):
		return "Those that reviewers give are listed here while they last. The log has those that are over."
	}
	return "No rule permits you to give one. A loan or an escalation is not enough."
}

func (h Pages) standingPage(c *app.Context) error {
	r := reader{actor: c.Actor, policy: c.Policy}
	s, err := h.Inbox.Standing(c.Ctx(), r.actor, c.Param("id"))
	if err != nil {
		return err
	}
	v, err := h.standingView(c.Ctx(), r, s, approval.MaxUses)
	if err != nil {
		return err
	}
	if _, err := h.Inbox.Brief(c.Ctx(), r.actor, s.CallID); err == nil {
		v.CallURL = view.CallPath(s.CallID)
	} else if approval.CodeOf(err) != approval.NotFound {
		return err
	}
	return c.Page(http.StatusOK, r.standingFrame("Standing approval"), templates.StandingPage(v, view.StandingPath("")))
}

func (r reader) standingFrame(title string) templates.Page {
	page := templates.Page{Title: title, Section: templates.SectionInbox, Styles: []string{"panes.css", "inbox.css"}}
	if !app.HasInbox(r.policy, r.actor) {
		page.Section = templates.SectionAudit
	}
	return page
}

// standingView is a standing approval with the latest of its calls.
func (h Pages) standingView(ctx context.Context, r reader, s approval.Standing, calls int) (templates.StandingView, error) {
	v := templates.StandingView{
		Terms: r.termsInWords(s), ID: s.ID, URL: view.StandingPath(s.ID), Team: s.Team, Rule: s.Rule,
		By: s.By, GivenAt: s.GivenAt, EndedAt: s.EndedAt, Used: s.Uses - s.UsesLeft,
		State: templates.Message{Tone: templates.Neutral},
	}
	switch {
	case !s.EndedAt.IsZero():
		v.State.Text = "Ended"
	case s.Over(h.Inbox.Now()):
		v.State.Text = "Expired"
	case s.UsesLeft == 0:
		v.State.Text = "Used up"
	default:
		v.State, v.Left = templates.Message{Tone: templates.Good, Text: "In force"}, s.UsesLeft
	}
	if !s.Over(h.Inbox.Now()) && r.policy.Roles.MayRevoke(r.actor, s) {
		v.RevokeURL = v.URL + "/revoke"
	}
	if v.Used == 0 {
		return v, nil
	}
	uses, err := h.Inbox.Briefs(ctx, r.actor, approval.CallFilter{Standing: s.ID, Limit: calls})
	v.Uses = r.callRows(uses.Calls)
	return v, err
}

// revokeStanding leads to the approval's own page, where no other Revoke can move under the pointer.
func (h Pages) revokeStanding(c *app.Context) error {
	s, err := h.Engine.Revoke(c.Ctx(), c.Actor, c.Param("id"))
	if err != nil {
		return err
	}
	if s.EndedAt.IsZero() {
		return c.Done(view.StandingPath(s.ID), "It had already expired, and lets no more calls through.")
	}
	return c.Done(view.StandingPath(s.ID), "Revoked. It lets no more calls through.")
}
