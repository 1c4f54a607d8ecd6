package notify_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/llm/llmtest"
	"countersign/internal/notify"
)

const everyCallEvent = "call.pending, call.decided, call.finished, call.blocked, call.escalated, call.commented"

func hookFor(url, events string) string {
	return fmt.Sprintf("{url: %q, secret: %q, events: [%s]}", url, hookSecret, events)
}

func eventsConfig(url, events string) string {
	return "notify: {webhooks: [" + hookFor(url, events) + "]}"
}

// types returns the types of what has come since the last take, each of which has an id of its own.
func (e *endpoint) types(t *testing.T) (types []string) {
	t.Helper()
	ids := map[string]bool{}
	for _, p := range e.take() {
		types, ids[p.Header.Get("webhook-id")] = append(types, p.verified(t, hookSecret).Type), true
	}
	assert.Len(t, ids, len(types))
	return types
}

// jobsEver counts the jobs that meet a condition, finished or not. The queue keeps those for a minute.
func (f fixture) jobsEver(condition string) int {
	return len(column[int64](f, `SELECT id FROM river_job WHERE `+condition))
}

func TestEachReceiverGetsTheEventsThatItLists(t *testing.T) {
	t.Parallel()
	plain, all, some := newEndpoint(t, http.StatusOK), newEndpoint(t, http.StatusOK), newEndpoint(t, http.StatusOK)
	db := dbtest.SQLite(t)
	f := fixture{raw: db.Raw(t), Stack: apptest.NewTeams(t, db, fmt.Sprintf("notify: {webhooks: [{url: %q, secret: %q}, %s, %s]}",
		plain.URL, hookSecret, hookFor(all.URL, everyCallEvent), hookFor(some.URL, `" Call.Escalated ", call.escalated`)))}

	c := f.refundOn("ASIA-1", "5000") // has no manager, so it escalates at once
	f.Comment("director", c.ID, "Why?")
	f.Comment("customer", c.ID, "It broke.")
	f.Decide("director", c.ID, apptest.Approve())
	f.Finished(c.ID)
	f.settle()
	for _, p := range all.all() {
		assert.NotContains(t, string(p.Body), "region", "facts are for staff")
	}
	assert.ElementsMatch(t, []string{"call.pending", "call.decided", "call.finished"}, plain.types(t))
	assert.ElementsMatch(t, []string{"call.pending", "call.escalated", "call.commented", "call.commented", "call.decided", "call.finished"}, all.types(t))
	assert.Equal(t, []string{"director"}, some.all()[0].verified(t, hookSecret).Data.EscalatedTo)
	assert.Equal(t, []string{"call.escalated"}, some.types(t))
}

func TestBlockedIsSentOfBlockedCallsOnly(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t, http.StatusOK)
	f := startWithMail(t, dbtest.SQLite(t), eventsConfig(hook.URL, everyCallEvent), `rules: [{name: never, tools: [issue_refund], then: block}]`)
	require.Equal(t, approval.Invalid, f.refund("customer", "-1").Decision)
	byRule := f.refund("customer", "5000")
	inChat := f.Ask(apptest.Refund("1")).Calls[0]
	assert.Empty(t, f.delivered(), "people are not told")
	var blocked []string
	for _, p := range hook.all() {
		e := p.verified(t, hookSecret)
		assert.Equal(t, "call.blocked", e.Type)
		assert.Equal(t, approval.Blocked, e.Data.Decision)
		blocked = append(blocked, e.Data.ID)
	}
	assert.ElementsMatch(t, []string{byRule.ID, inChat.ID}, blocked)
}

func TestNewsThatNobodyWantsMakesNoJob(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t), eventsConfig(newEndpoint(t, http.StatusOK).URL, "call.escalated"),
		`rules: [{name: never, tools: [close_account], then: block}]`)
	paused := f.Ask(apptest.Refund("5000"))
	f.Decide("manager", paused.Calls[0].ID, apptest.Approve())
	require.Equal(t, approval.RunCompleted, f.Continuation(paused.ID).Status)
	require.Equal(t, approval.Blocked, f.Propose("customer", "close_account", "{}").Decision)
	assert.Zero(t, f.jobsEver(`kind LIKE 'announce%' OR kind LIKE '%webhook'`))
	assert.Empty(t, column[string](f, `SELECT id FROM run_finishes`))
}

func TestAURLListedTwiceGetsTheEventsOfBothOnce(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t, http.StatusOK)
	f := start(t, dbtest.SQLite(t), fmt.Sprintf("notify: {webhooks: [%s, {url: %q, secret: %q}]}",
		hookFor(hook.URL, "call.pending, call.commented"), hook.URL, otherSecret))
	assert.ErrorContains(t, f.Policy.Snapshot().Config.NotifyWarnings(), "notify.webhooks.1: has the URL of an earlier entry but other events")
	c := f.refund("customer", "5000")
	f.Comment("manager", c.ID, "Why?")
	f.Decide("manager", c.ID, apptest.Reject("No."))
	f.settle()
	for _, p := range hook.all() {
		p.verified(t, otherSecret)
	}
	assert.ElementsMatch(t, []string{"call.pending", "call.commented", "call.decided"}, hook.types(t))
}

func TestTheFingerprintCoversTheChoiceOfEvents(t *testing.T) {
	t.Parallel()
	url := newEndpoint(t, http.StatusOK).URL
	f := start(t, dbtest.SQLite(t), hooksConfig(url))
	with := func(events string) string {
		f.Reload(eventsConfig(url, events))
		return f.Policy.Snapshot().Fingerprint
	}
	plain := f.Policy.Snapshot().Fingerprint
	assert.Equal(t, plain, with("call.finished, CALL.PENDING, call.decided, call.pending"))
	assert.NotEqual(t, plain, with("call.pending"))
	assert.NotEqual(t, with("call.pending"), with("call.blocked"))
}

