// Package pagetest uses the pages of an apptest.Stack as a person would, with or without JavaScript.
package pagetest

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/gorilla/sessions"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
)

// Client is a browser without JavaScript. It keeps cookies and follows no redirect.
type Client struct {
	T    testing.TB
	Base string
	HTTP *http.Client
}

// Anonymous returns a client that has not signed in.
func Anonymous(t testing.TB, s *apptest.Stack) *Client {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{t, s.URL, &http.Client{Jar: jar, CheckRedirect: stay, Timeout: apptest.Patience}}
}

// SignedIn returns a client with a new session of the user's.
func SignedIn(t testing.TB, s *apptest.Stack, name string) *Client {
	t.Helper()
	c := Anonymous(t, s)
	site, err := url.Parse(s.URL)
	require.NoError(t, err)
	c.HTTP.Jar.SetCookies(site, []*http.Cookie{SessionOf(t, s, name)})
	return c
}

// SessionOf returns the cookie that signing in would set, without the cost of a password.
func SessionOf(t testing.TB, s *apptest.Stack, name string) *http.Cookie {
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

// Get asks for a page.
func (c *Client) Get(path string) Reply {
	c.T.Helper()
	return c.Do(c.Request(http.MethodGet, path, nil))
}

// Post sends a form, given as names and values in turn.
func (c *Client) Post(path string, fields ...string) Reply {
	c.T.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return c.Do(c.Request(http.MethodPost, path, form))
}

// Follow returns the page that a redirect leads to.
func (c *Client) Follow(r Reply) Reply {
	c.T.Helper()
	require.Equal(c.T, http.StatusSeeOther, r.Status, r.Text())
	return c.Get(r.Location)
}

// Request prepares a request, with a form unless that is nil.
func (c *Client) Request(method, path string, form url.Values) *http.Request {
	c.T.Helper()
	r, err := http.NewRequestWithContext(c.T.Context(), method, c.Base+path, strings.NewReader(form.Encode()))
	require.NoError(c.T, err)
	if form != nil {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return r
}

// Do sends a request, and reads the whole response.
func (c *Client) Do(r *http.Request) Reply {
	c.T.Helper()
	response, err := c.HTTP.Do(r)
	require.NoError(c.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(c.T, err)
	return Reply{response.StatusCode, response.Header, response.Header.Get("Location"), string(body)}
}

// Await returns the page once it has the words.
func (c *Client) Await(path, words string) (page Reply) {
	c.T.Helper()
	apptest.Eventually(c.T, path+" says "+words, func() bool {
		page = c.Get(path)
		return strings.Contains(page.Text(), words)
	})
	return page
}
