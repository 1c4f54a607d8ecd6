package admin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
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

func TestBrowserRetrySaysWhetherAnythingIsSent(t *testing.T) {
	t.Parallel()
	var posts atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	t.Cleanup(hook.Close)
	hooks := func(path string) string {
		return fmt.Sprintf(`notify: {webhooks: [{url: "%s", secret: whsec_c2VjcmV0}]}`, hook.URL+path)
	}
	s := apptest.New(t, dbtest.SQLite(t), hooks("/old"))
	s.Ask(apptest.Refund("5000"))
	// A delivery that was given up stays put, however slow the browser is.
	raw := s.Database.Raw(t)
	apptest.Eventually(t, "the delivery is given up", func() bool {
		result, err := raw.Exec(`UPDATE river_job SET state = 'discarded', errors = jsonb('[{"attempt": 1, "error": "502"}]') WHERE kind = 'webhook' AND state = 'completed'`)
		require.NoError(t, err)
		n, err := result.RowsAffected()
		return err == nil && n == 1
	})
	s.Reload(hooks("/new"))
	tab := pagetest.WindowOf(t, s, "admin", "/admin/health")
	tab.Latency(200 * time.Millisecond)
	retry := func() { tab.DoubleClick(`form[action$="/retry"] button`) }
	tab.Leave(retry)
	pagetest.Inspect(tab, "health-obstacle", "Nothing was sent. Its webhook’s URL is no longer configured")
	assert.EqualValues(t, 1, posts.Load())

	s.Reload(hooks("/old"))
	tab.Leave(retry)
	tab.WaitText("The job is running again.")
	apptest.Eventually(t, "it is sent", func() bool { return posts.Load() == 2 })
}
