package app_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/config"
	"countersign/internal/server"
)

func (c *client) signInWith(email, password string) reply {
	c.t.Helper()
	return c.post("/login", "email", email, "password", password)
}

func (c *client) isSignedIn() bool { return c.get("/account").Status == http.StatusOK }

func (r reply) cookieNamed(t *testing.T, name string) *http.Cookie {
	t.Helper()
	for _, cookie := range (&http.Response{Header: r.Header}).Cookies() {
		if cookie.Name == name {
			return cookie
		}
	}
	require.FailNow(t, "no cookie "+name)
	return nil
}

// holding returns a client that has only the cookie.
func holding(t *testing.T, s *apptest.Stack, cookie *http.Cookie) *client {
	c := anonymous(t, s)
	site, err := url.Parse(s.URL)
	require.NoError(t, err)
	c.http.Jar.SetCookies(site, []*http.Cookie{cookie})
	return c
}

func TestSigningInAndOut(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	email, c := s.WithPassword("manager"), anonymous(t, s)

	for _, typed := range []string{email, "nobody@example.com", apptest.Email("customer")} {
		page := c.signInWith(typed, "not the password")
		assert.Equal(t, http.StatusUnauthorized, page.Status)
		assert.Contains(t, page.Text(), "The email or password is wrong.")
		assert.Contains(t, page.Body, `value="`+typed+`"`)
		assert.NotContains(t, page.Body, "not the password")
	}
	assert.Equal(t, http.StatusUnauthorized, c.post("/login?password="+url.QueryEscape(apptest.Password), "email", email).Status)
	forged := c.request(http.MethodPost, "/login", url.Values{"email": {email}, "password": {apptest.Password}})
	forged.Header.Set("Sec-Fetch-Site", "cross-site")
	assert.Equal(t, http.StatusForbidden, c.do(forged).Status)
	require.False(t, c.isSignedIn())

	first := c.signInWith(" Manager@Example.COM ", apptest.Password).cookieNamed(t, "countersign_session")
	assert.True(t, c.isSignedIn())
	assert.True(t, first.HttpOnly)
	assert.False(t, first.Secure)
	assert.Equal(t, http.SameSiteLaxMode, first.SameSite, "a link in an email must arrive signed in")
	assert.Equal(t, 12*3600, first.MaxAge)
	assert.False(t, holding(t, s, &http.Cookie{Name: first.Name, Value: "A" + first.Value}).isSignedIn())

	second := c.signInWith(email, apptest.Password).cookieNamed(t, "countersign_session")
	assert.False(t, holding(t, s, first).isSignedIn(), "signing in again ends the session that it replaces")
	assert.True(t, holding(t, s, second).isSignedIn())
	other := signedIn(t, s, "manager")
	assert.Equal(t, "/login", c.post("/logout").Location)
	assert.False(t, holding(t, s, second).isSignedIn(), "a copy of the cookie is void too")

	s.Restart()
	assert.True(t, other.isSignedIn())
	s.Advance(account.SessionLifetime)
	assert.False(t, other.isSignedIn())
}

func TestSignInReturnsOnlyToThisSite(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	c := anonymous(t, s)
	assert.Contains(t, c.follow(c.get("/inbox?view=decided")).Body, `name="next" value="/inbox?view=decided"`)
	form := c.request(http.MethodPost, "/calls/x/decision", url.Values{})
	form.Header.Set("Referer", s.URL+"/calls/x")
	assert.Equal(t, "/login?next=%2Fcalls%2Fx", c.do(form).Location, "a form leads back to its page")

	email := s.WithPassword("manager")
	assert.Contains(t, c.post("/login", "email", email, "password", "wrong", "next", "/calls/x").Body, `name="next" value="/calls/x"`)
	assert.Equal(t, "/calls/x?a=b", c.post("/login", "email", email, "password", apptest.Password, "next", "/calls/x?a=b").Location)
	assert.Equal(t, "/", c.post("/login", "email", email, "password", apptest.Password, "next", "//evil.example").Location)

	// Mail programs follow a link without cookies, and hand the browser the sign-in page.
	assert.Equal(t, "/calls/x", c.get("/login?next=%2Fcalls%2Fx").Location)
	for _, next := range []string{
		"https://evil.example", "//evil.example", `/\evil.example`, "/\t/evil.example", "/%2Fevil.example/a b", "/%5Cevil.example",
		"javascript:alert(1)", "evil.example", "/" + strings.Repeat("x", 2000),
	} {
		assert.Equal(t, "/", c.get("/login?next="+url.QueryEscape(next)).Location, next)
	}
}

func TestWrongPasswordsAreThrottledByTheTrueAddress(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	email := s.WithPassword("manager")
	from := func(forwarded, password string) reply {
		c := anonymous(t, s)
		r := c.request(http.MethodPost, "/login", url.Values{"email": {email}, "password": {password}})
		r.Header.Set("X-Forwarded-For", forwarded)
		r.Header.Set("X-Real-IP", "192.0.2.99")
		return c.do(r)
	}
	guessFiveTimes := func() {
		for range 5 {
			require.Equal(t, http.StatusUnauthorized, from("192.0.2.1", "wrong").Status)
		}
	}

	guessFiveTimes()
	page := from("192.0.2.2", apptest.Password)
	assert.Equal(t, http.StatusTooManyRequests, page.Status, "with no trusted proxy, the header is ignored")
	assert.Contains(t, page.Text(), "Too many")

	s.Restart(`trusted_proxies: [192.0.2.200]`)
	guessFiveTimes()
	assert.Equal(t, http.StatusTooManyRequests, from("192.0.2.2", apptest.Password).Status, "so it is from any other peer")

	s.Restart(`trusted_proxies: [127.0.0.1]`)
	guessFiveTimes()
	assert.Equal(t, http.StatusTooManyRequests, from("192.0.2.2, 192.0.2.1", apptest.Password).Status, "only what the proxy added counts")
	assert.Equal(t, http.StatusSeeOther, from("192.0.2.2", apptest.Password).Status)
	events := s.Events()
	assert.Equal(t, "Signed in with a password from 192.0.2.2.", events[len(events)-1].Detail)
}

