package notify_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/store"
)

func (f fixture) refunds(count int) (ids []string) {
	for range count {
		ids = append(ids, f.refund("customer", "5000").ID)
	}
	return ids
}

// start starts a server that posts here.
func (s *incomingWebhook) start(t *testing.T, db dbtest.Database, overlays ...string) fixture {
	f := start(t, db, append(overlays, slackConfig(s.URL))...)
	s.keepTimeWith(f)
	return f
}

func TestALoneCallIsPostedWhole(t *testing.T) {
	t.Parallel()
	slack := newIncomingWebhook(t)
	f := slack.start(t, dbtest.SQLite(t), withFacts, `tools: {issue_refund: {title: "Refund <!here>"}}`)
	serveFacts(f)
	c := f.refundFor("<!channel> <https://evil.example|*Open*> & more")
	f.Decide("manager", c.ID, apptest.Approve())
	f.refund("customer", "150")
	f.settle()
	require.Len(t, slack.all(), 1)
	post, link := slack.all()[0], f.URL+"/calls/"+c.ID
	assert.Equal(t, "Review needed: Refund &lt;!here&gt;, 5,000.00 EUR "+link, post.Text)
	assert.Equal(t, blockText{"plain_text", "For: &lt;!channel&gt; &lt;https://evil.example|*Open*&gt; &amp; more"}, post.Blocks[0].Fields[0])
	assert.Equal(t, blockText{"mrkdwn", "*<" + link + "|Open the call>*"}, post.Blocks[1].Text)
	assert.NotContains(t, post.Raw, "staff only")
}

func TestABurstIsMergedAndPacedAcrossReplicas(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		slack := newIncomingWebhook(t)
		f := slack.start(t, db)
		other := f
		if db.URL != "" {
			other.Stack = f.Replica()
		}
		var ids []string
		for range 50 {
			ids = append(ids, f.refund("customer", "5000").ID, other.refund("customer2", "6000").ID)
		}
		apptest.Eventually(t, "all are posted", func() bool { return len(slack.calls()) >= len(ids) })
		f.settle()
		assert.ElementsMatch(t, ids, slack.calls())
		assert.Zero(t, slack.limited.Load())
		assert.Less(t, len(slack.all()), 25)
		assert.Empty(t, column[string](f, `SELECT event FROM channel_news`))
	})
}

func TestLongAndHostileTextStaysTextWithinSlacksLimits(t *testing.T) {
	t.Parallel()
	slack := newIncomingWebhook(t)
	f := slack.start(t, dbtest.SQLite(t), `tools: {issue_refund: {title: "`+strings.Repeat("&", 110)+`"}}`)
	var ids []string
	for range 15 {
		ids = append(ids, f.refundFor("<!channel>"+strings.Repeat("&", 200)).ID)
	}
	f.settle()
	assert.ElementsMatch(t, ids, slack.calls())
	for _, post := range slack.all() {
		for _, block := range post.Blocks {
			assert.NotContains(t, block.Text.Text, "<!")
			assert.True(t, block.Text.Type == "plain_text" || callLink.MatchString(block.Text.Text))
		}
	}
}

func TestEachTeamHasItsChannel(t *testing.T) {
	t.Parallel()
	shared, rest := newIncomingWebhook(t), newIncomingWebhook(t)
	f := startTeams(t, dbtest.SQLite(t), noEscalation, fmt.Sprintf(`notify: {slack: {webhook_urls: {" EU ": %q, us: %[1]q}}}`, shared.URL))
	shared.keepTimeWith(f.fixture)
	rest.keepTimeWith(f.fixture)
	eu, us := f.refundOn("EU-1", "5000"), f.refundOn("US-1", "5000")
	f.refundOn("ASIA-1", "5000")
	f.settle()
	assert.ElementsMatch(t, []string{eu.ID, us.ID}, shared.calls())
	assert.Zero(t, shared.limited.Load())

	prints := map[string]bool{f.Policy.Snapshot().Fingerprint: true}
	f.Reload(slackConfig(rest.URL))
	prints[f.Policy.Snapshot().Fingerprint] = true
	asia, none, eu2 := f.refundOn("ASIA-2", "5000"), f.refundOn("3", "5000"), f.refundOn("EU-2", "5000")
	f.settle()
	assert.ElementsMatch(t, []string{asia.ID, none.ID}, rest.calls())
	assert.ElementsMatch(t, []string{eu.ID, us.ID, eu2.ID}, shared.calls())

	f.Reload(fmt.Sprintf(`notify: {slack: {webhook_urls: {us: %q}}}`, rest.URL))
	prints[f.Policy.Snapshot().Fingerprint] = true
	assert.Len(t, prints, 3, "replicas notice each change of who is told")
}

