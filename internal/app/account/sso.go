package account

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/internal/app"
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

// requireSSO asks on each request, since a reload may turn single sign-on on or off.
func (h Pages) requireSSO(*app.Context) error {
	if !h.Accounts.HasSSO() {
		return echo.ErrNotFound
	}
	return nil
}

func (h Pages) beginSSO(c *app.Context) error {
	next := app.LocalPath(c.QueryParam("next"))
	provider, attempt, err := h.Accounts.BeginSSO(c.Ctx(), c.SiteURL()+ssoCallbackPath)
	if err != nil {
		return h.concludeSignIn(c, templates.SignInView{Next: next}, "", err)
	}
	trip, err := json.Marshal(ssoTrip{attempt, next})
	if err != nil {
		return err
	}
	if err := c.SetSignedCookie(ssoCookie, string(trip), ssoLifetime); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, provider)
}

func (h Pages) finishSSO(c *app.Context) error {
	trip := ssoTrip{Next: "/"}
	if stored := c.SignedCookie(ssoCookie); stored != "" {
		if err := json.Unmarshal([]byte(stored), &trip); err != nil {
			return err
		}
	}
	if err := c.SetSignedCookie(ssoCookie, "", -time.Second); err != nil {
		return err
	}
	secret, err := h.Accounts.FinishSSO(c.Ctx(), trip.Attempt, c.QueryParam("state"), c.QueryParam("code"), c.RealIP())
	return h.concludeSignIn(c, templates.SignInView{Next: trip.Next}, secret, err)
}
