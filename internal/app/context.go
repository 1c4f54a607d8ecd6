package app

import (
	"cmp"
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
	"countersign/internal/policy"
)

const contextKey = "context"

// Context is one request for a page.
type Context struct {
	echo.Context
	Actor  approval.Actor   // the zero Actor on a public route
	Policy *policy.Snapshot // taken once, so that a page is drawn under one configuration

	site       *Site
	newSession string // the secret that this response gives the browser, if any
}

// contextOf gives a request's handler and its error page the same Context.
func (s *Site) contextOf(e echo.Context) *Context {
	c, ok := e.Get(contextKey).(*Context)
	if !ok {
		c = &Context{Context: e, Policy: s.deps.Policy.Snapshot(), site: s}
		e.Set(contextKey, c)
	}
	return c
}

// Ctx ends when the request does.
func (c *Context) Ctx() context.Context { return c.Request().Context() }

// Posted returns a form's field. It ignores the URL's query, where a password must never work.
func (c *Context) Posted(name string) string { return c.Request().PostFormValue(name) }

// FromHTMX reports whether the page's script asked, rather than the browser itself.
func (c *Context) FromHTMX() bool { return fromHTMX(c.Request()) }

func fromHTMX(r *http.Request) bool { return r.Header.Get("HX-Request") == "true" }

// fromScript reports whether a script reads the answer, and the page stays unless it says otherwise.
func fromScript(r *http.Request) bool { return fromHTMX(r) || guestToken(r) != "" }

// SiteURL is where people reach this server: base_url, or else the address that the browser used.
func (c *Context) SiteURL() string { return cmp.Or(c.site.baseURL, "http://"+c.Request().Host) }
