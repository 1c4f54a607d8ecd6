package pagetest

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/apptest"
)

// SignInWith sends the sign-in form.
func (c *Client) SignInWith(email, password string) Reply {
	c.T.Helper()
	return c.Post("/login", "email", email, "password", password)
}

// IsSignedIn asks the server.
func (c *Client) IsSignedIn() bool { return c.Get("/account").Status == http.StatusOK }

// UseLink sends the form behind a one-time link.
func (c *Client) UseLink(link, email, password, again string) Reply {
	c.T.Helper()
	_, code, _ := strings.Cut(link, "code=")
	return c.Post("/welcome", "code", code, "email", email, "name", "Ada", "password", password, "again", again)
}

// Holding returns a client that has only the cookie.
func Holding(t *testing.T, s *apptest.Stack, cookie *http.Cookie) *Client {
	c := Anonymous(t, s)
	site, err := url.Parse(s.URL)
	require.NoError(t, err)
	c.HTTP.Jar.SetCookies(site, []*http.Cookie{cookie})
	return c
}

// TokenWorks asks the API.
func TokenWorks(t *testing.T, s *apptest.Stack, token string) bool {
	c := Anonymous(t, s)
	r := c.Request(http.MethodGet, "/api/v1/calls", nil)
	r.Header.Set("Authorization", "Bearer "+token)
	return c.Do(r).Status == http.StatusOK
}

// TokensOf returns the user's tokens.
func TokensOf(t *testing.T, s *apptest.Stack, name string) []account.Token {
	tokens, err := s.Accounts.Tokens(t.Context(), account.CommandLine(), apptest.Email(name))
	require.NoError(t, err)
	return tokens
}

// IdentityProvider starts one, and returns the configuration that uses it.
func IdentityProvider(t *testing.T) (*mockoidc.MockOIDC, string) {
	provider, err := mockoidc.Run()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, provider.Server.Close()) })
	return provider, fmt.Sprintf("oidc: {issuer: %q, client_id: %q, client_secret: %q, roles: {leads: [manager]}}",
		provider.Issuer(), provider.ClientID, provider.ClientSecret)
}

var recipe = regexp.MustCompile("(?s)\n### ([^\n]+)\n.*?```yaml\n(.*?)```")

// SignOnRecipes returns the configurations on the manual's page, by provider.
func SignOnRecipes(t *testing.T, page string) map[string]string {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	recipes := map[string]string{}
	for _, match := range recipe.FindAllStringSubmatch(string(text), -1) {
		recipes[match[1]] = match[2]
	}
	return recipes
}

// SampleAccounts is a demo with two of the stack's users.
func SampleAccounts() *app.Demo {
	return &app.Demo{Accounts: []app.DemoAccount{
		{Email: apptest.Email("customer"), Name: "Sample customer", Role: "customer", Hint: "Asks for a refund in the chat."},
		{Email: apptest.Email("manager"), Name: "Sample manager", Role: "manager", Hint: "Reviews refunds up to 20,000 EUR."},
	}}
}
