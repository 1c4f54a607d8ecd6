// Package app serves the pages, and mounts the other doors beside them.
package app

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/gorilla/sessions"
	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/internal/audit"
	"countersign/internal/conversation"
	"countersign/internal/engine"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/web/static"
)

// Deps are what the pages stand on.
type Deps struct {
	Policy        *policy.Current
	Inbox         *inbox.Inbox
	Conversations *conversation.Service
	Engine        *engine.Engine
	Accounts      *account.Service
	Audit         *audit.Log
	Hub           *live.Hub
	Log           *slog.Logger
	API           http.Handler                    // serves /api/ if set
	Gateway       http.Handler                    // serves /mcp/ if set
	Ready         func(ctx context.Context) error // answers /readyz
	Demo          *Demo                           // nil outside the demo
}

// Demo is what the pages add for someone trying the sample shop.
type Demo struct {
	Accounts    []DemoAccount
	Suggestions []string // messages to try in the chat
	Notice      string   // says that the model is scripted
}

// DemoAccount is a sample user, who signs in with one click.
type DemoAccount struct {
	Email string
	Name  string
	Role  string
	Hint  string
}

// App is the whole site.
type App struct {
	Deps
	echo    *echo.Echo
	cookies *sessions.CookieStore
	routes  []Route
	streams *streams
	closing chan struct{}
	close   sync.Once
}

// Route is one thing that a browser can ask for. Its path names parameters as :id.
type Route struct {
	Method string
	Path   string
	Public bool // needs no sign-in
}

// New builds the site.
func New(deps Deps) (*App, error) {
	a := &App{Deps: deps, echo: echo.New(), streams: newStreams(), closing: make(chan struct{})}
	a.cookies = newCookieStore(deps.Accounts.CookieKey(), a.https())
	a.echo.HTTPErrorHandler = a.showError
	a.echo.Use(a.logRequest, a.secureHeaders, recoverPanic)

	var err error
	if a.echo.IPExtractor, err = clientAddress(deps.Policy.Snapshot().Config.TrustedProxies); err != nil {
		return nil, fmt.Errorf("trusted_proxies: %w", err)
	}
	sameOrigin, err := refuseCrossOrigin(deps.Policy.Snapshot().Config.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("base_url: %w", err)
	}
	a.mount()
	a.addPages(routes{
		public: group{a, true, []echo.MiddlewareFunc{sameOrigin, readForm}},
		user:   group{a, false, []echo.MiddlewareFunc{sameOrigin, a.requireSession, readForm}},
	})
	return a, nil
}

// mount adds what needs no cookie.
func (a *App) mount() {
	reads := []string{http.MethodGet, http.MethodHead}
	a.echo.Match(reads, "/healthz", healthy)
	a.echo.Match(reads, "/readyz", a.ready)
	a.echo.Match(reads, static.Prefix+"*", echo.WrapHandler(http.HandlerFunc(static.Serve)))
	if a.API != nil {
		a.echo.Any("/api/*", echo.WrapHandler(a.API))
	}
	if a.Gateway != nil {
		a.echo.Any("/mcp/*", echo.WrapHandler(a.Gateway))
	}
}

func (a *App) addPages(r routes) {
	r.user.GET("/", a.home)
	a.inboxRoutes(r)
	a.chatRoutes(r)
	a.stopRoutes(r)
	a.signinRoutes(r)
	a.accountRoutes(r)
	a.adminRoutes(r)
	a.auditRoutes(r)
}

func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.echo.ServeHTTP(w, r) }

// Routes lists the page routes.
func (a *App) Routes() []Route { return slices.Clone(a.routes) }

// Close ends the open event streams, which would otherwise hold up a shutdown.
func (a *App) Close() { a.close.Do(func() { close(a.closing) }) }

func (a *App) https() bool {
	return strings.HasPrefix(strings.ToLower(a.Policy.Snapshot().Config.BaseURL), "https:")
}

func healthy(c echo.Context) error { return c.String(http.StatusOK, "ok\n") }

func (a *App) ready(c echo.Context) error {
	if err := a.Ready(c.Request().Context()); err != nil {
		return c.String(http.StatusServiceUnavailable, "not ready: "+err.Error()+"\n")
	}
	return healthy(c)
}

// routes is where pages are added: for anyone, or for a signed-in user.
type routes struct{ public, user group }

type group struct {
	app        *App
	public     bool
	middleware []echo.MiddlewareFunc
}

// GET adds a page. HEAD gets the same answer without its body.
func (g group) GET(path string, h echo.HandlerFunc) {
	g.add(http.MethodGet, path, h)
	g.app.echo.HEAD(path, h, g.middleware...)
}

// POST adds the target of a form, which is read before the handler runs.
func (g group) POST(path string, h echo.HandlerFunc) { g.add(http.MethodPost, path, h) }

func (g group) add(method, path string, h echo.HandlerFunc) {
	g.app.routes = append(g.app.routes, Route{method, path, g.public})
	g.app.echo.Add(method, path, h, g.middleware...)
}
