package account_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/config"
	"countersign/internal/server"
)

func TestSigningInAndOut(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	email, c := s.WithPassword("manager"), pagetest.Anonymous(t, s)

	for _, typed := range []string{email, "nobody@example.com", apptest.Email("customer")} {
		page := c.SignInWith(typed, "not the password")
		assert.Equal(t, http.StatusUnauthorized, page.Status)
		assert.Contains(t, page.Text(), "The email or password is wrong.")
		assert.Contains(t, page.Body, `value="`+typed+`"`)
		assert.NotContains(t, page.Body, "not the password")
		assert.Contains(t, page.Body, "/login/forgot?email="+url.QueryEscape(typed))
	}
	assert.Equal(t, http.StatusUnauthorized, c.Post("/login?password="+url.QueryEscape(apptest.Password), "email", email).Status)
	forged := c.Request(http.MethodPost, "/login", url.Values{"email": {email}, "password": {apptest.Password}})
	forged.Header.Set("Sec-Fetch-Site", "cross-site")
	assert.Equal(t, http.StatusForbidden, c.Do(forged).Status)
	require.False(t, c.IsSignedIn())

	first := c.SignInWith(" Manager@Example.COM ", apptest.Password).CookieNamed(t, "countersign_session")
	assert.True(t, c.IsSignedIn())
	assert.True(t, first.HttpOnly)
	assert.False(t, first.Secure)
	assert.Equal(t, http.SameSiteLaxMode, first.SameSite, "a link in an email must arrive signed in")
	assert.Equal(t, 12*3600, first.MaxAge)
	assert.False(t, pagetest.Holding(t, s, &http.Cookie{Name: first.Name, Value: "A" + first.Value}).IsSignedIn())

	second := c.SignInWith(email, apptest.Password).CookieNamed(t, "countersign_session")
	assert.False(t, pagetest.Holding(t, s, first).IsSignedIn(), "signing in again ends the session that it replaces")
	assert.True(t, pagetest.Holding(t, s, second).IsSignedIn())
	other := pagetest.SignedIn(t, s, "manager")
	assert.Equal(t, "/login", c.Post("/logout").Location)
	assert.False(t, pagetest.Holding(t, s, second).IsSignedIn(), "a copy of the cookie is void too")

	s.Restart()
	assert.True(t, other.IsSignedIn())
	s.Advance(account.SessionLifetime)
	assert.False(t, other.IsSignedIn())
}

func TestSignInReturnsOnlyToThisSite(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	c := pagetest.Anonymous(t, s)
	assert.Contains(t, c.Follow(c.Get("/inbox?view=decided")).Body, `name="next" value="/inbox?view=decided"`)
	form := c.Request(http.MethodPost, "/calls/x/decision", url.Values{})
	form.Header.Set("Referer", s.URL+"/calls/x")
	assert.Equal(t, "/login?next=%2Fcalls%2Fx", c.Do(form).Location, "a form leads back to its page")

	email := s.WithPassword("manager")
	assert.Contains(t, c.Post("/login", "email", email, "password", "wrong", "next", "/calls/x").Body, `name="next" value="/calls/x"`)
	assert.Equal(t, "/calls/x?a=b", c.Post("/login", "email", email, "password", apptest.Password, "next", "/calls/x?a=b").Location)
	assert.Equal(t, "/", c.Post("/login", "email", email, "password", apptest.Password, "next", "//evil.example").Location)

	// Mail programs follow a link without cookies, and hand the browser the sign-in page.
	assert.Equal(t, "/calls/x", c.Get("/login?next=%2Fcalls%2Fx").Location)
	for _, next := range []string{
		"https://evil.example", "//evil.example", `/\evil.example`, "/\t/evil.example", "/%2Fevil.example/a b", "/%5Cevil.example",
		"javascript:alert(1)", "evil.example", "/" + strings.Repeat("x", 2000),
	} {
		assert.Equal(t, "/", c.Get("/login?next="+url.QueryEscape(next)).Location, next)
	}
}

