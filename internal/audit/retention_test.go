package audit_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/bulk"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/jobs"
	"countersign/internal/llm/llmtest"
	"countersign/internal/policy"
	"countersign/internal/store"
)

const aDay = 24 * time.Hour

type keptFor = map[audit.Need]store.Holdings

func eraseBefore(t *testing.T, log *audit.Log, before time.Time) audit.Aged {
	t.Helper()
	aged, err := log.EraseBefore(t.Context(), before, nil)
	require.NoError(t, err)
	return aged
}

func isErased(s *apptest.Stack, id string) bool { return s.Call(id).Requester == approval.Erased }

func lookUp(s *apptest.Stack, order string) string {
	return s.Finished(s.Propose("customer", "lookup_order", `{"order":"`+order+`"}`).ID).ID
}

func count(t testing.TB, database dbtest.Database, from string) (n int) {
	t.Helper()
	raw := database.Raw(t)
	defer func() { require.NoError(t, raw.Close()) }()
	require.NoError(t, raw.QueryRow(`SELECT count(*) FROM `+from).Scan(&n))
	return n
}

func TestEraseBeforeTakesWhatNothingHasTouchedOrNeeds(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database, `approvals: {ttl: never}`, `providers: {main: {prices: {scripted: {input: 1, output: 1}}}}`)
		ctx := t.Context()
		chat := func(name, text string) approval.Run {
			s.Model.Script(llmtest.Step{Calls: []llmtest.Call{{Name: "lookup_order", Arguments: `{"order":"` + text + `"}`}}}, llmtest.Step{Text: "Found."})
			return s.Say(name, "", text)
		}
		correct := func(id string, to approval.Outcome) {
			_, err := s.Engine.Correct(ctx, s.Actor("director"), id, apptest.Found(to, "I looked."))
			require.NoError(t, err)
		}
		oldChat, goesOn, correctedChat := chat("customer2", "zq-old"), chat("customer", "goes on"), chat("customer", "corrected")
		old, tried, corrected, twin := lookUp(s, "zq-old"), lookUp(s, "zq-old"), lookUp(s, "corrected"), lookUp(s, "twin")
		correct(twin, approval.Failed)
		correct(corrected, approval.Failed)
		correct(correctedChat.Calls[0].ID, approval.Failed)
		s.Shop.Handle("issue_refund", apptest.Drop)
		unknown := s.Finished(s.Propose("customer", "issue_refund", apptest.RefundOf("1")).ID).ID
		settled := s.Finished(s.Propose("customer", "issue_refund", apptest.RefundOf("2")).ID).ID
		waits := s.Propose("customer", "issue_refund", apptest.RefundOf("5000")).ID
		unclaimed := s.Decide("director", s.Propose("customer", "send_wire", `{"amount":1}`).ID, apptest.Approve()).ID
		paused := s.Ask(apptest.Refund("6000"))

		s.Advance(10 * aDay)
		before := s.DB.Now().Add(-time.Hour)
		s.Model.Script(llmtest.Step{Text: "Welcome."})
		s.Say("customer", goesOn.ConversationID, "Thanks.")
		correct(corrected, approval.Succeeded)
		correct(correctedChat.Calls[0].ID, approval.Succeeded)
		_, err := s.Engine.Settle(ctx, s.Actor("director"), settled, apptest.Found(approval.Succeeded, "I looked."))
		require.NoError(t, err)
		tryToDecide(t, s, "customer", tried)
		young := lookUp(s, "young")

		aged := eraseBefore(t, s.Audit, before)
		assert.Equal(t, audit.Aged{Before: before, Conversations: 1, Calls: 3, Kept: keptFor{
			audit.NotEnded: {Conversations: 1, Calls: 4}, audit.TwinInDoubt: {Calls: 1},
		}}, aged)
		for _, id := range []string{old, tried, oldChat.Calls[0].ID} {
			assert.True(t, isErased(s, id))
		}
		for i, id := range []string{corrected, twin, unknown, settled, waits, unclaimed, young, paused.Calls[0].ID, goesOn.Calls[0].ID, correctedChat.Calls[0].ID} {
			assert.False(t, isErased(s, id), i)
		}
		assert.Empty(t, tablesWith(t, database, "zq-old"))
		assert.Empty(t, attempts(s))
		assert.Equal(t, 0, count(t, database, `requester_costs WHERE requester = 'customer2@example.com'`))
		assert.Equal(t, 1, count(t, database, `requester_costs`), "today's budget")
		assert.EqualValues(t, 10, verifies(t, s.Audit))

		logged := count(t, database, `audit_events`)
		assert.Equal(t, audit.Aged{Before: before, Kept: aged.Kept}, eraseBefore(t, s.Audit, before))
		assert.Equal(t, logged, count(t, database, `audit_events`), "finding nothing logs nothing")
	})
}