func TestAPageOnlyCallIsOnlyALink(t *testing.T) {
	t.Parallel()
	slack := newIncomingWebhook(t)
	f := slack.start(t, dbtest.SQLite(t),
		`rules: [{name: large, tools: [issue_refund], then: review, reason: Confidential., page_only: true}]`)
	ids := f.refunds(1)
	f.settle()
	ids = append(ids, f.refunds(3)...)
	f.settle()
	assert.ElementsMatch(t, ids, slack.calls())
	for _, post := range slack.all() {
		assert.Contains(t, post.Raw, "Issue refund")
		assert.NotRegexp(t, "5,000|EUR|customer|Confidential", post.Raw)
	}
}

func TestAnOutageEndsInOnePostOfWhatStillWaits(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		slack := newIncomingWebhook(t)
		slack.trouble.Store(&refusal{status: http.StatusInternalServerError, text: "rollup_error"})
		f := slack.start(t, db)
		var ids []string
		for range 3 {
			ids = append(ids, f.refunds(1)...)
			f.settle()
		}
		assert.EqualValues(t, 4, slack.requests.Load(), "a later call's first failure counts as the second, and is listed")
		assert.Regexp(t, `^sending to 127.0.0.1:\d+: it answered 500 Internal Server Error: rollup_error \(notify.slack.webhook_url\)$`, f.failed()[0].Error)
		assert.Contains(t, pagetest.SignedIn(t, f.Stack, "admin").Get("/admin/health").Text(), "A later post to the same channel has taken its place")
		f.runNow(`kind = 'slack_post'`)
		f.settle()
		assert.Len(t, f.failed(), 1)

		f.Decide("manager", ids[0], apptest.Approve())
		slack.trouble.Store(nil)
		f.runNow(`kind = 'slack_post'`)
		f.settle()
		assert.Equal(t, ids[1:], slack.calls())
		require.Len(t, slack.all(), 1)
		assert.Equal(t, "2 calls wait for a decision "+f.URL+"/inbox", slack.all()[0].Text)
		assert.Equal(t, "Review needed: Issue refund, 5,000.00 EUR\nFor: customer@example.com", slack.all()[0].Blocks[1].Text.Text)
		assert.Empty(t, f.failed())
	})
}

func TestAnArchivedChannelIsGivenUpAndLosesNothing(t *testing.T) {
	t.Parallel()
	slack, successor := newIncomingWebhook(t), newIncomingWebhook(t)
	archived := &refusal{status: http.StatusGone, text: "channel_is_archived"}
	slack.trouble.Store(archived)
	f := slack.start(t, dbtest.SQLite(t))
	ids := f.refunds(1)
	f.settle()
	assert.EqualValues(t, 1, slack.requests.Load())
	assert.Regexp(t, `Given up Attempts: 1 sending to \S+ it answered 410 Gone: channel_is_archived`,
		pagetest.SignedIn(t, f.Stack, "admin").Get("/admin/health").Text())

	slack.trouble.Store(nil)
	ids = append(ids, f.refunds(1)...)
	f.settle()
	assert.Equal(t, ids, slack.calls(), "the next post takes along what was given up")

	slack.trouble.Store(archived)
	ids = f.refunds(1)
	f.settle()
	f.Restart(slackConfig(successor.URL))
	admin := pagetest.SignedIn(t, f.Stack, "admin")
	assert.Contains(t, admin.Follow(admin.Post(fmt.Sprintf("/admin/jobs/%d/retry", f.failed()[0].ID))).Text(), "running again")
	f.settle()
	assert.Equal(t, ids, successor.calls(), "a retry goes to the URL that replaced it")
}