func TestWrongPasswordsAreThrottledByTheTrueAddress(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	email := s.WithPassword("manager")
	from := func(forwarded, password string) pagetest.Reply {
		c := pagetest.Anonymous(t, s)
		r := c.Request(http.MethodPost, "/login", url.Values{"email": {email}, "password": {password}})
		r.Header.Set("X-Forwarded-For", forwarded)
		r.Header.Set("X-Real-IP", "192.0.2.99")
		return c.Do(r)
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

func TestOneClickSignInIsOnlyForTheDemo(t *testing.T) {
	t.Parallel()
	manager := apptest.Email("manager")
	c := pagetest.Anonymous(t, apptest.New(t, dbtest.SQLite(t)))
	assert.NotContains(t, c.Get("/login").Body, "/login/demo")
	assert.Equal(t, http.StatusNotFound, c.Post("/login/demo", "email", manager).Status)
	assert.False(t, c.IsSignedIn())

	c = pagetest.Anonymous(t, apptest.NewWorld(t, dbtest.SQLite(t), config.OpenAICompatible).Start(server.Options{Demo: pagetest.SampleAccounts()}))
	assert.Contains(t, c.Get("/login").Text(), "Reviews refunds")
	assert.Equal(t, http.StatusForbidden, c.Post("/login/demo", "email", apptest.Email("director")).Status)
	assert.False(t, c.IsSignedIn())
	assert.Equal(t, "/inbox", c.Post("/login/demo", "email", manager, "next", "/inbox").Location)
	assert.True(t, c.IsSignedIn())
}

// withoutUsers starts a server as it is on its first day, and returns the link that it would log.
func withoutUsers(t *testing.T, overlays ...string) (*apptest.Stack, string) {
	s := apptest.New(t, dbtest.SQLite(t), overlays...)
	_, err := s.Database.Raw(t).Exec(`DELETE FROM users`)
	require.NoError(t, err)
	link, err := s.Accounts.SetupLink(t.Context())
	require.NoError(t, err)
	return s, link
}

func TestTheFirstAdministrator(t *testing.T) {
	t.Parallel()
	s, link := withoutUsers(t)
	c, ada := pagetest.Anonymous(t, s), apptest.Email("ada")
	assert.Equal(t, http.StatusNotFound, c.UseLink("code=guess", ada, apptest.Password, apptest.Password).Status)
	assert.Contains(t, c.Get(link).Text(), "Create the first administrator")
	for want, page := range map[string]pagetest.Reply{
		"The two passwords differ.": c.UseLink(link, ada, apptest.Password, "another one"),
		"8 to 256 characters":       c.UseLink(link, ada, "short", "short"),
		"is not an email address":   c.UseLink(link, "ada", apptest.Password, apptest.Password),
	} {
		assert.Equal(t, http.StatusBadRequest, page.Status)
		assert.Contains(t, page.Text(), want)
		assert.Contains(t, page.Body, `value="Ada"`)
	}

	assert.Equal(t, "/admin", c.Follow(c.UseLink(link, ada, apptest.Password, apptest.Password)).Location)
	assert.Equal(t, []string{"admin"}, s.Actor("ada").Roles)
	late := pagetest.Anonymous(t, s).UseLink(link, "eve@example.com", apptest.Password, apptest.Password)
	assert.Equal(t, http.StatusNotFound, late.Status)
	assert.Contains(t, late.Text(), "This link has been used")
	assert.Equal(t, http.StatusSeeOther, pagetest.Anonymous(t, s).SignInWith(ada, apptest.Password).Status)
}

func TestPublicFormsAreSmall(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	c := pagetest.Anonymous(t, s)
	for _, path := range []string{"/login", "/welcome", "/logout"} {
		page := c.Post(path, "email", strings.Repeat("x", 16<<10))
		assert.Equal(t, http.StatusRequestEntityTooLarge, page.Status, path)
		assert.Contains(t, page.Text(), "The form is larger than 16 KiB.", path)
	}
	longest := c.Post("/login", "email", strings.Repeat("é", 160), "password", strings.Repeat("😀", 256), "next", "/"+strings.Repeat("%", 999))
	assert.Equal(t, http.StatusUnauthorized, longest.Status)
}
