package app_test

import (
	"encoding/json"
	"html"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

var copyable = regexp.MustCompile(`(?s)<pre[^>]*>(.*?)</pre>`)

// toCopy returns the texts that a page offers for copying.
func (r reply) toCopy() (texts []string) {
	for _, match := range copyable.FindAllStringSubmatch(r.Body, -1) {
		texts = append(texts, html.UnescapeString(htmlTag.ReplaceAllString(match[1], "")))
	}
	return texts
}

// tokenWorks asks the API.
func tokenWorks(t *testing.T, s *apptest.Stack, token string) bool {
	c := anonymous(t, s)
	r := c.request(http.MethodGet, "/api/v1/calls", nil)
	r.Header.Set("Authorization", "Bearer "+token)
	return c.do(r).Status == http.StatusOK
}

func tokensOf(t *testing.T, s *apptest.Stack, name string) []account.Token {
	tokens, err := s.Accounts.Tokens(t.Context(), account.CommandLine(), apptest.Email(name))
	require.NoError(t, err)
	return tokens
}

func TestChangingOnesPassword(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	email := s.WithPassword("manager")
	c, elsewhere := signedIn(t, s, "manager"), signedIn(t, s, "manager")
	change := func(current, password, again string) reply {
		return c.post("/account/password", "current", current, "password", password, "again", again)
	}
	const fresh = "a new pass phrase"
	assert.Contains(t, change("wrong", fresh, fresh).Text(), "That is not your current password.")
	assert.Contains(t, change(apptest.Password, fresh, "a slip").Text(), "The two passwords differ.")
	assert.Equal(t, http.StatusBadRequest, change(apptest.Password, "short", "short").Status)
	assert.True(t, elsewhere.isSignedIn())

	assert.Contains(t, c.follow(change(apptest.Password, fresh, fresh)).Text(), "Your password is changed")
	assert.False(t, elsewhere.isSignedIn())
	assert.Equal(t, http.StatusUnauthorized, elsewhere.signInWith(email, apptest.Password).Status)
	assert.Equal(t, http.StatusSeeOther, elsewhere.signInWith(email, fresh).Status)
}

func TestTheEmailSwitch(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	c := signedIn(t, s, "manager")
	for _, position := range []string{"off", "on"} {
		assert.Contains(t, c.follow(c.post("/account/notifications", "email", position)).Text(), "Email notifications are "+position)
		user, err := s.DB.User(t.Context(), apptest.Email("manager"))
		require.NoError(t, err)
		assert.Equal(t, position == "off", user.EmailOff)
	}
}

func TestOwnTokens(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	c := signedIn(t, s, "manager")

	for _, fields := range [][]string{{"lifetime", "7d"}, {"lifetime", "soon", "scopes", "use"}, {"lifetime", "7d", "scopes", "admin"}, {"scopes", "use"}} {
		page := c.post("/account/tokens", append(fields, "name", "Laptop")...)
		assert.Equal(t, http.StatusBadRequest, page.Status, fields)
		assert.Contains(t, page.Body, `value="Laptop"`)
	}
	require.Empty(t, tokensOf(t, s, "manager"))

	shown := c.post("/account/tokens", "name", "<b>Laptop", "scopes", "use", "lifetime", "7d", "email", apptest.Email("director")).toCopy()
	require.Len(t, shown, 2)
	secret := shown[0]
	var settings struct {
		MCPServers map[string]struct {
			URL     string
			Headers map[string]string
		}
	}
	require.NoError(t, json.Unmarshal([]byte(shown[1]), &settings))
	require.Len(t, settings.MCPServers, 1, "only the agent that is driven from outside")
	assert.Equal(t, s.URL+"/mcp/billing", settings.MCPServers["billing"].URL)
	assert.Equal(t, "Bearer "+secret, settings.MCPServers["billing"].Headers["Authorization"])
	token := tokensOf(t, s, "manager")[0]
	assert.Equal(t, []approval.Scope{approval.ScopeUse}, token.Scopes)
	assert.Equal(t, 7*24*time.Hour, token.ExpiresAt.Sub(token.CreatedAt))

	page := c.get("/account")
	assert.NotContains(t, page.Body, secret)
	assert.Contains(t, page.Body, "&lt;b&gt;Laptop")
	assert.Regexp(t, `"Last used"[^>]*><span class="muted">Never`, page.Body)
	require.True(t, tokenWorks(t, s, secret))
	assert.Regexp(t, `"Last used"[^>]*><time`, c.get("/account").Body)

	revoke := "/account/tokens/" + token.ID + "/revoke"
	assert.Equal(t, http.StatusNotFound, signedIn(t, s, "director").post(revoke).Status)
	assert.True(t, tokenWorks(t, s, secret))
	assert.Contains(t, c.follow(c.post(revoke)).Text(), "The token is revoked.")
	assert.False(t, tokenWorks(t, s, secret))

	page = c.post("/account/tokens", "scopes", "use", "scopes", "decide", "lifetime", "0")
	assert.Len(t, page.toCopy(), 1, "no settings for an agent, with a token that could approve")
	assert.Contains(t, page.Text(), "Never give it to an agent.")
	assert.Zero(t, tokensOf(t, s, "manager")[0].ExpiresAt)

	withToken := anonymous(t, s).request(http.MethodGet, "/account", nil)
	withToken.Header.Set("Authorization", "Bearer "+page.toCopy()[0])
	assert.Equal(t, http.StatusSeeOther, anonymous(t, s).do(withToken).Status, "a token opens no page")
}
