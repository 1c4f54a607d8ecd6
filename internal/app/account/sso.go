package account

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/web/templates"
)

const (
	ssoPath         = "/login/sso"
	ssoCallbackPath = "/login/sso/callback"
	ssoCookie       = "countersign_sso_" // and the attempt's state, so that each tab has its own
	ssoLifetime     = 15 * time.Minute
	maxTripBytes    = 4 << 10 // of earlier trips' cookies; proxies refuse long headers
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
	if err := forgetOldTrips(c); err != nil {
		return err
	}
	if err := c.SetSignedCookie(ssoCookie+attempt.State, string(trip), ssoLifetime); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, provider)
}

// forgetOldTrips keeps the latest, which browsers send last.
func forgetOldTrips(c *app.Context) error {
	size := 0
	for _, cookie := range slices.Backward(c.Cookies()) {
		if !strings.HasPrefix(cookie.Name, ssoCookie) {
			continue
		}
		if size += len(cookie.Name) + len(cookie.Value); size > maxTripBytes {
			if err := c.SetSignedCookie(cookie.Name, "", -time.Second); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h Pages) finishSSO(c *app.Context) error {
	trip, cookie := ssoTrip{Next: "/"}, ssoCookie+c.QueryParam("state")
	if stored := c.SignedCookie(cookie); stored != "" {
		if err := json.Unmarshal([]byte(stored), &trip); err != nil {
			return err
		}
		if err := c.SetSignedCookie(cookie, "", -time.Second); err != nil {
			return err
		}
	}
	done, err := h.Accounts.FinishSSO(c.Ctx(), trip.Attempt, c.QueryParams(), c.RealIP())
	if err == nil && len(done.Lost) > 0 {
		err = c.Flash(templates.Warn, "Your groups at the identity provider do not give you these roles, so they were removed: "+strings.Join(done.Lost, ", ")+".")
	}
	return h.concludeSignIn(c, templates.SignInView{Next: trip.Next}, done.Secret, err)
}
