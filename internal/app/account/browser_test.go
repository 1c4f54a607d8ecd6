package account_test

import (
	"net/http"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/config"
	"countersign/internal/server"
)

func teamLead() *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: "1", Email: "lead@example.com", EmailVerified: true, Groups: []string{"leads"}}
}

func TestBrowserSignsOnAndApproves(t *testing.T) {
	t.Parallel()
	provider, oidc := pagetest.IdentityProvider(t)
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
	provider, oidc := pagetest.IdentityProvider(t)
	s := apptest.New(t, dbtest.SQLite(t), oidc)
	provider.QueueUser(teamLead())
	c, other := pagetest.Anonymous(t, s), pagetest.Anonymous(t, s)
	c.Base, other.Base = "", ""
	callback := c.Follow(c.Get(s.URL + "/login/sso?next=/inbox")).Location

	assert.Equal(t, http.StatusUnauthorized, other.Get(callback).Status)
	other.Get(s.URL + "/login/sso")
	assert.Equal(t, http.StatusUnauthorized, other.Get(callback).Status)
	assert.Equal(t, "/inbox", c.Get(callback).Location)
	assert.Equal(t, http.StatusUnauthorized, c.Get(callback).Status, "and only once")
}

func TestBrowserAccountPagesAreAccessible(t *testing.T) {
	t.Parallel()
	_, oidc := pagetest.IdentityProvider(t)
	s := apptest.New(t, dbtest.SQLite(t), oidc)
	s.SetRoles("admin", "admin", "customer")
	tab := browser.New(t, s.URL)
	open := func(name, path, words string) {
		tab.Open(path)
		pagetest.Inspect(tab, name, words)
	}

	open("sign-in", "/welcome?code=used", "This link has been used")
	tab.SignIn(s.WithPassword("admin"), apptest.Password)
	tab.Open("/account")
	tab.ClickText("Change your password")
	pagetest.Inspect(tab, "account", "Current password")
	tab.Type(`input[name="name"]`, "Laptop")
	tab.ClickText("Create token")
	pagetest.Inspect(tab, "token", "Copy your new token now")

	first, link := withoutUsers(t)
	open("first-administrator", first.URL+link, "Create the first administrator")
	demo := apptest.NewWorld(t, dbtest.SQLite(t), config.OpenAICompatible).Start(server.Options{Demo: pagetest.SampleAccounts()})
	open("demo", demo.URL+"/login", "Try Countersign")
}
