package app_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestSecurityHeadersAndHTTPS(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	for _, path := range []string{"/login", "/account", "/admin", "/nowhere"} {
		h := pagetest.SignedIn(t, s, "manager").Get(path).Header
		assert.Regexp(t, `^default-src 'self';.* form-action 'self'; frame-ancestors 'none'`, h.Get("Content-Security-Policy"), path)
		assert.NotContains(t, h.Get("Content-Security-Policy"), "unsafe")
		assert.Equal(t, "nosniff", h.Get("X-Content-Type-Options"))
		assert.Equal(t, "same-origin", h.Get("Referrer-Policy"))
		assert.Equal(t, "no-store", h.Get("Cache-Control"))
		assert.Empty(t, h.Get("Strict-Transport-Security"))
	}

	s.Restart(`base_url: https://gate.example.com`)
	c := pagetest.Anonymous(t, s)
	r := c.Request(http.MethodPost, "/login", url.Values{"email": {s.WithPassword("manager")}, "password": {apptest.Password}})
	r.Header.Set("Origin", "https://gate.example.com") // through a proxy that changes Host
	page := c.Do(r)
	assert.True(t, page.CookieNamed(t, "countersign_session").Secure)
	assert.NotEmpty(t, page.Header.Get("Strict-Transport-Security"))
}

func TestProbes(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	c := pagetest.Anonymous(t, s)
	for _, path := range []string{"/healthz", "/readyz"} {
		assert.Equal(t, "ok\n", c.Get(path).Body)
		assert.Equal(t, http.StatusOK, c.Do(c.Request(http.MethodHead, path, nil)).Status)
	}
	_, err := s.Database.Raw(t).Exec(`ALTER TABLE settings RENAME TO lost`)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, c.Get("/healthz").Status)
	assert.Equal(t, http.StatusServiceUnavailable, c.Get("/readyz").Status)
}
