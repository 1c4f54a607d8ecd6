package app

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/sessions"
	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/web/templates"
)

const (
	sessionCookie = "countersign_session"
	flashCookie   = "countersign_flash"

	flashLifetime = time.Minute
	maxFlash      = 1500 // bytes that fit a cookie once signed and encoded
	actorKey      = "actor"
)

func newCookieStore(key []byte, secure bool) *sessions.CookieStore {
	store := sessions.NewCookieStore(key)
	store.Options = &sessions.Options{Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: secure}
	store.MaxAge(int(account.SessionLifetime.Seconds()))
	return store
}

// setCookie stores a signed value in the browser. A negative lifetime removes it.
func (a *App) setCookie(c echo.Context, name, value string, lifetime time.Duration) error {
	cookie := sessions.NewSession(a.cookies, name)
	options := *a.cookies.Options
	options.MaxAge = int(lifetime.Seconds())
	cookie.Options, cookie.Values["value"] = &options, value
	if err := a.cookies.Save(c.Request(), c.Response(), cookie); err != nil {
		return fmt.Errorf("set cookie %s: %w", name, err)
	}
	return nil
}

// cookie returns what setCookie stored, or "" if that is missing or not ours.
func (a *App) cookie(c echo.Context, name string) string {
	cookie, err := a.cookies.New(c.Request(), name)
	if err != nil {
		return ""
	}
	value, _ := cookie.Values["value"].(string)
	return value
}

// startSession signs the browser in with a secret from Accounts.
func (a *App) startSession(c echo.Context, secret string) error {
	return a.setCookie(c, sessionCookie, secret, account.SessionLifetime)
}

// endSession makes the browser forget its secret. Revoking it is up to Accounts.
func (a *App) endSession(c echo.Context) error {
	return a.setCookie(c, sessionCookie, "", -time.Second)
}

// sessionSecret returns the browser's secret, or "".
func (a *App) sessionSecret(c echo.Context) string { return a.cookie(c, sessionCookie) }

// actorOf returns the signed-in user, who is the zero Actor on a public route.
func actorOf(c echo.Context) approval.Actor {
	actor, _ := c.Get(actorKey).(approval.Actor)
	return actor
}

func (a *App) requireSession(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		actor, err := a.Accounts.Session(c.Request().Context(), a.sessionSecret(c))
		if approval.CodeOf(err) == approval.Unauthenticated {
			return toSignIn(c)
		}
		if err != nil {
			return err
		}
		c.Set(actorKey, actor)
		return next(c)
	}
}

// toSignIn leads through sign-in and back to the page that the user was on.
func toSignIn(c echo.Context) error {
	r := c.Request()
	if r.Header.Get("Accept") == eventStream {
		return startEvents(c).reload()
	}
	back := r.URL.RequestURI()
	if r.Method == http.MethodPost || fromHTMX(c) {
		back = "/"
		if from, err := url.Parse(r.Referer()); err == nil && from.Host == r.Host {
			back = from.RequestURI()
		}
	}
	if back == "/" {
		return redirect(c, "/login")
	}
	return redirect(c, "/login?next="+url.QueryEscape(back))
}

// flash leaves a message for the next full page.
func (a *App) flash(c echo.Context, tone templates.Tone, text string) error {
	return a.setCookie(c, flashCookie, string(tone)+" "+approval.Prefix(text, maxFlash), flashLifetime)
}

func (a *App) takeFlash(c echo.Context) (templates.Message, error) {
	tone, text, found := strings.Cut(a.cookie(c, flashCookie), " ")
	if !found {
		return templates.Message{}, nil
	}
	return templates.Message{Tone: templates.Tone(tone), Text: text}, a.setCookie(c, flashCookie, "", -time.Second)
}
