package account

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/web/templates"
)

// createOwnToken answers with the page itself: a redirect would need the secret kept somewhere.
func (h Pages) createOwnToken(c *app.Context) error {
	form := templates.TokenForm{Name: c.Posted("name"), Lifetime: c.Posted("lifetime")}
	for _, scope := range c.Request().PostForm["scopes"] {
		form.Scopes = append(form.Scopes, approval.Scope(scope))
	}
	secret, err := h.createToken(c, form)
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showAccount(c, status, templates.AccountView{Form: &form, Refused: app.Refused(refusal)})
	} else if err != nil {
		return err
	}
	v := templates.AccountView{Secret: secret, SecretDecides: slices.Contains(form.Scopes, approval.ScopeDecide)}
	// An agent's settings never get a token that could approve.
	if slices.Contains(form.Scopes, approval.ScopeUse) && !v.SecretDecides {
		if v.MCP, err = mcpSettings(c, secret); err != nil {
			return err
		}
	}
	return h.showAccount(c, http.StatusOK, v)
}

func (h Pages) createToken(c *app.Context, form templates.TokenForm) (string, error) {
	if len(form.Scopes) == 0 {
		return "", approval.Errorf(approval.BadRequest, "Choose at least one thing that the token may do.").At("scopes")
	}
	lifetime, err := config.ParseDuration(form.Lifetime)
	if err != nil {
		return "", approval.Errorf(approval.BadRequest, "Choose when the token expires.").At("lifetime")
	}
	actor := c.Actor
	return h.Accounts.CreateToken(c.Ctx(), actor,
		account.NewToken{Email: actor.Email, Name: form.Name, Scopes: form.Scopes, Lifetime: lifetime})
}

// mcpSettings returns what MCP clients read, for the gateway's agents that the user may use, or "".
func mcpSettings(c *app.Context, token string) (string, error) {
	type server struct {
		Type    string            `json:"type"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
	}
	_, agents := c.Policy.AgentsOf(c.Actor)
	if len(agents) == 0 {
		return "", nil
	}
	servers := map[string]server{}
	for _, name := range agents {
		servers[name] = server{"http", c.SiteURL() + "/mcp/" + url.PathEscape(name), map[string]string{"Authorization": "Bearer " + token}}
	}
	text, err := json.MarshalIndent(map[string]map[string]server{"mcpServers": servers}, "", "  ")
	return string(text), err
}

func (h Pages) revokeOwnToken(c *app.Context) error {
	err := h.Accounts.RevokeToken(c.Ctx(), c.Actor, c.Param("id"))
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showAccount(c, status, templates.AccountView{Refused: app.Refused(refusal)})
	} else if err != nil {
		return err
	}
	return c.Done("/account", "The token is revoked.")
}