func TestSecurityHeadersAndHTTPS(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	for _, path := range []string{"/login", "/account", "/admin", "/nowhere"} {
		h := signedIn(t, s, "manager").get(path).Header
		assert.Regexp(t, `^default-src 'self';.* form-action 'self'; frame-ancestors 'none'`, h.Get("Content-Security-Policy"), path)
		assert.NotContains(t, h.Get("Content-Security-Policy"), "unsafe")
		assert.Equal(t, "nosniff", h.Get("X-Content-Type-Options"))
		assert.Equal(t, "same-origin", h.Get("Referrer-Policy"))
		assert.Equal(t, "no-store", h.Get("Cache-Control"))
		assert.Empty(t, h.Get("Strict-Transport-Security"))
	}

	s.Restart(`base_url: https://gate.example.com`)
	c := anonymous(t, s)
	r := c.request(http.MethodPost, "/login", url.Values{"email": {s.WithPassword("manager")}, "password": {apptest.Password}})
	r.Header.Set("Origin", "https://gate.example.com") // through a proxy that changes Host
	page := c.do(r)
	assert.True(t, page.cookieNamed(t, "countersign_session").Secure)
	assert.NotEmpty(t, page.Header.Get("Strict-Transport-Security"))
}

func TestProbes(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	c := anonymous(t, s)
	for _, path := range []string{"/healthz", "/readyz"} {
		assert.Equal(t, "ok\n", c.get(path).Body)
		assert.Equal(t, http.StatusOK, c.do(c.request(http.MethodHead, path, nil)).Status)
	}
	_, err := s.Database.Raw(t).Exec(`ALTER TABLE settings RENAME TO lost`)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, c.get("/healthz").Status)
	assert.Equal(t, http.StatusServiceUnavailable, c.get("/readyz").Status)
}

func TestOneClickSignInIsOnlyForTheDemo(t *testing.T) {
	t.Parallel()
	manager := apptest.Email("manager")
	c := anonymous(t, apptest.New(t, dbtest.SQLite(t)))
	assert.NotContains(t, c.get("/login").Body, "/login/demo")
	assert.Equal(t, http.StatusNotFound, c.post("/login/demo", "email", manager).Status)
	assert.False(t, c.isSignedIn())

	c = anonymous(t, apptest.NewWorld(t, dbtest.SQLite(t), config.OpenAICompatible).Start(server.Options{Demo: sampleAccounts()}))
	assert.Contains(t, c.get("/login").Text(), "Reviews refunds")
	assert.Equal(t, http.StatusForbidden, c.post("/login/demo", "email", apptest.Email("director")).Status)
	assert.False(t, c.isSignedIn())
	assert.Equal(t, "/inbox", c.post("/login/demo", "email", manager, "next", "/inbox").Location)
	assert.True(t, c.isSignedIn())
}

func sampleAccounts() *app.Demo {
	return &app.Demo{Accounts: []app.DemoAccount{
		{Email: apptest.Email("customer"), Name: "Sample customer", Role: "customer", Hint: "Asks for a refund in the chat."},
		{Email: apptest.Email("manager"), Name: "Sample manager", Role: "manager", Hint: "Reviews refunds up to 20,000 EUR."},
	}}
}

// withoutUsers starts a server as it is on its first day, and returns the link that it would log.
func withoutUsers(t *testing.T) (*apptest.Stack, string) {
	s := apptest.New(t, dbtest.SQLite(t))
	_, err := s.Database.Raw(t).Exec(`DELETE FROM users`)
	require.NoError(t, err)
	link, err := s.Accounts.SetupLink(t.Context())
	require.NoError(t, err)
	return s, link
}

func (c *client) useLink(link, email, password, again string) reply {
	c.t.Helper()
	_, code, _ := strings.Cut(link, "code=")
	return c.post("/welcome", "code", code, "email", email, "name", "Ada", "password", password, "again", again)
}

func TestTheFirstAdministrator(t *testing.T) {
	t.Parallel()
	s, link := withoutUsers(t)
	c, ada := anonymous(t, s), apptest.Email("ada")
	assert.Equal(t, http.StatusNotFound, c.useLink("code=guess", ada, apptest.Password, apptest.Password).Status)
	assert.Contains(t, c.get(link).Text(), "Create the first administrator")
	for want, page := range map[string]reply{
		"The two passwords differ.": c.useLink(link, ada, apptest.Password, "another one"),
		"8 to 256 characters":       c.useLink(link, ada, "short", "short"),
		"is not an email address":   c.useLink(link, "ada", apptest.Password, apptest.Password),
	} {
		assert.Equal(t, http.StatusBadRequest, page.Status)
		assert.Contains(t, page.Text(), want)
		assert.Contains(t, page.Body, `value="Ada"`)
	}

	assert.Equal(t, "/admin", c.follow(c.useLink(link, ada, apptest.Password, apptest.Password)).Location)
	assert.Equal(t, []string{"admin"}, s.Actor("ada").Roles)
	late := anonymous(t, s).useLink(link, "eve@example.com", apptest.Password, apptest.Password)
	assert.Equal(t, http.StatusNotFound, late.Status)
	assert.Contains(t, late.Text(), "This link has been used")
	assert.Equal(t, http.StatusSeeOther, anonymous(t, s).signInWith(ada, apptest.Password).Status)
}
