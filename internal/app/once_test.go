package app_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

const newPassword = "another long password"

func tokensOf(s *apptest.Stack, name string) int {
	tokens, err := s.Accounts.Tokens(s.T.Context(), s.Actor(name), apptest.Email(name))
	require.NoError(s.T, err)
	return len(tokens)
}

func tokenForm(once string) []string {
	return []string{"once", once, "name", "laptop", "scopes", "use", "lifetime", "90d"}
}

func TestARepeatedFormGetsItsFirstAnswer(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	manager := pagetest.SignedIn(t, s, "manager")
	form := tokenForm(manager.Get("/account").Hidden("once"))
	replies := make([]pagetest.Reply, 20)
	var clicks sync.WaitGroup
	for i := range replies {
		clicks.Go(func() { replies[i] = manager.Post("/account/tokens", form...) })
	}
	clicks.Wait()
	require.NotEmpty(t, replies[0].ToCopy())
	for _, reply := range replies {
		assert.Equal(t, replies[0].Body, reply.Body)
	}
	assert.Equal(t, 1, tokensOf(s, "manager"))

	manager.Post("/account/tokens", tokenForm(manager.Get("/account").Hidden("once"))...)
	assert.Equal(t, 2, tokensOf(s, "manager"), "a new page's form is no repeat")

	secret := replies[0].ToCopy()[0]
	assert.NotContains(t, pagetest.SignedIn(t, s, "director").Post("/account/tokens", form...).Body, secret)
	s.Advance(account.SessionLifetime)
	assert.NotContains(t, manager.Post("/account/tokens", form...).Body, secret, "its session has ended")
	manager.Post("/logout")
	assert.Equal(t, "/login", manager.Post("/account/tokens", form...).Location)
}

func TestARefusedFormIsJudgedAgain(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	customer := pagetest.SignedIn(t, s, "customer")
	form := []string{"once", "same", "email", apptest.Email("manager")}
	admin := pagetest.SignedIn(t, s, "admin")
	assert.Equal(t, http.StatusForbidden, customer.Post("/admin/user/disable", form...).Status)
	form[3] = "later@example.com"
	assert.Equal(t, http.StatusNotFound, admin.Post("/admin/user/disable", form...).Status)
	require.NoError(t, s.Accounts.AddUser(t.Context(), s.Actor("admin"), account.NewUser{Email: form[3]}))
	assert.Contains(t, admin.Follow(admin.Post("/admin/user/disable", form...)).Text(), "The user is disabled")
}

// A browser that is clicked twice drops the first answer, and its cookie with it.
func TestAFormThatChangesTheSessionCanBeRepeatedWithEitherCookie(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	s.WithPassword("manager")
	link := pagetest.SignedIn(t, s, "admin").Post("/admin/users", "email", "new@example.com", "roles", "manager").ToCopy()[0]
	_, code, _ := strings.Cut(link, "code=")
	for path, c := range map[string]*pagetest.Client{"/account/password": pagetest.SignedIn(t, s, "manager"), "/welcome": pagetest.Anonymous(t, s)} {
		form := []string{"once", path, "code", code, "current", apptest.Password, "password", newPassword, "again", newPassword}
		site := c.Request(http.MethodGet, "/", nil).URL
		hurried := pagetest.Anonymous(t, s)
		hurried.HTTP.Jar.SetCookies(site, c.HTTP.Jar.Cookies(site))
		first := c.Post(path, form...)
		require.Equal(t, http.StatusSeeOther, first.Status, first.Text())
		for _, again := range []*pagetest.Client{c, hurried} {
			assert.Equal(t, first.Location, again.Post(path, form...).Location, path)
			assert.Equal(t, http.StatusOK, again.Get("/account").Status, path)
		}
	}
}

func TestEveryFormIsSentOnce(t *testing.T) {
	t.Parallel()
	// These do the same however often they are sent, and their own tests say so.
	repeatable := regexp.MustCompile(`"/login|"/logout"|class="again`)
	forms := regexp.MustCompile(`(?s)<form[^>]*method="post".*?</form>`)
	files, err := filepath.Glob("../../web/templates/*.templ")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		if name := filepath.Base(file); strings.HasPrefix(name, "chat") || name == "decide.templ" || name == "call_comments.templ" {
			continue // the database knows a message, a comment or a decision when it comes again
		}
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, form := range forms.FindAllString(string(text), -1) {
			assert.True(t, strings.Contains(form, "@once()") || repeatable.MatchString(form), "%s: %s", file, form)
		}
	}
}
