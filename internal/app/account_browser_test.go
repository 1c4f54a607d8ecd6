package app_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/config"
	"countersign/internal/server"
)

// identityProvider starts one, and returns the configuration that uses it.
func identityProvider(t *testing.T) (*mockoidc.MockOIDC, string) {
	provider, err := mockoidc.Run()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, provider.Server.Close()) })
	return provider, fmt.Sprintf("oidc: {issuer: %q, client_id: %q, client_secret: %q, roles: {leads: [manager]}}",
		provider.Issuer(), provider.ClientID, provider.ClientSecret)
}

func teamLead() *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: "1", Email: "lead@example.com", EmailVerified: true, Groups: []string{"leads"}}
}

func TestBrowserSignsOnAndApproves(t *testing.T) {
	t.Parallel()
	provider, oidc := identityProvider(t)
	s := apptest.New(t, dbtest.SQLite(t), oidc)
	call := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
	provider.QueueUser(teamLead())

	tab := browser.New(t, s.URL)
	tab.Open("/calls/" + call.ID)
	tab.ClickText("Continue with single sign-on")
	tab.WaitText("5,000.00 EUR")
	assert.Equal(t, "/calls/"+call.ID, tab.Path())
	tab.Click(`button[value="approve"]`)

	call = s.Finished(call.ID)
	assert.Equal(t, approval.Succeeded, call.Outcome)
	assert.Equal(t, "lead@example.com", call.Reviews[0].Reviewer)
	assert.Equal(t, "manager", call.Reviews[0].Role)
	assert.Equal(t, []string{apptest.RefundOf("5000")}, s.Shop.Bodies())
}

func TestSignOnFinishesOnlyInTheBrowserThatBeganIt(t *testing.T) {
	t.Parallel()
	provider, oidc := identityProvider(t)
	s := apptest.New(t, dbtest.SQLite(t), oidc)
	provider.QueueUser(teamLead())
	c, other := anonymous(t, s), anonymous(t, s)
	c.base, other.base = "", ""
	callback := c.follow(c.get(s.URL + "/login/sso?next=/inbox")).Location

	assert.Equal(t, http.StatusUnauthorized, other.get(callback).Status)
	other.get(s.URL + "/login/sso")
	assert.Equal(t, http.StatusUnauthorized, other.get(callback).Status)
	assert.Equal(t, "/inbox", c.get(callback).Location)
	assert.Equal(t, http.StatusUnauthorized, c.get(callback).Status, "and only once")
}

// inspect checks a page at both widths, and saves its pictures if SCREENSHOTS names a folder.
func inspect(tab *browser.Tab, name, words string) {
	tab.WaitText(words)
	for _, width := range []int64{375, 1280} {
		tab.Viewport(width, 1600)
		tab.FitsWidth()
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			tab.Screenshot(filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, width)))
		}
	}
	tab.Axe()
}

func TestBrowserAccountPagesAreAccessible(t *testing.T) {
	t.Parallel()
	_, oidc := identityProvider(t)
	s, _ := troubled(t, oidc)
	s.Ask(apptest.Refund("5000"))
	s.Token("app", approval.ScopeUse)
	s.SetRoles("admin", "admin", "customer")
	tab := browser.New(t, s.URL)
	open := func(name, path, words string) {
		tab.Open(path)
		inspect(tab, name, words)
	}

	open("sign-in", "/welcome?code=used", "This link has been used")
	tab.SignIn(s.WithPassword("admin"), apptest.Password)
	tab.Open("/account")
	tab.ClickText("Change your password")
	inspect(tab, "account", "Current password")
	tab.Type(`input[name="name"]`, "Laptop")
	tab.ClickText("Create token")
	inspect(tab, "token", "Copy your new token now")
	open("users", "/admin", "Add a user")
	open("tokens", "/admin/tokens", "Laptop")
	open("rules", "/admin/rules", "Who may do what")
	signedIn(t, s, "admin").awaitFailedJob()
	open("health", "/admin/health", "Retry now")

	open("new-user", "/admin/users/new", "Add user")
	tab.Type(`input[name="email"]`, "new@example.com")
	tab.Click(`input[value="manager"]`)
	tab.Click(`input[name="link"]`)
	tab.ClickText("Add user")
	inspect(tab, "user", "Send this link")
	open("welcome", tab.Text("pre"), "Choose your password")

	first, link := withoutUsers(t)
	open("first-administrator", first.URL+link, "Create the first administrator")
	demo := apptest.NewWorld(t, dbtest.SQLite(t), config.OpenAICompatible).Start(server.Options{Demo: sampleAccounts()})
	open("demo", demo.URL+"/login", "Try Countersign")
}
