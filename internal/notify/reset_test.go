package notify_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

const newPassword = "a new pass phrase"

func forgot(t *testing.T, f mailFixture, email string) pagetest.Reply {
	return pagetest.Anonymous(t, f.Stack).Post("/login/forgot", "email", email)
}

func onlyLink(t *testing.T, e email) string {
	t.Helper()
	links := linksIn(e.Text + e.HTML)
	require.Len(t, links, 1)
	return links[0]
}

func reset(t *testing.T, f mailFixture, link string) pagetest.Reply {
	return pagetest.Anonymous(t, f.Stack).UseLink(link, "", newPassword, newPassword)
}

func TestBrowserResetsAForgottenPassword(t *testing.T) {
	t.Parallel()
	const eva = "eva@müller.de"
	f := startWithMail(t, dbtest.SQLite(t))
	require.NoError(t, f.Accounts.AddUser(t.Context(), account.CommandLine(), account.NewUser{Email: eva, Password: apptest.Password, Roles: []string{"manager"}}))
	elsewhere := browser.New(t, f.URL)
	elsewhere.SignIn(eva, apptest.Password)

	tab := elsewhere.Another()
	tab.Open("/login")
	pagetest.Inspect(tab, "login", "Forgot password")
	tab.ClickText("Forgot password")
	tab.WaitText("We will email you")
	tab.Type("#email", "eva")
	tab.Press(kb.Enter)
	pagetest.Inspect(tab, "forgot", "is not an email address")
	assert.Equal(t, "eva", browser.Eval[string](tab, `document.getElementById("email").value`))
	tab.Latency(200 * time.Millisecond)
	tab.Type("#email", eva)
	tab.DoubleClick("button.primary")
	pagetest.Inspect(tab, "forgot-asked", "Check your email")
	tab.Reload()

	tab.Open(onlyLink(t, f.delivered()["eva@xn--mller-kva.de"]))
	pagetest.Inspect(tab, "reset", "Choose a new password")
	tab.Type("#password", newPassword)
	tab.Type("#again", newPassword)
	tab.DoubleClick("button.primary")
	tab.WaitText("Your password is changed")
	elsewhere.Front()
	elsewhere.Wait(`location.pathname === "/login"`)
	elsewhere.SignIn("eva@xn--mller-kva.de", newPassword)
}

func TestAResetIsOnlyForAnEnabledAccountWithAPassword(t *testing.T) {
	t.Parallel()
	f, ctx := startWithMail(t, dbtest.SQLite(t)), t.Context()
	f.WithPassword("manager")
	require.NoError(t, f.Accounts.SetEmailOff(ctx, f.Actor("manager"), true))
	require.NoError(t, f.Accounts.SetDisabled(ctx, account.CommandLine(), f.WithPassword("director"), true))
	require.NoError(t, f.Accounts.AddUser(ctx, f.Actor("admin"), account.NewUser{Email: apptest.Email("invited")}))

	answers := map[string]bool{}
	for _, name := range []string{"manager", "director", "invited", "app", "nobody"} {
		page := forgot(t, f, apptest.Email(name))
		answers[fmt.Sprint(page.Status, page.Header["Set-Cookie"], strings.ReplaceAll(page.Body, apptest.Email(name), ""))] = true
	}
	assert.Len(t, answers, 1)
	assert.Equal(t, "manager", f.delivered().names())
	assert.Empty(t, f.failed())
}

func TestAResetLinkIsSecretAndWorksOnce(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		f := startWithMail(t, db, "base_url: https://approvals.example.com")
		manager, c := f.WithPassword("manager"), pagetest.Anonymous(t, f.Stack)
		session, err := f.Accounts.SignIn(t.Context(), manager, apptest.Password, "")
		require.NoError(t, err)
		forged := c.Request(http.MethodPost, "/login/forgot", url.Values{"email": {manager}})
		forged.Host = "elsewhere.example"
		c.Do(forged)
		link := onlyLink(t, f.delivered()["manager"])
		code, ours := strings.CutPrefix(link, "https://approvals.example.com/welcome?code=")
		require.True(t, ours, link)
		forgot(t, f, manager)
		later := onlyLink(t, f.delivered()["manager"])

		_, err = f.Accounts.CheckSession(t.Context(), session)
		require.NoError(t, err, "asking signs nobody out")
		assert.Equal(t, http.StatusSeeOther, c.SignInWith(manager, apptest.Password).Status)
		for _, ticket := range column[string](f.fixture, `SELECT sha256 FROM links`) {
			assert.Equal(t, http.StatusNotFound, reset(t, f, "code="+ticket).Status, "what is stored opens nothing")
		}

		assert.Equal(t, http.StatusSeeOther, reset(t, f, link).Status, "a later request does not void it")
		_, err = f.Accounts.CheckSession(t.Context(), session)
		assert.Equal(t, approval.Unauthenticated, approval.CodeOf(err))
		assert.Equal(t, http.StatusNotFound, reset(t, f, link).Status)
		assert.Equal(t, http.StatusNotFound, reset(t, f, later).Status)
		assert.Equal(t, http.StatusUnauthorized, c.SignInWith(manager, apptest.Password).Status)
		assert.Equal(t, http.StatusSeeOther, c.SignInWith(manager, newPassword).Status)

		var logged string
		for _, e := range f.Events() {
			logged += fmt.Sprintln(e.Type, e.Subject, e.Detail, string(e.Data))
		}
		assert.Contains(t, logged, "user.reset_requested "+manager+" Someone at 127.0.0.1")
		assert.Contains(t, logged, "user.password_changed "+manager+" Password reset through")
		assert.NotContains(t, logged+f.logged()+strings.Join(column[string](f.fixture, `SELECT CAST(args AS TEXT) FROM river_job`), ""), code)
		assert.NotContains(t, f.logged(), "set base_url")
	})
}