func TestADeliveryOfATypeThatIsNoLongerListedIsDropped(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t, http.StatusBadGateway)
	f := start(t, dbtest.SQLite(t), hooksConfig(hook.URL))
	f.refund("customer", "5000")
	f.settle()
	f.Reload(eventsConfig(hook.URL, "call.blocked"))
	assertRetrySays(f, "Its webhook no longer lists call.pending among its events.")
	hook.take()
	f.runNow(`kind = 'webhook'`)
	f.settle()
	assert.Empty(t, hook.all())
	assert.Empty(t, f.failed())
}

func TestANewReceiverHearsOfTheNewTypesFromAReplicaBehind(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t, http.StatusOK)
	old := start(t, dbtest.Postgres(t), `rules: [{name: never, tools: [close_account], then: block}]`)
	release := make(chan struct{})
	old.Model.Script(llmtest.Step{Text: "One moment.", Calls: []llmtest.Call{{Name: "close_account"}}, Wait: release})
	old.Send("customer", "", "Hello.")
	apptest.Eventually(t, "the old replica asks the model", func() bool { return len(old.Model.Requests()) > 0 })
	old.Replica(eventsConfig(hook.URL, "call.blocked, run.finished"))
	apptest.Eventually(t, "the old replica knows that it is behind", old.Engine.Replica.Behind)
	close(release)
	apptest.Eventually(t, "both are posted", func() bool { return len(hook.all()) == 2 })
	assert.ElementsMatch(t, []string{"call.blocked", "run.finished"}, hook.types(t))
}

// checkpoints waits for so many, and returns their texts.
func (e *endpoint) checkpoints(t *testing.T, n int) (texts []string) {
	t.Helper()
	apptest.Eventually(t, "the checkpoint is posted", func() bool { return len(e.all()) >= n })
	for _, p := range e.all() {
		var data struct{ Checkpoint string }
		p.decode(t, "log.checkpoint", &data)
		texts = append(texts, data.Checkpoint)
	}
	return texts
}

// decode checks an event's signature and type, and reads its data.
func (p posted) decode(t *testing.T, kind string, data any) {
	t.Helper()
	p.requireSigned(t, hookSecret)
	var e struct {
		Type string
		Data json.RawMessage
	}
	require.NoError(t, json.Unmarshal(p.Body, &e))
	require.Equal(t, kind, e.Type)
	require.NoError(t, json.Unmarshal(e.Data, data))
}

func TestEachReceiverGetsTheCheckpointOnceADay(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		first, second := newEndpoint(t, http.StatusOK), newEndpoint(t, http.StatusOK)
		f := start(t, db, eventsConfig(first.URL, "log.checkpoint"))
		first.checkpoints(t, 1)

		f.Advance(23 * time.Hour)
		f.Restart("notify: {webhooks: [" + hookFor(first.URL, "log.checkpoint") + ", " + hookFor(second.URL, "log.checkpoint") + "]}")
		if db.URL != "" {
			f.Replica()
		}
		second.checkpoints(t, 1)
		f.allLookForCheckpoints()
		assert.Equal(t, 2, f.jobsEver(`kind = 'checkpoint_webhook'`))

		f.refund("customer", "5000")
		f.Advance(time.Hour)
		f.allLookForCheckpoints()
		assert.Equal(t, 3, f.jobsEver(`kind = 'checkpoint_webhook'`))
		texts := first.checkpoints(t, 2)
		assert.NotEqual(t, first.all()[0].Header.Get("webhook-id"), first.all()[1].Header.Get("webhook-id"))
		var sizes []int64
		for _, text := range texts {
			report, err := f.Audit.Verify(t.Context(), proof.Trust{Key: f.Audit.PublicKey(), Since: text}, audit.VerifyOptions{})
			require.NoError(t, err)
			sizes = append(sizes, report.Since.Size)
		}
		assert.Less(t, sizes[0], sizes[1])

		_, err := f.Restored(t.Context())
		require.NoError(t, err)
		f.allLookForCheckpoints()
		first.checkpoints(t, 3)
	})
}

// allLookForCheckpoints does what many replicas would at the same moment.
func (f fixture) allLookForCheckpoints() {
	d := notify.Deps{Policy: f.Policy, DB: f.DB, Replica: f.Engine.Replica}
	var replicas sync.WaitGroup
	for range 8 {
		replicas.Go(func() { assert.NoError(f.T, d.QueueCheckpoints(f.T.Context())) })
	}
	replicas.Wait()
}

func TestNoCheckpointIsSentOfALogThatWasTamperedWith(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t, http.StatusOK)
	f := start(t, dbtest.SQLite(t))
	require.NoError(t, f.Audit.Seal(t.Context()))
	_, err := f.raw.Exec(`UPDATE settings SET value = 'forged' WHERE name = 'audit_checkpoint'`)
	require.NoError(t, err)
	f.Reload(eventsConfig(hook.URL, "log.checkpoint"))
	f.allLookForCheckpoints()
	f.settle()
	require.Len(t, f.failed(), 1)
	assert.Contains(t, f.failed()[0].Error, "does not match its last signed checkpoint")
	assert.Empty(t, hook.all())

	f.Reload(hooksConfig(hook.URL))
	assertRetrySays(f, "Its webhook no longer lists log.checkpoint among its events.")
}
