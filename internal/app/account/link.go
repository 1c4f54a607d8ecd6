package account

import (
	"net/http"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/web/templates"
)

func (h Pages) welcomePage(c *app.Context) error {
	return h.showWelcome(c, http.StatusOK, templates.WelcomeView{Code: c.QueryParam("code")})
}

func (h Pages) showWelcome(c *app.Context, status int, v templates.WelcomeView) error {
	link, err := h.Accounts.ReadLink(c.Ctx(), v.Code)
	if err != nil {
		return h.concludeSignIn(c, templates.SignInView{Next: "/"}, "", err)
	}
	if v.First, v.Reset = link.Email == "", link.Reset; !v.First {
		v.Email = link.Email
	}
	v.MinPassword = account.MinPassword
	return c.Page(status, barePage("Welcome"), templates.Welcome(v))
}

func (h Pages) welcome(c *app.Context) error {
	w := account.Welcome{Code: c.Posted("code"), Email: c.Posted("email"), Name: c.Posted("name")}
	secret, err := h.useLink(c, w)
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showWelcome(c, status, templates.WelcomeView{Code: w.Code, Email: w.Email, Name: w.Name, Refused: app.Refused(refusal)})
	} else if err != nil {
		return err
	}
	return h.enter(c, secret, "/")
}

func (h Pages) useLink(c *app.Context, w account.Welcome) (secret string, err error) {
	if w.Password, err = newPassword(c); err != nil {
		return "", err
	}
	link, err := h.Accounts.ReadLink(c.Ctx(), w.Code)
	if err != nil {
		return "", err
	}
	if w.SignedInAs, err = h.signedInAs(c); err != nil {
		return "", err
	}
	if secret, err = h.Accounts.UseLink(c.Ctx(), w, c.RealIP()); err != nil || !link.Reset {
		return secret, err
	}
	return secret, c.Flash(templates.Good, passwordChanged)
}

// newPassword wants it twice, since a slip would shut them out.
func newPassword(c *app.Context) (string, error) {
	if c.Posted("password") != c.Posted("again") {
		return "", approval.Errorf(approval.BadRequest, "The two passwords differ.").At("again")
	}
	return c.Posted("password"), nil
}
