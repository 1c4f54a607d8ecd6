// Package audit is the auditor's pages: the log, a call's record, reports and exports.
package audit

import (
	"github.com/a-h/templ"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/audit"
	"countersign/web/templates"
)

// Pages serves the audit.
type Pages struct {
	Audit     *audit.Log
	Authority *audit.AuthorityCheck
}

// NewPages returns the pages of a log.
func NewPages(log *audit.Log) Pages { return Pages{log, audit.NewAuthorityCheck(log)} }

// Register adds the routes.
func (h Pages) Register(site *app.Site) {
	auditors := site.SignedIn().Guarded(h.requireAuditor)
	auditors.GET("/audit", h.logPage)
	auditors.GET("/audit/export", h.export)
	auditors.GET("/audit/calls/:id", h.timelinePage)
	auditors.GET("/audit/overview", h.overviewPage)
	auditors.GET(authorityPath, h.authorityPage)
	auditors.POST(authorityPath, h.checkAgain)
	auditors.GET(exceptionsPath, h.exceptionsPage)
	auditors.GET(accessPath, h.accessPage)
	auditors.GET("/audit/seal", h.sealPage)
}

func (h Pages) requireAuditor(c *app.Context) error { return h.Audit.Authorize(c.Actor) }

func auditPage(title string) templates.Page {
	return templates.Page{Title: title, Section: templates.SectionAudit, Styles: []string{"panes.css", "audit.css"}}
}

// render puts the heading, the seal's state and the tabs above a view.
func (h Pages) render(c *app.Context, status int, title string, content templ.Component) error {
	seal, err := h.Audit.Status(c.Ctx(), c.Actor)
	if err != nil {
		return err
	}
	head := templates.AuditHead{Seal: sealBadge(seal)}
	period := pick(c.QueryParams(), "from", "to")
	for _, tab := range [][2]string{
		{"Calls", "/audit"}, {"Overview", "/audit/overview"}, {"Authority", authorityPath},
		{"Exceptions", "/audit/exceptions"}, {"Access", accessPath}, {"Seal", "/audit/seal"},
	} {
		head.Tabs = append(head.Tabs, templates.Tab{Label: tab[0], URL: withQuery(tab[1], period), Current: c.Path() == tab[1]})
	}
	return c.WholePage(status, auditPage(title), templates.Audit(head, content))
}

func timelinePath(callID string) string { return "/audit" + view.CallPath(callID) }
