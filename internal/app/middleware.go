package app

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"runtime/debug"
	"time"

	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
)

// contentPolicy lacks only who may frame the page.
const contentPolicy = "default-src 'self'; base-uri 'none'; object-src 'none'; form-action 'self'; frame-ancestors "

func (s *Site) secureHeaders(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		h := c.Response().Header()
		h.Set("Content-Security-Policy", contentPolicy+"'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Frame-Options", "DENY")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Permissions-Policy", "camera=(), microphone=(), geolocation=()")
		h.Set("Cache-Control", "no-store")
		if fromScript(c.Request()) {
			h.Set("Countersign-Answer", "true") // forms.js takes any other for a proxy's
		}
		if s.https() {
			h.Set("Strict-Transport-Security", "max-age=31536000")
		}
		return next(c)
	}
}

var recordID = regexp.MustCompile(`\b(call|run|conv)_[0-9a-f]{32}\b`)

// logRequest names the route and the record rather than the URL, which may hold a secret.
func (s *Site) logRequest(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		start := time.Now()
		c.Response().Header().Set(echo.HeaderXRequestID, rand.Text())
		if err := next(c); err != nil {
			c.Error(err)
		}
		level := slog.LevelDebug
		if c.Response().Status >= http.StatusBadRequest {
			level = slog.LevelInfo
		}
		if !s.deps.Log.Enabled(c.Request().Context(), level) {
			return nil
		}
		id := recordID.FindString(c.Request().URL.Path + " " + c.Response().Header().Get(echo.HeaderLocation))
		s.deps.Log.Log(c.Request().Context(), level, "request", "request", requestID(c), "method", c.Request().Method,
			"route", c.Path(), "id", id, "status", c.Response().Status, "took", time.Since(start), "client", c.RealIP())
		return nil
	}
}

func requestID(c echo.Context) string { return c.Response().Header().Get(echo.HeaderXRequestID) }

func recoverPanic(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error { return withRecovery(func() error { return next(c) })() }
}

// withRecovery makes work return its panic as an error.
func withRecovery(work func() error) func() error {
	return func() (err error) {
		defer func() {
			cause := recover()
			if abort, ok := cause.(error); ok && errors.Is(abort, http.ErrAbortHandler) {
				panic(abort) // a handler's way to cut a response short
			}
			if cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		return work()
	}
}

func originProtection(baseURL string) (*http.CrossOriginProtection, error) {
	protection := http.NewCrossOriginProtection()
	if baseURL == "" {
		return protection, nil
	}
	// A proxy may send us another Host than the browser asked for.
	base, err := url.Parse(baseURL)
	if err != nil {
		return nil, err
	}
	return protection, protection.AddTrustedOrigin(base.Scheme + "://" + base.Host)
}

func refuseCrossOrigin(c *Context) error {
	if c.site.sameOrigin.Check(c.Request()) != nil {
		return approval.Errorf(approval.Forbidden, "This form was sent from another site, so nothing was done.")
	}
	return nil
}

// clientAddress believes X-Forwarded-For only from the given proxies.
func clientAddress(proxies []string) (echo.IPExtractor, error) {
	if len(proxies) == 0 {
		return echo.ExtractIPDirect(), nil
	}
	trust := []echo.TrustOption{echo.TrustLoopback(false), echo.TrustLinkLocal(false), echo.TrustPrivateNet(false)}
	for _, proxy := range proxies {
		if addr, err := netip.ParseAddr(proxy); err == nil {
			proxy = netip.PrefixFrom(addr, addr.BitLen()).String()
		}
		_, network, err := net.ParseCIDR(proxy)
		if err != nil {
			return nil, err
		}
		trust = append(trust, echo.TrustIPRange(network))
	}
	return echo.ExtractIPFromXFFHeader(trust...), nil
}
