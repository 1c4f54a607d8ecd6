package admin_test

import (
	"testing"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/pagetest"
)

func TestBrowserAdminPagesAreAccessible(t *testing.T) {
	t.Parallel()
	_, oidc := pagetest.IdentityProvider(t)
	s, _ := troubled(t, oidc)
	s.Ask(apptest.Refund("5000"))
	s.Token("app", approval.ScopeUse)
	tab := pagetest.WindowOf(t, s, "admin", "/")
	open := func(name, path, words string) {
		tab.Open(path)
		pagetest.Inspect(tab, name, words)
	}

	open("users", "/admin", "Add a user")
	open("tokens", "/admin/tokens", "app@example.com")
	open("rules", "/admin/rules", "Who may do what")
	awaitFailedJob(pagetest.SignedIn(t, s, "admin"))
	open("health", "/admin/health", "Retry now")

	open("new-user", "/admin/users/new", "Add user")
	tab.Type(`input[name="email"]`, "new@example.com")
	tab.Click(`input[value="manager"]`)
	tab.Click(`input[name="link"]`)
	tab.ClickText("Add user")
	pagetest.Inspect(tab, "user", "Send this link")
	open("welcome", tab.Text("pre"), "Choose your password")
}
