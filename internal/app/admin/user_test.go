package admin_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/web/templates"
)

func userNamed(t *testing.T, s *apptest.Stack, name string) account.User {
	u, err := s.Accounts.User(t.Context(), account.CommandLine(), apptest.Email(name))
	require.NoError(t, err)
	return u
}

func logOf(s *apptest.Stack) (text string) {
	for _, e := range s.Events() {
		text += fmt.Sprintln(e.Type, e.Actor, e.Subject, e.Detail)
	}
	return text
}

func TestBrowserAStalePageUndoesNothing(t *testing.T) {
	t.Parallel()
	s, manager := apptest.New(t, dbtest.SQLite(t)), apptest.Email("manager")
	s.SetRoles("director", "admin")
	colleague := pagetest.SignedIn(t, s, "director")
	tab := pagetest.WindowOf(t, s, "admin", templates.UserURL(manager))
	tab.Latency(200 * time.Millisecond)

	colleague.Post("/admin/user/roles", "email", manager, "roles", "customer")
	tab.Click(`input[value="auditor"]`)
	tab.ClickText("Save roles")
	pagetest.Inspect(tab, "stale-roles", "They were: manager. They are now: customer.")
	assert.Equal(t, []string{"customer"}, s.Actor("manager").Roles)
	tab.DoubleClick(`form[action$="/roles"] button`)
	tab.WaitText("The roles are saved")
	assert.Equal(t, []string{"auditor", "customer"}, s.Actor("manager").Roles)

	tab.Open("/admin")
	colleague.Post("/admin/user/roles", "email", manager, "roles", "customer")
	tab.Back()
	tab.Leave(func() { tab.ClickText("Save roles") })
	assert.Equal(t, []string{"customer"}, s.Actor("manager").Roles, "whether Back drew the page again or not")

	colleague.Post("/admin/user/name", "email", manager, "name", "Ada")
	tab.Type("#name", "Ada Lovelace")
	tab.ClickText("Save name")
	tab.WaitText(`the name became "Ada"`)
	tab.ClickText("Save name")
	tab.WaitText("The name is saved")
	assert.Equal(t, "Ada Lovelace", tab.Text("h1"))
	assert.Contains(t, logOf(s), `user.renamed admin@example.com manager@example.com Name changed. Before: "Ada". Now: "Ada Lovelace".`)

	colleague.Post("/admin/user/disable", "email", manager)
	tab.ClickText("Disable user")
	tab.WaitText("already disabled")
	colleague.Post("/admin/user/enable", "email", manager)
	colleague.Post("/admin/user/disable", "email", manager)
	tab.ClickText("Enable user")
	tab.WaitText("The user stays disabled")
	assert.True(t, userNamed(t, s, "manager").Disabled)
	tab.ClickText("Enable user")
	tab.WaitText("The user is enabled")
}

func TestBrowserAddsAUserAndRemovesTheInvitation(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	tab := pagetest.WindowOf(t, s, "admin", "/admin/users/new")
	tab.Type("#email", "jörg at straße.de")
	tab.Type("#name", "Jörg")
	tab.Click(`input[value="manager"]`)
	tab.ClickText("Add user")
	tab.WaitText("is not an email address")
	assert.Equal(t, []string{"jörg at straße.de", "Jörg", "manager"},
		browser.Eval[[]string](tab, `[...document.querySelectorAll("#email, #name, :checked")].map(e => e.value)`))
	tab.Type("#email", "jörg@straße.de")
	tab.ClickText("Add user")
	pagetest.Inspect(tab, "invited", "Send this link to jörg@straße.de")
	link := tab.Text("pre")

	for button, question := range map[string]string{
		"Disable user": "Disable jörg@straße.de?", "Remove invitation": "Remove the invitation of jörg@straße.de?",
	} {
		tab.Wait(`(window.confirm = question => { window.asked = question; return false }) != null`)
		tab.ClickText(button)
		assert.Contains(t, browser.Eval[string](tab, `window.asked`), question)
	}
	tab.Reload()
	assert.Equal(t, "Invited", tab.Text("h1 + .badge"), "both questions were answered with no")

	tab.Latency(200 * time.Millisecond)
	tab.ClickText("Remove invitation")
	tab.WaitText("is removed")
	assert.NotContains(t, tab.Text("table"), "Jörg")
	assert.Contains(t, logOf(s), "user.removed admin@example.com jörg@straße.de Removed an unused invitation. Its roles were: manager.")
	tab.Open(link)
	tab.WaitText("This link has been used, replaced or has expired")
}

func TestOnlyAnUnusedInvitationIsRemoved(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		admin, c := pagetest.SignedIn(t, s, "admin"), pagetest.Anonymous(t, s)
		remove := func(name string) int { return admin.Post("/admin/user/remove", "email", apptest.Email(name)).Status }

		old := invite(admin, "ada", "customer")
		require.Equal(t, http.StatusSeeOther, remove("ada"))
		assert.Contains(t, admin.Follow(admin.Post("/admin/user/remove", "email", apptest.Email("ada"))).Text(), "was already removed")
		require.NoError(t, s.Accounts.AddUser(t.Context(), s.Actor("admin"), account.NewUser{Email: apptest.Email("ada"), Roles: []string{"director"}}))
		assert.Equal(t, http.StatusNotFound, c.Get(old).Status, "the old link does not open the new account")

		c.UseLink(invite(admin, "bob"), "", apptest.Password, apptest.Password)
		invite(admin, "robot")
		s.Token("robot")
		for _, name := range []string{"bob", "robot", "manager", "admin"} {
			assert.Equal(t, http.StatusConflict, remove(name), name)
		}
	})
}

func TestEnablingGivesBackOnlyTheRolesThatWereSeen(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s, customer := apptest.New(t, db), apptest.Email("customer")
		admin := pagetest.SignedIn(t, s, "admin")
		admin.Post("/admin/user/disable", "email", customer)
		seen := userNamed(t, s, "customer").Suspension()
		s.SetRoles("customer", "director")
		assert.Equal(t, http.StatusConflict, admin.Post("/admin/user/enable", "email", customer, "seen", seen).Status)
		assert.True(t, userNamed(t, s, "customer").Disabled)
	})
}

func TestRevokingARevokedTokenStaysOnTheList(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	s.Token("manager")
	revoke := "/tokens/" + pagetest.TokensOf(t, s, "manager")[0].ID + "/revoke"
	admin, owner := pagetest.SignedIn(t, s, "admin"), pagetest.SignedIn(t, s, "manager")
	require.Equal(t, http.StatusSeeOther, admin.Post("/admin"+revoke).Status)
	assert.Regexp(t, "Administration.*revoked already", admin.Post("/admin"+revoke).Text())
	assert.Regexp(t, "revoked already.*New token", owner.Post("/account"+revoke).Text())
}

func TestEveryUserIsOnSomePage(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	_, err := s.Database.Raw(t).Exec(`WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 349)
		INSERT INTO users (email, name, created_at) SELECT 'staff' || i || '@example.com', '', 1 FROM n`)
	require.NoError(t, err)
	admin := pagetest.SignedIn(t, s, "admin")
	first := admin.Get("/admin?q=staff")
	assert.Contains(t, first.Text(), "staff299@example.com")
	last := admin.Get(first.Link("more-users"))
	assert.Contains(t, last.Text(), "staff300@example.com")
	assert.Contains(t, last.Text(), "Users 201 to 250 of 250")
	assert.Empty(t, last.Link("more-users"))
}
