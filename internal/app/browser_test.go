package app_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"countersign/internal/account"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

const latency = 200 * time.Millisecond

func TestBrowserFormsSurviveADoubleClickAndAReload(t *testing.T) {
	for _, scripts := range []bool{true, false} {
		t.Run(fmt.Sprint("scripts=", scripts), func(t *testing.T) {
			t.Parallel()
			s := apptest.New(t, dbtest.SQLite(t))
			s.WithPassword("admin")
			tab := browser.New(t, s.URL)
			if !scripts {
				tab.DisableScripts()
			}
			pagetest.VisitAs(t, s, tab, "admin", "/account").Latency(latency)
			hurry := func(action, want string) {
				t.Helper()
				tab.Leave(func() { tab.DoubleClick(`form[action="` + action + `"] button`) })
				tab.WaitText(want)
			}
			reload := func(want string) {
				t.Helper()
				tab.Reload()
				tab.WaitText(want)
				assert.Empty(t, tab.Text(".notice.bad, .field-error"))
			}
			choosePassword := func() {
				tab.Type(`[name="password"]`, newPassword)
				tab.Type(`[name="again"]`, newPassword)
			}

			tab.Type(`form[action="/account/tokens"] [name="name"]`, "laptop")
			hurry("/account/tokens", "cs_")
			reload("laptop")
			assert.Equal(t, 1, tokensOf(s, "admin"))

			tab.ClickText("Change your password")
			tab.Type(`[name="current"]`, apptest.Password)
			choosePassword()
			hurry("/account/password", "Your password is changed")
			reload("Your account")

			tab.Open("/stops")
			tab.Choose(`[name="target"]`, "tool:issue_refund")
			tab.Type(`[name="reason"]`, "An incident")
			hurry("/stops", "An incident")
			reload("An incident")
			tab.Leave(func() { tab.DoubleClick(`form[action="/stops/lift"] button`) })
			reload("Nothing is stopped")

			tab.Open("/admin/users/new")
			tab.Type(`[name="email"]`, "new@example.com")
			tab.Click(`[value="manager"]`)
			hurry("/admin/users", "Send this link")
			link := tab.Text("pre")
			reload("Send this link")
			assert.Equal(t, link, tab.Text("pre"))

			tab.Open(link)
			choosePassword()
			hurry("/welcome", "Inbox")
			reload("new@example.com")
			tab.Open(link)
			tab.WaitText("You are still signed in as new@example.com")
		})
	}
}

func TestBrowserSignOutLeavesNothingForTheNextPerson(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	chat, manager := pagetest.PageOfChat(s.Say("customer", "", "Hello.")), s.WithPassword("manager")
	tab := pagetest.WindowOf(t, s, "customer", chat)
	other := tab.Beside()
	other.Open("/account")
	tab.Front()
	tab.Latency(latency)
	tab.Type("#message", "Something private")
	tab.Leave(func() { tab.ClickText("Sign out") })
	assert.Equal(t, "/login", tab.Path())
	assert.Zero(t, browser.Eval[int](tab, `sessionStorage.length`))
	other.Wait(`location.pathname + location.search === "/login"`)

	tab.Back()
	tab.Type(`input[name="email"]`, manager)
	tab.Type(`input[name="password"]`, apptest.Password)
	tab.Press(kb.Enter)
	tab.WaitText("so this is your main page")
	assert.Equal(t, "/inbox", tab.Path())
}

func TestBrowserSigningInAfterExpiryOnAPageThatAPostDrew(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	email := s.WithPassword("manager")
	tab := pagetest.WindowOf(t, s, "manager", "/account")
	create := func() {
		tab.Type(`form[action="/account/tokens"] [name="name"]`, "laptop")
		tab.Leave(func() { tab.ClickText("Create token") })
	}
	create()
	s.Advance(account.SessionLifetime)
	create()
	tab.Type(`input[name="email"]`, email)
	tab.Type(`input[name="password"]`, apptest.Password)
	tab.Press(kb.Enter)
	tab.WaitText("New token")
	assert.Equal(t, "/account", tab.Path())
}
