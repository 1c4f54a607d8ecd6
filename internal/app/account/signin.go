package account

import (
	"net/http"
	"net/url"
	"slices"

	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/web/templates"
)

func (h Pages) signInPage(c *app.Context) error {
	next := app.LocalPath(c.QueryParam("next"))
	// Some mail programs follow a link without cookies, and then hand the browser this page.
	if c.QueryParams().Has("next") {
		if _, err := h.Accounts.CheckSession(c.Ctx(), c.SessionSecret()); err == nil {
			return c.GoTo(next)
		}
	}
	return h.showSignIn(c, http.StatusOK, templates.SignInView{Next: next})
}

func (h Pages) showSignIn(c *app.Context, status int, v templates.SignInView) error {
	if h.Accounts.HasSSO() {
		v.SSO = ssoPath + "?next=" + url.QueryEscape(v.Next)
	}
	if h.Demo != nil {
		v.SampleSite = h.Demo.SiteURL
		for _, sample := range h.Demo.Accounts {
			v.Samples = append(v.Samples, templates.SampleAccount(sample))
		}
	}
	return c.Page(status, barePage("Sign in"), templates.SignIn(v))
}

func barePage(title string) templates.Page {
	return templates.Page{Title: title, Bare: true, Styles: []string{accountStyles}}
}

func (h Pages) signIn(c *app.Context) error {
	v := templates.SignInView{Email: c.Posted("email"), Next: app.LocalPath(c.FormValue("next"))}
	secret, err := h.Accounts.SignIn(c.Ctx(), v.Email, c.Posted("password"), c.RealIP())
	return h.concludeSignIn(c, v, secret, err)
}

// concludeSignIn lets the browser in, or shows the form again with the refusal.
func (h Pages) concludeSignIn(c *app.Context, v templates.SignInView, secret string, err error) error {
	if refusal, status := app.RefusalOf(err); refusal != nil {
		v.Error = refusal.Message
		// Back leads someone who has just got in to a spent link or sign-on.
		if v.SignedInAs, err = h.signedInAs(c); err != nil {
			return err
		}
		return h.showSignIn(c, status, v)
	} else if err != nil {
		return err
	}
	return h.enter(c, secret, v.Next)
}

// signedInAs returns the email of the browser's user, or "".
func (h Pages) signedInAs(c *app.Context) (string, error) {
	user, err := h.Accounts.CheckSession(c.Ctx(), c.SessionSecret())
	if approval.CodeOf(err) == approval.Unauthenticated {
		return "", nil
	}
	return user.Email, err
}

// enter replaces the browser's session, so that no earlier one lives on unseen.
func (h Pages) enter(c *app.Context, secret, next string) error {
	if err := h.revokeSession(c); err != nil {
		return err
	}
	if err := c.StartSession(secret); err != nil {
		return err
	}
	return c.ReturnTo(next)
}

func (h Pages) revokeSession(c *app.Context) error {
	if secret := c.SessionSecret(); secret != "" {
		return h.Accounts.SignOut(c.Ctx(), secret)
	}
	return nil
}

func (h Pages) signInToDemo(c *app.Context) error {
	email := c.Posted("email")
	if !slices.ContainsFunc(h.Demo.Accounts, func(sample app.DemoAccount) bool { return sample.Email == email }) {
		return approval.Errorf(approval.Forbidden, "Only the demo's sample accounts sign in without a password.")
	}
	secret, err := h.Accounts.StartSession(c.Ctx(), email)
	return h.concludeSignIn(c, templates.SignInView{Next: app.LocalPath(c.FormValue("next"))}, secret, err)
}

func (h Pages) signOut(c *app.Context) error {
	if err := h.revokeSession(c); err != nil {
		return err
	}
	if err := c.EndSession(); err != nil {
		return err
	}
	return c.GoTo("/login")
}
