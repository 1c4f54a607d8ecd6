package app

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/web/templates"
)

const (
	ssoPath         = "/login/sso"
	ssoCallbackPath = "/login/sso/callback"
	ssoCookie       = "countersign_sso"
	ssoLifetime     = 15 * time.Minute
)

// ssoTrip travels in a signed cookie, so that any replica can finish what another began.
type ssoTrip struct {
	Attempt account.Attempt
	Next    string
}

func (a *App) beginSSO(c echo.Context) error {
	next := localPath(c.QueryParam("next"))
	provider, attempt, err := a.Accounts.BeginSSO(c.Request().Context(), a.siteURL(c)+ssoCallbackPath)
	if err != nil {
		return a.concludeSignIn(c, templates.SignInView{Next: next}, "", err)
	}
	trip, err := json.Marshal(ssoTrip{attempt, next})
	if err != nil {
		return err
	}
	if err := a.setCookie(c, ssoCookie, string(trip), ssoLifetime); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, provider)
}

func (a *App) finishSSO(c echo.Context) error {
	trip := ssoTrip{Next: "/"}
	if stored := a.cookie(c, ssoCookie); stored != "" {
		if err := json.Unmarshal([]byte(stored), &trip); err != nil {
			return err
		}
	}
	if err := a.setCookie(c, ssoCookie, "", -time.Second); err != nil {
		return err
	}
	secret, err := a.Accounts.FinishSSO(c.Request().Context(), trip.Attempt, c.QueryParam("state"), c.QueryParam("code"), c.RealIP())
	return a.concludeSignIn(c, templates.SignInView{Next: trip.Next}, secret, err)
}
