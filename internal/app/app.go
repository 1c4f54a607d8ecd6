// Package app is what all pages share: sessions, middleware, rendering and event
// streams. Each feature is a package beneath it, which adds its routes to the Site.
package app

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/gorilla/sessions"
	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/internal/httpdoor"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/web/static"
)

// Deps are what every page needs, and the other doors, which the site mounts.
type Deps struct {
	Policy   *policy.Current
	Inbox    *inbox.Inbox
	Accounts *account.Service
	Hub      *live.Hub
	Streams  *httpdoor.Streams
	Log      *slog.Logger
	API      http.Handler                    // serves /api/ if set
	Gateway  http.Handler                    // serves /mcp/, and what MCP clients probe, if set
	Ready    func(ctx context.Context) error // answers /readyz
	Behind   func() bool                     // reports to /readyz that another replica's configuration is in force
}

// Site serves the routes that are added to it.
type Site struct {
	deps       Deps
	baseURL    string // like the trusted proxies, it is not reloaded
	echo       *echo.Echo
	sameOrigin *http.CrossOriginProtection
	cookies    *sessions.CookieStore
	routes     []Route
	answers    answers
}

// New returns a site without any feature's pages.
func New(deps Deps) (*Site, error) {
	cfg := deps.Policy.Snapshot().Config
	s := &Site{deps: deps, baseURL: cfg.BaseURL, echo: echo.New()}
	s.answers.byForm = map[formID]*answer{}
	s.cookies = newCookieStore(deps.Accounts.CookieKey(), s.https())
	s.echo.HTTPErrorHandler = s.showError
	s.echo.Use(s.logRequest, s.secureHeaders, recoverPanic)

	var err error
	if s.echo.IPExtractor, err = clientAddress(cfg.TrustedProxies); err != nil {
		return nil, fmt.Errorf("trusted_proxies: %w", err)
	}
	if s.sameOrigin, err = originProtection(s.baseURL); err != nil {
		return nil, fmt.Errorf("base_url: %w", err)
	}
	s.mount()
	s.SignedIn().GET("/", home)
	return s, nil
}

// mount adds what needs no cookie.
func (s *Site) mount() {
	reads := []string{http.MethodGet, http.MethodHead}
	s.echo.Match(reads, "/healthz", healthy)
	s.echo.Match(reads, "/readyz", s.ready)
	s.echo.Match(reads, static.Prefix+"*", echo.WrapHandler(http.HandlerFunc(static.Serve)))
	if s.deps.API != nil {
		s.echo.Any("/api/*", echo.WrapHandler(s.deps.API))
	}
	if s.deps.Gateway != nil {
		gateway := echo.WrapHandler(s.deps.Gateway)
		s.echo.Any("/mcp", gateway)
		s.echo.Any("/mcp/*", gateway)
		// Where MCP clients look for a way to sign in. They show the answer, which must not be a page.
		s.echo.Any("/.well-known/*", gateway)
		s.echo.POST("/register", gateway)
	}
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.echo.ServeHTTP(w, r) }

// Close ends the open event streams, which would otherwise hold up a shutdown.
func (s *Site) Close() { s.deps.Streams.Close() }

func (s *Site) https() bool { return strings.HasPrefix(strings.ToLower(s.baseURL), "https:") }
