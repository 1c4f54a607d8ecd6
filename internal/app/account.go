package app

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/web/templates"
)

const accountStyles = "account.css"

func (a *App) accountRoutes(r routes) {
	r.user.GET("/account", a.accountPage)
	r.user.POST("/account/password", a.changePassword)
	r.user.POST("/account/notifications", a.setNotifications)
	r.user.POST("/account/tokens", a.createOwnToken)
	r.user.POST("/account/tokens/:id/revoke", a.revokeOwnToken)
}

func (a *App) accountPage(c echo.Context) error {
	return a.showAccount(c, http.StatusOK, templates.AccountView{})
}

func (a *App) showAccount(c echo.Context, status int, v templates.AccountView) (err error) {
	ctx, actor := c.Request().Context(), actorOf(c)
	if v.User, err = a.Accounts.User(ctx, actor, actor.Email); err != nil {
		return err
	}
	if v.Tokens, err = a.Accounts.Tokens(ctx, actor, actor.Email); err != nil {
		return err
	}
	if v.Form == nil {
		v.Form = &templates.TokenForm{Scopes: []approval.Scope{approval.ScopeUse}, Lifetime: "90d"}
	}
	if v.Secret == "" {
		if v.MCP, err = a.mcpSettings(c, "YOUR_TOKEN"); err != nil {
			return err
		}
	}
	v.SendsEmail, v.MinPassword = a.Policy.Snapshot().Config.Notify.Email != nil, account.MinPassword
	page := templates.Page{Title: "Your account", Section: templates.SectionAccount, Styles: []string{accountStyles}}
	return a.render(c, status, page, templates.Account(v))
}

// done leads on to a page that says what was done.
func (a *App) done(c echo.Context, path, text string) error {
	if err := a.flash(c, templates.Good, text); err != nil {
		return err
	}
	return redirect(c, path)
}

func (a *App) changePassword(c echo.Context) error {
	var secret string
	password, err := newPassword(c)
	if err == nil {
		secret, err = a.Accounts.ChangePassword(c.Request().Context(), actorOf(c), posted(c, "current"), password, c.RealIP())
	}
	if refusal, status := refusalOf(err); refusal != nil {
		return a.showAccount(c, status, templates.AccountView{Refused: refusedBy(refusal)})
	} else if err != nil {
		return err
	}
	if err := a.startSession(c, secret); err != nil {
		return err
	}
	return a.done(c, "/account", "Your password is changed, and your other browsers are signed out. Your tokens still work.")
}

func (a *App) setNotifications(c echo.Context) error {
	off := posted(c, "email") != "on"
	if err := a.Accounts.SetEmailOff(c.Request().Context(), actorOf(c), off); err != nil {
		return err
	}
	if off {
		return a.done(c, "/account", "Email notifications are off.")
	}
	return a.done(c, "/account", "Email notifications are on.")
}

// createOwnToken answers with the page itself: a redirect would need the secret kept somewhere.
func (a *App) createOwnToken(c echo.Context) error {
	form := templates.TokenForm{Name: posted(c, "name"), Lifetime: posted(c, "lifetime")}
	for _, scope := range c.Request().PostForm["scopes"] {
		form.Scopes = append(form.Scopes, approval.Scope(scope))
	}
	secret, err := a.createToken(c, form)
	if refusal, status := refusalOf(err); refusal != nil {
		return a.showAccount(c, status, templates.AccountView{Form: &form, Refused: refusedBy(refusal)})
	} else if err != nil {
		return err
	}
	v := templates.AccountView{Secret: secret, SecretDecides: slices.Contains(form.Scopes, approval.ScopeDecide)}
	// An agent's settings never get a token that could approve.
	if slices.Contains(form.Scopes, approval.ScopeUse) && !v.SecretDecides {
		if v.MCP, err = a.mcpSettings(c, secret); err != nil {
			return err
		}
	}
	return a.showAccount(c, http.StatusOK, v)
}

func (a *App) createToken(c echo.Context, form templates.TokenForm) (string, error) {
	if len(form.Scopes) == 0 {
		return "", approval.Errorf(approval.BadRequest, "Choose at least one thing that the token may do.").At("scopes")
	}
	lifetime, err := config.ParseDuration(form.Lifetime)
	if err != nil {
		return "", approval.Errorf(approval.BadRequest, "Choose when the token expires.").At("lifetime")
	}
	actor := actorOf(c)
	return a.Accounts.CreateToken(c.Request().Context(), actor,
		account.NewToken{Email: actor.Email, Name: form.Name, Scopes: form.Scopes, Lifetime: lifetime})
}

func (a *App) revokeOwnToken(c echo.Context) error { return a.revokeToken(c, "/account") }

func (a *App) revokeToken(c echo.Context, back string) error {
	if err := a.Accounts.RevokeToken(c.Request().Context(), actorOf(c), c.Param("id")); err != nil {
		return err
	}
	return a.done(c, back, "The token is revoked.")
}

// mcpSettings returns what MCP clients read, for the gateway's agents that the user may use, or "".
func (a *App) mcpSettings(c echo.Context, token string) (string, error) {
	type server struct {
		Type    string            `json:"type"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
	}
	_, agents := a.agentsOf(actorOf(c))
	if len(agents) == 0 {
		return "", nil
	}
	servers := map[string]server{}
	for _, name := range agents {
		servers[name] = server{"http", a.siteURL(c) + "/mcp/" + url.PathEscape(name), map[string]string{"Authorization": "Bearer " + token}}
	}
	text, err := json.MarshalIndent(map[string]map[string]server{"mcpServers": servers}, "", "  ")
	return string(text), err
}
