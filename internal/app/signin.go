package app

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/web/templates"
)

// maxNext keeps the page to return to small enough for a cookie.
const maxNext = 1000

func (a *App) signinRoutes(r routes) {
	r.public.GET("/login", a.signInPage)
	r.public.POST("/login", a.signIn)
	r.public.POST("/logout", a.signOut)
	r.public.GET(account.LinkPath, a.welcomePage)
	r.public.POST(account.LinkPath, a.welcome)
	if a.Accounts.HasSSO() {
		r.public.GET(ssoPath, a.beginSSO)
		r.public.GET(ssoCallbackPath, a.finishSSO)
	}
	if a.Demo != nil {
		r.public.POST("/login/demo", a.signInToDemo)
	}
}

func (a *App) signInPage(c echo.Context) error {
	next := localPath(c.QueryParam("next"))
	// Some mail programs follow a link without cookies, and then hand the browser this page.
	if c.QueryParams().Has("next") {
		if _, err := a.Accounts.CheckSession(c.Request().Context(), a.sessionSecret(c)); err == nil {
			return redirect(c, next)
		}
	}
	return a.showSignIn(c, http.StatusOK, templates.SignInView{Next: next})
}

func (a *App) showSignIn(c echo.Context, status int, v templates.SignInView) error {
	if a.Accounts.HasSSO() {
		v.SSO = ssoPath + "?next=" + url.QueryEscape(v.Next)
	}
	if a.Demo != nil {
		for _, sample := range a.Demo.Accounts {
			v.Samples = append(v.Samples, templates.SampleAccount(sample))
		}
	}
	return a.render(c, status, barePage("Sign in"), templates.SignIn(v))
}

func barePage(title string) templates.Page {
	return templates.Page{Title: title, Bare: true, Styles: []string{accountStyles}}
}

func (a *App) signIn(c echo.Context) error {
	v := templates.SignInView{Email: posted(c, "email"), Next: localPath(c.FormValue("next"))}
	secret, err := a.Accounts.SignIn(c.Request().Context(), v.Email, posted(c, "password"), c.RealIP())
	return a.concludeSignIn(c, v, secret, err)
}

// posted ignores the URL's query, where a password must never work.
func posted(c echo.Context, name string) string { return c.Request().PostFormValue(name) }

// concludeSignIn lets the browser in, or shows the form again with the refusal.
func (a *App) concludeSignIn(c echo.Context, v templates.SignInView, secret string, err error) error {
	if refusal, status := refusalOf(err); refusal != nil {
		v.Error = refusal.Message
		return a.showSignIn(c, status, v)
	} else if err != nil {
		return err
	}
	return a.enter(c, secret, v.Next)
}

// enter replaces the browser's session, so that no earlier one lives on unseen.
func (a *App) enter(c echo.Context, secret, next string) error {
	if err := a.revokeSession(c); err != nil {
		return err
	}
	if err := a.startSession(c, secret); err != nil {
		return err
	}
	return redirect(c, next)
}

func (a *App) revokeSession(c echo.Context) error {
	if secret := a.sessionSecret(c); secret != "" {
		return a.Accounts.SignOut(c.Request().Context(), secret)
	}
	return nil
}

func (a *App) signInToDemo(c echo.Context) error {
	email := posted(c, "email")
	if !slices.ContainsFunc(a.Demo.Accounts, func(sample DemoAccount) bool { return sample.Email == email }) {
		return approval.Errorf(approval.Forbidden, "Only the demo's sample accounts sign in without a password.")
	}
	secret, err := a.Accounts.StartSession(c.Request().Context(), email)
	return a.concludeSignIn(c, templates.SignInView{Next: localPath(c.FormValue("next"))}, secret, err)
}

func (a *App) signOut(c echo.Context) error {
	if err := a.revokeSession(c); err != nil {
		return err
	}
	if err := a.endSession(c); err != nil {
		return err
	}
	return redirect(c, "/login")
}

// localPath returns next if it is a page of this site, and otherwise "/".
// Browsers read a backslash as a slash; Parse refuses the control characters that they drop.
func localPath(next string) string {
	u, err := url.Parse(next)
	if err != nil || len(next) > maxNext || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") {
		return "/"
	}
	// Writing the URL out again may undo escapes, so the decoded path must be safe too.
	if strings.HasPrefix(u.Path, "//") || strings.Contains(u.Path, `\`) {
		return "/"
	}
	return u.RequestURI()
}

// siteURL is where people reach this server: base_url, or else the address that the browser used.
func (a *App) siteURL(c echo.Context) string {
	if a.Policy.Snapshot().Config.BaseURL != "" {
		return a.Policy.Snapshot().Config.BaseURL
	}
	return "http://" + c.Request().Host
}
