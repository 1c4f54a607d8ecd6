package app

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/web/templates"
)

func (a *App) adminRoutes(r routes) {
	admin := r.user
	admin.middleware = append(slices.Clone(admin.middleware), a.requireAdmin)
	admin.GET("/admin", a.usersPage)
	admin.GET("/admin/users/new", a.newUserPage)
	admin.POST("/admin/users", a.addUser)
	admin.GET("/admin/user", a.userPage)
	admin.POST("/admin/user/roles", a.setUserRoles)
	admin.POST("/admin/user/disable", a.disableUser)
	admin.POST("/admin/user/enable", a.enableUser)
	admin.POST("/admin/user/link", a.inviteUser)
	admin.GET("/admin/tokens", a.tokensPage)
	admin.POST("/admin/tokens/:id/revoke", a.revokeAnyToken)
	admin.GET("/admin/rules", a.rulesPage)
	admin.GET("/admin/health", a.healthPage)
	admin.POST("/admin/jobs/:id/retry", a.retryJob)
}

// requireAdmin also guards the pages that are drawn from the configuration alone.
func (a *App) requireAdmin(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if err := a.Accounts.RequireAdmin(c.Request().Context(), actorOf(c)); err != nil {
			return err
		}
		return next(c)
	}
}

func (a *App) renderAdmin(c echo.Context, status int, title string, content templ.Component) error {
	return a.render(c, status, templates.Page{Title: title, Section: templates.SectionAdmin, Styles: []string{accountStyles}}, content)
}

func (a *App) tokensPage(c echo.Context) error {
	tokens, err := a.Accounts.Tokens(c.Request().Context(), actorOf(c), "")
	if err != nil {
		return err
	}
	return a.renderAdmin(c, http.StatusOK, "Tokens", templates.AdminTokens(tokens))
}

func (a *App) revokeAnyToken(c echo.Context) error {
	if back := posted(c, "back"); back != "" {
		return a.revokeToken(c, localPath(back))
	}
	return a.revokeToken(c, "/admin/tokens")
}

func (a *App) healthPage(c echo.Context) error {
	health, err := a.Accounts.Health(c.Request().Context(), actorOf(c))
	if err != nil {
		return err
	}
	return a.renderAdmin(c, http.StatusOK, "Health", templates.AdminHealth(health, a.Policy.Snapshot().Tools.Servers(), a.costRows(health)))
}

// costRows sets only today against a budget, since earlier days may have had another.
func (a *App) costRows(health account.Health) []templates.CostRow {
	rows := make([]templates.CostRow, len(health.Costs))
	for i, c := range health.Costs {
		rows[i] = templates.CostRow{Day: c.Day.Format("Mon, 2 Jan"), Agent: c.Agent, Cost: c.Cost}
		if c.IsToday(health.Now) {
			rows[i].Day, rows[i].Budget = "Today", a.Policy.Snapshot().Config.Agents[c.Agent].Budget.Daily
		}
	}
	return rows
}

func (a *App) retryJob(c echo.Context) error {
	id, err := strconv.ParseInt(c.Param("id"), 10, 64)
	if err != nil {
		return echo.ErrNotFound
	}
	if err := a.Accounts.RetryJob(c.Request().Context(), actorOf(c), id); err != nil {
		return err
	}
	return a.done(c, "/admin/health", "The job is running again. If it fails, it will be back in this list.")
}