func TestEraseBeforeKeepsWhatIsAcceptedOrPolled(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), `
tools: {issue_refund: {http: {outcome: {accepted: response.status == 202, poll: {url: "${SHOP_URL}/poll", every: 24h, for: 30d}}}}}`)
	s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "{}", http.StatusAccepted) })
	var ids []string
	for _, amount := range []string{"1", "2"} {
		id := s.Propose("customer", "issue_refund", apptest.RefundOf(amount)).ID
		apptest.Eventually(t, "it is accepted", func() bool { return s.Call(id).Outcome == approval.Accepted })
		ids = append(ids, id)
	}
	_, err := s.Engine.Settle(t.Context(), s.Actor("director"), ids[0], apptest.Found(approval.Succeeded, "I looked."))
	require.NoError(t, err)
	aged := eraseBefore(t, s.Audit, s.DB.Now())
	assert.Equal(t, []any{0, keptFor{audit.NotEnded: {Calls: 2}}}, []any{aged.Calls, aged.Kept})
}

func TestEraseBeforeKeepsTheWindowOfATotal(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database, `
approvals: {ttl: never}
rules:
  - {name: sum, tools: [issue_refund], total: {per: args.order, within: 30d}, when: total > 2000, then: review}
  - {name: routine, tools: [lookup_order, issue_refund], then: allow}`)
		refund := func(order string) approval.Call {
			return s.Propose("customer", "issue_refund", apptest.RefundOn(order, "1500"))
		}
		counted, alone, uncounted := s.Finished(refund("A").ID).ID, s.Finished(refund("B").ID).ID, lookUp(s, "A")
		_, command := openLog(t, database) // which has no configuration
		assert.Equal(t, keptFor{audit.InTotal: {Calls: 2}}, eraseBefore(t, command, time.Now()).Kept)
		assert.True(t, isErased(s, uncounted))

		s.Advance(29 * aDay)
		assert.Zero(t, eraseBefore(t, s.Audit, s.DB.Now()).Calls)
		waits := refund("A")
		require.Equal(t, approval.Pending, waits.Decision)

		s.Advance(2 * aDay)
		eraseBefore(t, s.Audit, s.DB.Now())
		assert.Equal(t, []bool{false, true}, []bool{isErased(s, counted), isErased(s, alone)}, "a call that waits is judged by its own window")
		s.Decide("manager", waits.ID, apptest.Reject("No."))
		assert.Equal(t, 2, eraseBefore(t, s.Audit, s.DB.Now()).Calls)
		assert.Zero(t, count(t, database, "tallies"))
	})
}

func TestEraseBeforeWaitsForAStandingApprovalToEnd(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database, `rules: [{name: all, tools: [issue_refund], then: review, standing: {per: args.order, max: 7d}}]`)
		refund := func() string { return s.Propose("customer", "issue_refund", apptest.RefundOn("zq-order", "10")).ID }
		s.Finished(s.Decide("manager", refund(), apptest.ApproveStanding("10", 5)).ID)
		s.Finished(refund())
		before := s.DB.Now()
		assert.Equal(t, audit.Aged{Before: before, Kept: keptFor{audit.StandingOpen: {Calls: 2}}}, eraseBefore(t, s.Audit, before))
		s.Advance(2 * aDay)
		assert.Equal(t, audit.Aged{Before: before, Calls: 2, Standing: 1, Kept: keptFor{}}, eraseBefore(t, s.Audit, before))
		assert.Empty(t, tablesWith(t, database, "zq-order"))
		verifies(t, s.Audit)
	})
}

func TestEraseBeforeRefusesTheFuture(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	id := lookUp(s, "A")
	_, err := s.Audit.EraseBefore(t.Context(), s.DB.Now().Add(25*time.Hour), nil)
	assert.Equal(t, approval.BadRequest, approval.CodeOf(err))
	assert.False(t, isErased(s, id))
	aged := eraseBefore(t, s.Audit, s.DB.Now().Add(13*time.Hour))
	assert.True(t, isErased(s, id), "today in New Zealand")
	assert.False(t, aged.Before.After(s.DB.Now()))
}

func TestEraseBeforeGoesOnWhereItWasStopped(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		db, log := openLog(t, database)
		require.NoError(t, bulk.Fill(t.Context(), db, log, 600))
		finished, before := count(t, database, `calls WHERE outcome NOT IN ('waiting', 'unknown')`), db.Now().Add(time.Hour)
		ctx, stop := context.WithCancel(t.Context())
		first, err := log.EraseBefore(ctx, before, func(int64) { stop() })
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, 250, first.Calls)
		half := verifies(t, log)

		assert.Equal(t, finished-first.Calls, eraseBefore(t, log, before).Calls)
		assert.Equal(t, finished, count(t, database, `calls WHERE requester = '(erased)'`))
		assert.Equal(t, 3, count(t, database, `audit_events WHERE type = 'log.erased'`))
		assert.Greater(t, verifies(t, log), half)
	})
}