func TestAResetLinkLapses(t *testing.T) {
	t.Parallel()
	f := startWithMail(t, dbtest.SQLite(t))
	manager := f.WithPassword("manager")
	ask := func() string {
		forgot(t, f, manager)
		return onlyLink(t, f.delivered()["manager"])
	}
	link := ask()
	f.Advance(account.ResetLifetime)
	assert.Contains(t, reset(t, f, link).Text(), "has expired")

	link = ask()
	for _, disabled := range []bool{true, false} {
		require.NoError(t, f.Accounts.SetDisabled(t.Context(), account.CommandLine(), manager, disabled))
		assert.Equal(t, http.StatusNotFound, reset(t, f, link).Status)
	}
}

func TestResetsAreThrottled(t *testing.T) {
	t.Parallel()
	f := startWithMail(t, dbtest.SQLite(t))
	manager := f.WithPassword("manager")
	for range 20 {
		require.Equal(t, http.StatusOK, forgot(t, f, manager).Status)
	}
	page := forgot(t, f, apptest.Email("nobody"))
	assert.Equal(t, http.StatusTooManyRequests, page.Status)
	assert.Contains(t, page.Body, `value="nobody@example.com"`)
	f.settle()
	sent := f.smtp.take()
	require.Len(t, sent, 3)

	f.Advance(15 * time.Minute)
	forgot(t, f, manager)
	assert.Equal(t, "manager", f.delivered().names())
	assert.Equal(t, http.StatusSeeOther, reset(t, f, onlyLink(t, sent[0])).Status)
}

func TestAMailServersRefusalShowsNoLink(t *testing.T) {
	t.Parallel()
	f := startWithMail(t, dbtest.SQLite(t))
	f.smtp.quoting.Store(true)
	forgot(t, f, f.WithPassword("manager"))
	f.settle()
	assert.Contains(t, pagetest.SignedIn(t, f.Stack, "admin").Get("/admin/health").Text(), "code=[hidden]")
	assert.NotRegexp(t, `code=\w`, f.logged())
	f.Advance(account.ResetLifetime)
	assertRetrySays(f.fixture, "The request has lapsed")
}

func TestAResetDoesNotHideWhoSawTheFirstLink(t *testing.T) {
	t.Parallel()
	smtp := newMailServer(t, listen(t), nil)
	f, ada := mailFixture{start(t, dbtest.SQLite(t)), smtp}, apptest.Email("ada")
	assert.Contains(t, forgot(t, f, ada).Text(), "This server sends no email")
	assert.Contains(t, pagetest.Anonymous(t, f.Stack).Get("/login/forgot").Text(), "countersign user password")
	shown := pagetest.SignedIn(t, f.Stack, "admin").Post("/admin/users", "email", ada).ToCopy()[0]
	require.Equal(t, http.StatusSeeOther, reset(t, f, shown).Status)

	f.Reload(emailConfig("smtp", smtpPassword, smtp.Addr))
	forgot(t, f, ada)
	require.Equal(t, http.StatusSeeOther, reset(t, f, onlyLink(t, f.delivered()["ada"])).Status)
	user, err := f.Accounts.User(t.Context(), account.CommandLine(), ada)
	require.NoError(t, err)
	assert.Equal(t, apptest.Email("admin"), user.LinkSeenBy)
}

func TestBaseURLIsAskedForOnlyWhenMissing(t *testing.T) {
	t.Parallel()
	f := startWithMail(t, dbtest.SQLite(t))
	require.Contains(t, f.logged(), "set base_url")
	f.log.lines.take()
	f.Restart("base_url: " + f.URL)
	assert.NotContains(t, f.logged(), "set base_url")
}
