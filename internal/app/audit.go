package app

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/money"
	"countersign/web/templates"
)

func (a *App) auditRoutes(r routes) {
	auditors := r.user
	auditors.middleware = append(slices.Clone(auditors.middleware), a.requireAuditor)
	auditors.GET("/audit", a.auditLog)
	auditors.GET("/audit/export", a.auditExport)
	auditors.GET("/audit/calls/:id", a.auditTimeline)
	auditors.GET("/audit/overview", a.auditOverview)
	auditors.GET(exceptionsPath, a.auditExceptions)
	auditors.GET("/audit/seal", a.auditSeal)
}

func (a *App) requireAuditor(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if err := a.Audit.Authorize(actorOf(c)); err != nil {
			return err
		}
		return next(c)
	}
}

func auditPage(title string) templates.Page {
	return templates.Page{Title: title, Section: templates.SectionAudit, Styles: []string{"panes.css", "audit.css"}}
}

// renderAudit puts the heading, the seal's state and the tabs above a view.
func (a *App) renderAudit(c echo.Context, status int, title string, content templ.Component) error {
	seal, err := a.Audit.Status(c.Request().Context(), actorOf(c))
	if err != nil {
		return err
	}
	head := templates.AuditHead{Seal: sealBadge(seal)}
	period := pick(c.QueryParams(), "from", "to")
	for _, tab := range [][2]string{{"Calls", "/audit"}, {"Overview", "/audit/overview"}, {"Exceptions", "/audit/exceptions"}, {"Seal", "/audit/seal"}} {
		head.Tabs = append(head.Tabs, templates.Tab{Label: tab[0], URL: withQuery(tab[1], period), Current: c.Path() == tab[1]})
	}
	return a.renderPage(c, status, auditPage(title), templates.Audit(head, content))
}

func timelinePath(callID string) string { return "/audit" + callPath(callID) }

var wholeCallID = regexp.MustCompile(`^call_[0-9a-f]{32}$`)

func (a *App) auditLog(c echo.Context) error {
	if id := strings.ToLower(strings.TrimSpace(c.QueryParam("q"))); wholeCallID.MatchString(id) {
		return redirect(c, timelinePath(id))
	}
	var found audit.Found
	f, err := readAuditForm(c, func(q audit.Query) (err error) {
		found, err = a.Audit.Search(c.Request().Context(), actorOf(c), q)
		return err
	}, "q", "from", "to", "agent", "tool", "decision", "reviewer")
	if err != nil {
		return err
	}
	results := a.auditResults("/audit", f, found, a.summarize)
	results.EmptyHead, results.EmptyText = "No calls yet", "Every call that an agent asks to make will be listed here, allowed and blocked ones too."
	if len(f.values) > 0 {
		results.EmptyHead, results.EmptyText = "No calls match", "Try a longer period, fewer filters or other words."
	}
	if fromHTMX(c) {
		return writeHTML(c, f.status(), templates.AuditResults(results))
	}
	v := templates.AuditLogView{
		Search: f.input("q", "Search"), Period: f.period(), Reviewer: f.input("reviewer", "Reviewer"), Choices: a.auditChoices(f),
		Filtered: len(f.values) > 0, Problem: f.problem(), Requester: found.Requester, Exports: exportLinks(f), Results: results,
	}
	v.AsTextURL = withQuery("/audit", f.values, "q", `"`+found.Requester+`"`)
	return a.renderAudit(c, f.status(), "Decision log", templates.AuditLog(v))
}

func (a *App) auditChoices(f auditForm) []templates.Choice {
	var toolNames, decisions []string
	for _, tool := range a.Policy.Snapshot().Tools.All() {
		toolNames = append(toolNames, tool.Name)
	}
	for _, d := range approval.Decisions() {
		decisions = append(decisions, string(d))
	}
	return []templates.Choice{
		f.choice("agent", "Agent", f.values.Get("agent"), slices.Sorted(maps.Keys(a.Policy.Snapshot().Config.Agents)), a.agentTitle),
		f.choice("tool", "Tool", f.values.Get("tool"), toolNames, a.toolTitle),
		f.choice("decision", "Decision", string(f.query.Decision), decisions, labelOf),
	}
}

// auditResults lists a page of calls, each with the line that detail gives it.
func (a *App) auditResults(path string, f auditForm, found audit.Found, detail func(approval.Call) string) templates.AuditResultsView {
	v := templates.AuditResultsView{Pager: auditPager(path, f, found.Next), Reached: found.Reached, Short: found.Short()}
	for _, c := range found.Calls {
		row := templates.AuditRow{CallRow: templates.CallRow{
			URL: timelinePath(c.ID), Title: a.toolTitle(c.Tool), Summary: detail(c), Amount: money.Of(c).Format(c.Amount),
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

func auditPager(path string, f auditForm, next string) (p templates.AuditPager) {
	if f.query.After != "" {
		p.NewestURL = withQuery(path, f.values)
	}
	if next != "" {
		p.OlderURL = withQuery(path, f.values, "after", next)
	}
	return p
}