func TestRetentionRunsDailyAndFollowsAReload(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database)
		erased := func(id string) { apptest.Eventually(t, "the call is erased", func() bool { return isErased(s, id) }) }
		idle := func() {
			apptest.Eventually(t, "the run has ended", func() bool {
				return count(t, database, `river_job WHERE kind = 'retention' AND finalized_at IS NULL`) == 0
			})
		}
		oldest := lookUp(s, "A")
		s.Advance(300 * aDay)
		older := lookUp(s, "B")
		s.Advance(200 * aDay)
		old := lookUp(s, "C")
		require.NoError(t, (&audit.Retention{Log: s.Audit, Behind: s.Engine.Replica.Behind}).QueueIfDue(t.Context()))
		assert.Zero(t, count(t, database, `river_job WHERE kind = 'retention'`), "without the key")

		s.Restart(`retention: {content: 400d}`)
		erased(oldest)
		idle()
		assert.False(t, isErased(s, older))
		s.Reload(`retention: {content: 100d}`)
		erased(older)
		idle()
		assert.False(t, isErased(s, old))
		s.Advance(101 * aDay)
		erased(old)
		for _, e := range eventsOf(s, approval.EventErased) {
			assert.Contains(t, e.Detail, "Erased calls: 1. Nothing had touched them since 20")
			assert.Empty(t, e.Actor)
		}
	})
}

func TestReplicasQueueOneRunOfRetention(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database, `retention: {content: 400d}`)
		runs := func(where string) int { return count(t, database, `river_job WHERE kind = 'retention' AND `+where) }
		apptest.Eventually(t, "the first run has ended", func() bool { return runs(`finalized_at IS NOT NULL`) == 1 })
		s.Jobs.Pause(true)
		queue := func(r *audit.Retention) { require.NoError(t, r.QueueIfDue(t.Context())) }
		queue(&audit.Retention{Log: s.Audit, Behind: func() bool { return true }})
		assert.Equal(t, 1, runs(`TRUE`), "a replica that is behind queues none")
		replica := &audit.Retention{Log: s.Audit, Behind: s.Engine.Replica.Behind}
		queue(replica)
		queue(&audit.Retention{Log: s.Audit, Behind: s.Engine.Replica.Behind})
		assert.Equal(t, 2, runs(`TRUE`), "two that start together")

		s.Jobs.Pause(false)
		apptest.Eventually(t, "the second run has ended", func() bool { return runs(`finalized_at IS NULL`) == 0 })
		s.Advance(23 * time.Hour)
		queue(replica)
		assert.Zero(t, runs(`finalized_at IS NULL`), "within the day")
	})
}

func TestAReloadStopsARunOfRetention(t *testing.T) {
	t.Parallel()
	database := dbtest.SQLite(t)
	db, log := openLog(t, database)
	require.NoError(t, bulk.Fill(t.Context(), db, log, 400))
	current := policy.NewCurrent(&policy.Snapshot{Config: &config.Config{Retention: config.Retention{Content: time.Hour}}})
	log = audit.New(current, db, dbtest.Log(t))
	require.NoError(t, log.UseKey(t.Context(), database.Dir, ""))
	erased := func() int { return count(t, database, `calls WHERE requester = '(erased)'`) }
	retention := &audit.Retention{Log: log, Behind: func() bool {
		if erased() > 0 {
			current.Replace(policy.None().Snapshot())
		}
		return false
	}}
	assert.True(t, jobs.Snoozed(retention.Run(t.Context())))
	require.NoError(t, retention.Run(t.Context()))
	assert.Equal(t, 250, erased())
}

func TestSweepDeletesOnlyWhatHasNoUse(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.NewTeams(t, database)
		ctx := t.Context()
		add := func(name string) {
			s.Lend("eu", name, time.Hour)
			s.Guest(apptest.Client{URL: s.URL, Token: s.Token("app")}, apptest.NewChatSession{Agent: "support", OnBehalfOf: name})
			require.NoError(t, s.DB.Tx(ctx, func(tx *store.Tx) error {
				require.NoError(t, tx.InsertSession(ctx, name, apptest.Email(name), tx.Now.Add(time.Hour)))
				require.NoError(t, tx.InsertLink(ctx, name, store.Link{}, tx.Now.Add(time.Hour)))
				return tx.AddCost(ctx, "support", name, 1)
			}))
		}
		left := func() (rows []int) {
			require.NoError(t, s.DB.Sweep(ctx))
			for _, table := range []string{"sessions", "links", "chat_sessions", "requester_costs", "loans"} {
				rows = append(rows, count(t, database, table))
			}
			return rows
		}
		s.Advance(s.DB.Now().Truncate(aDay).Add(aDay).Sub(s.DB.Now())) // so that the day does not end meanwhile
		add("deputy")
		assert.Equal(t, []int{1, 1, 1, 1, 1}, left())
		s.Advance(2 * aDay)
		assert.Equal(t, []int{0, 0, 0, 0, 1}, left())
		s.Advance(29 * aDay)
		add("eu2")
		assert.Equal(t, []int{1, 1, 1, 1, 1}, left())
	})
}
