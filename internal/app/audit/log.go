package audit

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/web/templates"
)

var wholeCallID = regexp.MustCompile(`^call_[0-9a-f]{32}$`)

func (h Pages) logPage(c *app.Context) error {
	if id := strings.ToLower(strings.TrimSpace(c.QueryParam("q"))); wholeCallID.MatchString(id) {
		return c.GoTo(timelinePath(id))
	}
	var found audit.Found
	f, err := readFilterForm(c, func(q audit.Query) (err error) {
		found, err = h.Audit.Search(c.Ctx(), c.Actor, q)
		return err
	}, "q", "from", "to", "agent", "tool", "decision", "reviewer")
	if err != nil {
		return err
	}
	results := resultsView(c.Policy, "/audit", f, found, view.Summary)
	results.EmptyHead, results.EmptyText = "No calls yet", "Every call that an agent asks to make will be listed here, allowed and blocked ones too."
	if len(f.values) > 0 {
		results.EmptyHead, results.EmptyText = "No calls match", "Try a longer period, fewer filters or other words."
	}
	if c.FromHTMX() {
		return c.Part(f.status(), templates.AuditResults(results))
	}
	v := templates.AuditLogView{
		Search: f.input("q", "Search"), Period: f.period(), Reviewer: f.input("reviewer", "Reviewer"), Choices: filterChoices(c.Policy, f),
		Filtered: len(f.values) > 0, Problem: f.problem(), Requester: found.Requester, Exports: exportLinks(f), Results: results,
	}
	v.AsTextURL = withQuery("/audit", f.values, "q", `"`+found.Requester+`"`)
	return h.render(c, f.status(), "Decision log", templates.AuditLog(v))
}

func filterChoices(p *policy.Snapshot, f filterForm) []templates.Choice {
	var toolNames, decisions []string
	for _, tool := range p.Tools.All() {
		toolNames = append(toolNames, tool.Name)
	}
	for _, d := range approval.Decisions() {
		decisions = append(decisions, string(d))
	}
	return []templates.Choice{
		f.choice("agent", "Agent", f.values.Get("agent"), slices.Sorted(maps.Keys(p.Config.Agents)), p.AgentTitle),
		f.choice("tool", "Tool", f.values.Get("tool"), toolNames, p.ToolTitle),
		f.choice("decision", "Decision", string(f.query.Decision), decisions, view.Label),
	}
}

// A describer gives a call its line in a list.
type describer func(*policy.Snapshot, approval.Call) string

// resultsView lists a page of calls, each with the line that detail gives it.
func resultsView(p *policy.Snapshot, path string, f filterForm, found audit.Found, detail describer) templates.AuditResultsView {
	v := templates.AuditResultsView{Pager: pagerOf(path, f, found.Next), Reached: found.Reached, Short: found.Short()}
	for _, c := range found.Calls {
		row := templates.AuditRow{CallRow: templates.CallRow{
			URL: timelinePath(c.ID), Title: p.ToolTitle(c.Tool), Summary: detail(p, c), Amount: money.Of(c).Format(c.Amount),
			Requester: c.Requester, Decision: c.Decision, Outcome: c.Outcome, At: c.RequestedAt,
		}}
		for _, r := range c.Reviews {
			if !slices.Contains(row.Reviewers, r.Reviewer) {
				row.Reviewers = append(row.Reviewers, r.Reviewer)
			}
		}
		v.Rows = append(v.Rows, row)
	}
	return v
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
