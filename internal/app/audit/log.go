package audit

import (
	"regexp"
	"slices"
	"strings"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/tools"
	"countersign/web/templates"
)

var wholeCallID = regexp.MustCompile(`^call_[0-9a-f]{32}$`)

func (h Pages) logPage(c *app.Context) error {
	if path, asked := exportAskedFor(c); asked {
		return c.GoTo(path)
	}
	if id := strings.ToLower(strings.TrimSpace(c.QueryParam("q"))); wholeCallID.MatchString(id) && c.QueryParam("export") == "" {
		return c.GoTo(timelinePath(id))
	}
	var found audit.Found
	f, err := readFilterForm(c, func(q audit.Query) (err error) {
		found, err = h.Audit.Search(c.Ctx(), c.Actor, q)
		return err
	}, "q", "from", "to", "agent", "tool", "decision", "reviewer", "team", "whole", "standing")
	if err != nil {
		return err
	}
	if found.Versions.Today == nil { // a form with a fault is not searched, and still needs its choices
		if found.Versions, err = h.Audit.Versions(c.Ctx(), c.Actor); err != nil {
			return err
		}
	}
	results := resultsView("/audit", f, found, view.Summary)
	results.EmptyHead, results.EmptyText = "No calls yet", "Every call that an agent asks to make will be listed here, allowed and blocked ones too."
	if len(f.values) > 0 {
		results.EmptyHead, results.EmptyText = "No calls match", "Try a longer period, fewer filters or other words."
	}
	if f.query.Whole {
		results.EmptyHead = "No older call has it as a whole word or number"
	}
	if results.Aside = f.query.Whole && c.FromHTMX(); results.Aside {
		results.Pager.NewestURL = "" // they stand right below it
	}
	if c.FromHTMX() {
		return c.Part(f.status(), templates.AuditResults(results))
	}
	v := templates.AuditLogView{
		Search: f.input("q", "Search"), Period: f.period(), Reviewer: f.input("reviewer", "Reviewer"), Choices: filterChoices(found.Versions, f),
		Filtered: len(f.values) > 0, Problem: f.problem(), Requester: found.Requester, Exports: exportFormats(), Results: results,
	}
	if found.Versions.HaveTeams() || f.values.Has("team") {
		v.Team = new(f.input("team", "Team"))
	}
	if f.query.NoStanding {
		v.WithStandingURL = withQuery("/audit", f.values, "standing", "")
	}
	v.AsTextURL = withQuery("/audit", f.values, "q", `"`+found.Requester+`"`)
	return h.render(c, f.status(), "Decision log", templates.AuditLog(v))
}

func filterChoices(versions audit.Versions, f filterForm) []templates.Choice {
	p := versions.Today
	agents, toolNames := versions.Names()
	var decisions []string
	for _, d := range approval.Decisions() {
		decisions = append(decisions, string(d))
	}
	return []templates.Choice{
		f.choice("agent", "Agent", f.values.Get("agent"), agents, p.AgentTitle),
		f.choice("tool", "Tool", f.values.Get("tool"), toolNames, p.ToolTitle),
		f.choice("decision", "Decision", string(f.query.Decision), decisions, tools.FieldLabel),
	}
}

// A describer gives a call its line in a list.
type describer func(*policy.Snapshot, approval.Call) string

// resultsView lists a page of calls, each with the line that detail gives it.
func resultsView(path string, f filterForm, found audit.Found, detail describer) templates.AuditResultsView {
	v := templates.AuditResultsView{Pager: pagerOf(path, f, found.Next), Reached: found.Reached, Short: found.Short()}
	if found.Partial > 0 && found.Beyond != "" {
		v.WholeURL = withQuery(path, f.values, "whole", "1", "after", found.Beyond)
	}
	for i, c := range found.Calls {
		p := found.Versions.Of(c)
		v.Rows = append(v.Rows, templates.AuditRow{Remark: remarkOn(found, i), Answers: answersTo(c), CallRow: templates.CallRow{
			URL: timelinePath(c.ID), Title: p.ToolTitle(c.Tool), Summary: detail(p, c), Amount: money.Of(c).Format(c.Amount),
			Requester: c.Requester, Team: c.Team, Decision: c.Decision, Outcome: c.Outcome, At: c.RequestedAt,
		}})
	}
	return v
}

func remarkOn(found audit.Found, row int) string {
	if raise, ok := found.Raises[found.Calls[row].ID]; ok && !raise.Damaged {
		return "Edited to " + raise.Edited.String()
	}
	if row >= len(found.Calls)-found.Partial {
		return "Only a partial match"
	}
	return ""
}

// answersTo says who answered a call. What its own requester does is no review.
func answersTo(c approval.Call) (lines []string) {
	for _, r := range c.Reviews {
		line := "Reviewed by " + approval.Person(r.Reviewer, r.For)
		switch {
		case r.Standing != "":
			line = "Under a standing approval by " + r.Reviewer
		case r.Reviewer == c.Requester:
			line = ownAnswer(r.Action) + " by the requester"
		case c.BelongsTo(r.Reviewer):
			line = ownAnswer(r.Action) + " for the requester by " + r.Reviewer
		}
		if where := view.Channel(r); where != "" {
			line += " " + where
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	for _, f := range c.Findings {
		if f.For != "" {
			lines = append(lines, "Outcome recorded by "+approval.Person(f.Reviewer, f.For))
		}
	}
	return lines
}

func ownAnswer(action approval.Action) string {
	return map[approval.Action]string{approval.Approve: "Confirmed", approval.Edit: "Edited", approval.Reject: "Declined"}[action]
}

func pagerOf(path string, f filterForm, next string) (pager templates.AuditPager) {
	if f.query.After != "" {
		pager.NewestURL = withQuery(path, f.values)
	}
	if next != "" {
		pager.OlderURL = withQuery(path, f.values, "after", next)
	}
	return pager
}
