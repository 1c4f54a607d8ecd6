package app

import (
	"maps"
	"net/http"
	"net/url"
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
	for path, page := range map[string]echo.HandlerFunc{
		"": a.auditLog, "/export": a.auditExport, "/calls/:id": a.auditTimeline,
		"/overview": a.auditOverview, "/exceptions": a.auditExceptions, "/seal": a.auditSeal,
	} {
		r.user.GET("/audit"+path, func(c echo.Context) error {
			if err := a.Audit.Authorize(actorOf(c)); err != nil {
				return err
			}
			return page(c)
		})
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

// pick returns those of the named parameters that have a value.
func pick(values url.Values, names ...string) url.Values {
	picked := url.Values{}
	for _, name := range names {
		if value := values.Get(name); value != "" {
			picked.Set(name, value)
		}
	}
	return picked
}

// withQuery returns a link with the parameters, and more given as names and values in turn.
func withQuery(path string, values url.Values, more ...string) string {
	values = maps.Clone(values)
	for pair := range slices.Chunk(more, 2) {
		values.Set(pair[0], pair[1])
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}

func timelinePath(callID string) string { return "/audit" + callPath(callID) }

// auditForm is a filter form as it was sent, and what is wrong with it.
type auditForm struct {
	values  url.Values
	query   audit.Query
	refusal *approval.Error
}

// readAuditForm parses the named fields and passes them to load. It keeps a
// refusal of a field for the form to show.
func readAuditForm(c echo.Context, load func(audit.Query) error, names ...string) (f auditForm, err error) {
	f.values = pick(c.QueryParams(), names...)
	f.query = audit.Query{Text: f.values.Get("q"), After: c.QueryParam("after")}
	if f.query.Filter, err = audit.ParseFilter(f.values); err == nil {
		err = load(f.query)
	}
	if refusal, _ := refusalOf(err); refusal != nil && refusal.Field != "" {
		f.refusal, err = refusal, nil
	}
	return f, err
}

func (f auditForm) status() int {
	if f.refusal != nil {
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func (f auditForm) problem() string {
	if f.refusal == nil {
		return ""
	}
	return f.refusal.Message
}

func (f auditForm) input(name, label string) templates.Input {
	return templates.Input{Name: name, Label: label, Value: f.values.Get(name)}
}

var isoDate = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)?$`)

// period returns the two date fields. One holding anything else is a text field, which keeps it.
func (f auditForm) period() (fields [2]templates.Input) {
	for i, in := range []templates.Input{f.input("from", "From"), f.input("to", "To")} {
		if isoDate.MatchString(in.Value) && (f.refusal == nil || f.refusal.Field != in.Name) {
			in.Type = "date"
		}
		fields[i] = in
	}
	return fields
}

// choice returns a select that also offers its own value, which may no longer be configured.
func (f auditForm) choice(name, label, value string, names []string, title func(string) string) templates.Choice {
	choice := templates.Choice{Input: f.input(name, label), Options: []templates.Option{{Label: "All"}}}
	if choice.Value = value; value != "" && !slices.Contains(names, value) {
		names = append(names, value)
	}
	for _, name := range names {
		choice.Options = append(choice.Options, templates.Option{Value: name, Label: title(name)})
	}
	return choice
}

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
	for name := range a.Config.Agents {
		for _, tool := range a.Tools.ForAgent(name) {
			toolNames = append(toolNames, tool.Name)
		}
	}
	slices.Sort(toolNames)
	for _, d := range approval.Decisions() {
		decisions = append(decisions, string(d))
	}
	return []templates.Choice{
		f.choice("agent", "Agent", f.values.Get("agent"), slices.Sorted(maps.Keys(a.Config.Agents)), a.agentTitle),
		f.choice("tool", "Tool", f.values.Get("tool"), slices.Compact(toolNames), a.toolTitle),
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
