package app_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/gorilla/sessions"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
)

// client is a browser without JavaScript. It keeps cookies and follows no redirect.
type client struct {
	t    testing.TB
	base string
	http *http.Client
}

// anonymous returns a client that has not signed in.
func anonymous(t testing.TB, s *apptest.Stack) *client {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{t, s.URL, &http.Client{Jar: jar, CheckRedirect: stay, Timeout: apptest.Patience}}
}

// signedIn returns a client with a new session of the user's.
func signedIn(t testing.TB, s *apptest.Stack, name string) *client {
	t.Helper()
	c := anonymous(t, s)
	site, err := url.Parse(s.URL)
	require.NoError(t, err)
	c.http.Jar.SetCookies(site, []*http.Cookie{sessionOf(t, s, name)})
	return c
}

// sessionOf returns the cookie that signing in would set, without the cost of a password.
func sessionOf(t testing.TB, s *apptest.Stack, name string) *http.Cookie {
	t.Helper()
	secret, err := s.Accounts.StartSession(t.Context(), apptest.Email(name))
	require.NoError(t, err)
	store, w := sessions.NewCookieStore(s.Accounts.CookieKey()), httptest.NewRecorder()
	session := sessions.NewSession(store, "countersign_session")
	session.Options, session.Values["value"] = &sessions.Options{Path: "/", MaxAge: 3600}, secret
	require.NoError(t, store.Save(nil, w, session))
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	require.NoError(t, err)
	return cookie
}

// reply is a whole response.
type reply struct {
	Status   int
	Header   http.Header
	Location string
	Body     string
}

var htmlTag = regexp.MustCompile(`<[^>]*>`)

// Text returns the page's words, with one space between them.
func (r reply) Text() string {
	return strings.Join(strings.Fields(html.UnescapeString(htmlTag.ReplaceAllString(r.Body, " "))), " ")
}

func (c *client) get(path string) reply {
	c.t.Helper()
	return c.do(c.request(http.MethodGet, path, nil))
}

// post sends a form, given as names and values in turn.
func (c *client) post(path string, fields ...string) reply {
	c.t.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return c.do(c.request(http.MethodPost, path, form))
}

// follow returns the page that a redirect leads to.
func (c *client) follow(r reply) reply {
	c.t.Helper()
	require.Equal(c.t, http.StatusSeeOther, r.Status, r.Text())
	return c.get(r.Location)
}

func (c *client) request(method, path string, form url.Values) *http.Request {
	c.t.Helper()
	r, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, strings.NewReader(form.Encode()))
	require.NoError(c.t, err)
	if form != nil {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return r
}

func (c *client) do(r *http.Request) reply {
	c.t.Helper()
	response, err := c.http.Do(r)
	require.NoError(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return reply{response.StatusCode, response.Header, response.Header.Get("Location"), string(body)}
}
