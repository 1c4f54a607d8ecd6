// Package admin is the administrator's pages: users, tokens, loans, rules and health.
package admin

import (
	"cmp"
	"net/http"

	"github.com/a-h/templ"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/audit"
	"countersign/internal/engine"
	"countersign/internal/inbox"
	"countersign/internal/notify"
	"countersign/internal/slackdoor"
	"countersign/web/templates"
)

// Pages serves the administration.
type Pages struct {
	Accounts *account.Service
	Audit    *audit.Log
	Inbox    *inbox.Inbox
	Engine   *engine.Engine
	Notify   notify.Deps
	Slack    *slackdoor.Door
}

// Register adds the routes.
func (h Pages) Register(site *app.Site) {
	admin := site.SignedIn().Guarded(h.requireAdmin)
	admin.GET("/admin", h.usersPage)
	admin.GET("/admin/users/new", h.newUserPage)
	admin.POST("/admin/users", h.addUser)
	admin.GET("/admin/user", h.userPage)
	admin.POST("/admin/user/roles", h.setUserRoles)
	admin.POST("/admin/user/name", h.renameUser)
	admin.POST("/admin/user/remove", h.removeInvitation)
	admin.POST("/admin/user/disable", h.disableUser)
	admin.POST("/admin/user/enable", h.enableUser)
	admin.POST("/admin/user/link", h.inviteUser)
	admin.GET("/admin/tokens", h.tokensPage)
	admin.POST("/admin/tokens/:id/revoke", h.revokeAnyToken)
	admin.GET("/admin/loans", h.loansPage)
	admin.POST("/admin/loans/:id/end", h.endAnyLoan)
	admin.GET("/admin/rules", h.rulesPage)
	admin.GET("/admin/health", h.healthPage)
	admin.POST("/admin/jobs/:id/retry", h.retryJob)
}

// requireAdmin also guards the pages that are drawn from the configuration alone.
func (h Pages) requireAdmin(c *app.Context) error { return h.Accounts.RequireAdmin(c.Ctx(), c.Actor) }

func render(c *app.Context, status int, title string, content templ.Component) error {
	return c.Page(status, adminPage(title), content)
}

func adminPage(title string) templates.Page {
	return templates.Page{Title: title, Section: templates.SectionAdmin, Styles: []string{"account.css"}}
}

func (h Pages) tokensPage(c *app.Context) error { return h.showTokens(c, http.StatusOK, "") }

func (h Pages) showTokens(c *app.Context, status int, refusal string) error {
	tokens, err := h.Accounts.Tokens(c.Ctx(), c.Actor, "")
	if err != nil {
		return err
	}
	return render(c, status, "Tokens", templates.AdminTokens(tokens, refusal))
}

func (h Pages) revokeAnyToken(c *app.Context) error {
	err := h.Accounts.RevokeToken(c.Ctx(), c.Actor, c.Param("id"))
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showTokens(c, status, refusal.Message)
	} else if err != nil {
		return err
	}
	return c.Done(app.LocalPath(cmp.Or(c.Posted("back"), "/admin/tokens")), "The token is revoked.")
}

func (h Pages) loansPage(c *app.Context) error {
	loans, err := h.Inbox.Loans(c.Ctx(), c.Actor)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, "Loans", templates.AdminLoans(loans))
}

func (h Pages) endAnyLoan(c *app.Context) error {
	if _, err := h.Engine.EndLoan(c.Ctx(), c.Actor, c.Param("id")); err != nil {
		return err
	}
	return c.Done("/admin/loans", "The loan has ended.")
}