func TestAChannelThatAlwaysAsksForAPauseIsGivenUp(t *testing.T) {
	t.Parallel()
	slack := newIncomingWebhook(t)
	slack.trouble.Store(&refusal{http.StatusTooManyRequests, "rate_limited", "600"})
	f := slack.start(t, dbtest.SQLite(t))
	f.refunds(1)
	for f.settle(); !f.failed()[0].GivenUp; f.settle() {
		f.Advance(10 * time.Minute)
		f.runNow(`kind = 'slack_post'`)
	}
	assert.EqualValues(t, 10, slack.requests.Load())

	slack.trouble.Store(nil)
	f.refunds(1)
	apptest.Eventually(t, "a later call waits for the end of the pause", func() bool {
		return len(f.jobs(`kind = 'slack_post' AND state = 'scheduled'`)) == 1
	})
	assert.Empty(t, slack.all())
	f.Advance(10 * time.Minute)
	f.settle()
	assert.Len(t, slack.calls(), 2)
}

func TestAPostQueuedByTheFirstReleaseIsSent(t *testing.T) {
	t.Parallel()
	slack := newIncomingWebhook(t)
	f := start(t, dbtest.SQLite(t), hooksConfig(newEndpoint(t, http.StatusBadGateway).URL))
	ids := f.refunds(1)
	f.settle()
	_, err := f.raw.Exec(`UPDATE river_job SET kind = 'slack', queue = 'slack', args = jsonb_object('event', args ->> 'event') WHERE kind = 'webhook'`)
	require.NoError(t, err)
	f.Restart(slackConfig(slack.URL))
	f.runNow(`kind = 'slack'`)
	f.settle()
	assert.Equal(t, ids, slack.calls())
}

func TestARestoreForgetsUnpostedNews(t *testing.T) {
	t.Parallel()
	slack := newIncomingWebhook(t)
	slack.trouble.Store(&refusal{status: http.StatusNotFound, text: "no_service"})
	f := slack.start(t, dbtest.SQLite(t))
	ids := f.refunds(1)
	f.settle()
	require.NoError(t, f.DB.Tx(t.Context(), func(tx *store.Tx) error { return tx.SetRestoreState(t.Context(), store.RestoreNeeded) }))
	slack.trouble.Store(nil)
	f.Restart()
	f.settle()
	assert.Equal(t, ids, slack.calls(), "once, as it is announced again")
}

func TestACallWhoseTextIsRefusedSilencesNoOther(t *testing.T) {
	t.Parallel()
	var taken record[string]
	picky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		if strings.Contains(string(body), "unwelcome") {
			http.Error(w, "invalid_blocks", http.StatusBadRequest)
			return
		}
		taken.add(string(body))
	}))
	defer picky.Close()
	f := start(t, dbtest.SQLite(t), slackConfig(picky.URL+secretPath))
	first, second := f.refundFor("unwelcome"), f.refundFor("welcome")
	f.settle()
	assert.Contains(t, strings.Join(taken.all(), ""), first.ID)
	assert.Contains(t, strings.Join(taken.all(), ""), second.ID)
	assert.Empty(t, f.failed())
}

func TestAClosedChannelIsListedOnceAndEachCallPostedOnce(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := newIncomingWebhook(t)
		s.trouble.Store(&refusal{status: http.StatusGone, text: "channel_is_archived"})
		f := s.start(t, db, `rules: [{name: two, tools: [issue_refund], then: review, approvals: 2}]`)
		c := f.refund("customer", "5000")
		f.settle()
		f.Decide("manager", c.ID, apptest.Edit(apptest.RefundOf("4000")))
		f.settle()
		require.Len(t, f.failed(), 1)

		s.trouble.Store(nil)
		require.NoError(t, f.Accounts.RetryJob(t.Context(), f.Actor("admin"), f.failed()[0].ID))
		f.settle()
		require.Equal(t, []string{c.ID}, s.calls())
		assert.Contains(t, s.all()[0].Raw, "4,000")
	})
}
