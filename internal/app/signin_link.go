package app

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/web/templates"
)

func (a *App) welcomePage(c echo.Context) error {
	return a.showWelcome(c, http.StatusOK, templates.WelcomeView{Code: c.QueryParam("code")})
}

func (a *App) showWelcome(c echo.Context, status int, v templates.WelcomeView) error {
	email, err := a.Accounts.LinkEmail(c.Request().Context(), v.Code)
	if err != nil {
		return a.concludeSignIn(c, templates.SignInView{Next: "/"}, "", err)
	}
	if v.First = email == ""; !v.First {
		v.Email = email
	}
	v.MinPassword = account.MinPassword
	return a.render(c, status, barePage("Welcome"), templates.Welcome(v))
}

func (a *App) welcome(c echo.Context) error {
	w := account.Welcome{Code: posted(c, "code"), Email: posted(c, "email"), Name: posted(c, "name")}
	secret, err := a.useLink(c, w)
	if refusal, status := refusalOf(err); refusal != nil {
		return a.showWelcome(c, status, templates.WelcomeView{Code: w.Code, Email: w.Email, Name: w.Name, Refused: refusedBy(refusal)})
	} else if err != nil {
		return err
	}
	return a.enter(c, secret, "/")
}

func (a *App) useLink(c echo.Context, w account.Welcome) (secret string, err error) {
	if w.Password, err = newPassword(c); err != nil {
		return "", err
	}
	return a.Accounts.UseLink(c.Request().Context(), w, c.RealIP())
}

// newPassword wants it twice, since only the command line can undo a slip.
func newPassword(c echo.Context) (string, error) {
	if posted(c, "password") != posted(c, "again") {
		return "", approval.Errorf(approval.BadRequest, "The two passwords differ.").At("again")
	}
	return posted(c, "password"), nil
}

func refusedBy(refusal *approval.Error) templates.Refused {
	return templates.Refused{Field: refusal.Field, Text: refusal.Message}
}
