package notify_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

// assertRetrySays presses Retry on the one failed job, which must not be said to run.
func assertRetrySays(f fixture, why string) {
	f.T.Helper()
	require.Len(f.T, f.failed(), 1)
	admin := pagetest.SignedIn(f.T, f.Stack, "admin")
	assert.Contains(f.T, admin.Get("/admin/health").Text(), "Will not be sent "+why)
	page := admin.Follow(admin.Post(fmt.Sprintf("/admin/jobs/%d/retry", f.failed()[0].ID))).Text()
	assert.Contains(f.T, page, "Nothing was sent. "+why)
	assert.NotContains(f.T, page, "running again")
	assert.Len(f.T, f.failed(), 1)
}

func TestRetrySaysWhyItWouldSendNothing(t *testing.T) {
	t.Run("webhook", func(t *testing.T) {
		t.Parallel()
		bad, good := newEndpoint(t, http.StatusBadGateway), newEndpoint(t, http.StatusOK)
		f := start(t, dbtest.SQLite(t), hooksConfig(bad.URL))
		f.refund("customer", "5000")
		f.settle()
		f.Reload(hooksConfig(good.URL))
		assertRetrySays(f, "Its webhook’s URL is no longer configured")
		assert.Empty(t, good.all())
	})
	t.Run("Slack", func(t *testing.T) {
		t.Parallel()
		f := start(t, dbtest.SQLite(t), slackConfig(newEndpoint(t, http.StatusBadGateway).URL))
		call := f.refund("customer", "5000")
		f.settle()
		f.Decide("manager", call.ID, apptest.Approve())
		assertRetrySays(f, "Its call no longer waits.")
	})
	t.Run("email", func(t *testing.T) {
		t.Parallel()
		f := startWithMail(t, dbtest.SQLite(t))
		f.smtp.refusing.Store("manager@")
		call := f.refund("customer", "5000")
		f.settle()
		f.Decide("director", call.ID, apptest.Approve())
		assertRetrySays(f.fixture, "Its calls no longer concern its recipient")
	})
	t.Run("invitation", func(t *testing.T) {
		t.Parallel()
		f := startWithMail(t, dbtest.SQLite(t))
		f.smtp.refusing.Store("ada@")
		require.NoError(t, f.Accounts.AddUser(t.Context(), f.Actor("admin"), account.NewUser{Email: apptest.Email("ada")}))
		_, err := f.Accounts.Invite(t.Context(), f.Actor("admin"), apptest.Email("ada"))
		require.NoError(t, err)
		f.settle()
		f.Advance(account.LinkLifetime + time.Minute)
		assertRetrySays(f.fixture, "The invitation has lapsed")
	})
}
