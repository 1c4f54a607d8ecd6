package app

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/sessions"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/httpdoor"
	"countersign/internal/turn"
)

const sessionCookie = "countersign_session"

func newCookieStore(key []byte, secure bool) *sessions.CookieStore {
	store := sessions.NewCookieStore(key)
	store.Options = &sessions.Options{Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: secure}
	store.MaxAge(int(account.SessionLifetime.Seconds()))
	return store
}

// SetSignedCookie stores a signed value in the browser. A negative lifetime removes it. The embedded chat is given none.
func (c *Context) SetSignedCookie(name, value string, lifetime time.Duration) error {
	if c.Embedded() {
		return nil
	}
	cookie := sessions.NewSession(c.site.cookies, name)
	options := *c.site.cookies.Options
	options.MaxAge = int(lifetime.Seconds())
	cookie.Options, cookie.Values["value"] = &options, value
	if err := c.site.cookies.Save(c.Request(), c.Response(), cookie); err != nil {
		return fmt.Errorf("set cookie %s: %w", name, err)
	}
	return nil
}

// SignedCookie returns what SetSignedCookie stored, or "" if that is missing or not ours.
func (c *Context) SignedCookie(name string) string {
	cookie, err := c.site.cookies.New(c.Request(), name)
	if err != nil {
		return ""
	}
	value, _ := cookie.Values["value"].(string)
	return value
}

// StartSession signs the browser in with a secret from Accounts.
func (c *Context) StartSession(secret string) error {
	c.newSession = secret
	return c.SetSignedCookie(sessionCookie, secret, account.SessionLifetime)
}

// EndSession makes the browser forget its secret, and all else that it kept
// for this person. Revoking the secret is up to Accounts.
func (c *Context) EndSession() error {
	for _, cookie := range c.Cookies() {
		if strings.HasPrefix(cookie.Name, "countersign_") && cookie.Name != sessionCookie {
			c.SetCookie(&http.Cookie{Name: cookie.Name, Path: "/", MaxAge: -1})
		}
	}
	return c.SetSignedCookie(sessionCookie, "", -time.Second)
}

// SessionSecret returns the browser's secret or a guest's token, or "".
func (c *Context) SessionSecret() string {
	return cmp.Or(guestToken(c.Request()), c.SignedCookie(sessionCookie))
}

func requireSession(c *Context) error {
	actor, err := c.site.deps.Accounts.Session(c.Ctx(), c.SessionSecret())
	if approval.CodeOf(err) == approval.Unauthenticated {
		if repeated, err := c.repeatWithoutSession(); repeated || err != nil {
			return err
		}
		return toSignIn(c)
	}
	if err != nil {
		return err
	}
	c.Actor = actor
	return turn.Begin(c.Ctx(), actor.Email)
}

// toSignIn leads through sign-in and back to the page that the user was on.
func toSignIn(c *Context) error {
	r := c.Request()
	if r.Header.Get("Accept") == httpdoor.EventStream {
		return c.Reload()
	}
	back := r.URL.RequestURI()
	if r.Method == http.MethodPost || c.FromHTMX() {
		back = c.cameFrom()
	}
	if back == "/" {
		return c.GoTo("/login")
	}
	return c.GoTo("/login?next=" + url.QueryEscape(back))
}
