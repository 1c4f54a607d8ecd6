package main

import (
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/config"
	"countersign/internal/server"
)

// reopened is today's server on a stored database, with its clock a minute after that was stored. So nothing lapses with the years.
type reopened struct {
	*apptest.Stack
	*outside

	t   *testing.T
	was stored
	raw *sql.DB
}

func TestStoredDatabasesOpenWholeAndCarryOn(t *testing.T) {
	t.Parallel()
	for _, release := range laterReleases(t) {
		t.Run(release, func(t *testing.T) {
			dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
				r := reopen(t, db, readStored[stored](t, storedPath(release, db)))
				for target, was := range r.was.Answers {
					assertStillSays(t, target, decodeExactly(t, was), decodeExactly(t, answerTo(t, r.as("auditor"), target)))
				}
				r.workStoredJobs()
				r.finishWhatWasOpen()
				r.useWhatWasGiven()
				require.NoError(t, r.Stop())
				said := typed(t, "", "verify", "--authority", "--data", db.Dir, "--database", db.URL,
					"--key", r.was.PublicKey, "--since", savedText(t, r.was.Checkpoint))
				assert.Zero(t, said.status, "%s%s", said.stdout, said.stderr)
			})
		})
	}
}

func TestStoredPacksVerify(t *testing.T) {
	t.Parallel()
	for _, release := range laterReleases(t) {
		was := readStored[stored](t, storedPath(release, dbtest.Database{}))
		var listed approval.CallPage
		require.NoError(t, json.Unmarshal(was.Answers["/calls?limit=200"], &listed))
		said := typed(t, "", "verify", packPath(release), "--authority", "--key", was.PublicKey, "--since", savedText(t, was.Checkpoint))
		assert.Zero(t, said.status, "%s%s", said.stdout, said.stderr)
		assert.Contains(t, said.stdout, fmt.Sprintf("exactly the log's %d calls", len(listed.Calls)))
		assert.Contains(t, said.stdout, "held calls ran with the approvals")
		assert.Contains(t, said.stdout, "The key was rotated at ")
	}
}

// reopen starts the server with its queues paused.
func reopen(t *testing.T, db dbtest.Database, was stored) reopened {
	was.unpack(t, db)
	world := apptest.NewWorld(t, db, config.OpenAICompatible)
	r := reopened{outside: newOutside(t, world, was.Receivers), t: t, was: was, raw: db.Raw(t)}
	pauseQueues(t, r.raw, "TRUE")
	r.Stack = world.Start(server.Options{Now: func() time.Time { return was.At.Add(time.Minute) }}, apptest.NoBase, was.Config)
	return r
}

func (r reopened) as(name string) apptest.Client {
	return apptest.Client{URL: r.URL, Token: r.was.Tokens[name]}
}

func (r reopened) call(c approval.Call, err error) approval.Call {
	r.t.Helper()
	require.NoError(r.t, err)
	return c
}

func answerTo(t *testing.T, client apptest.Client, target string) json.RawMessage {
	reply, err := client.Do(t.Context(), http.MethodGet, target, nil)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, reply.Status, "%s: %s", target, reply.Body)
	return reply.Body
}

func decodeExactly(t *testing.T, text json.RawMessage) (value any) {
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value))
	return value
}

// assertStillSays lets an object gain fields, and nothing else change.
func assertStillSays(t *testing.T, path string, was, now any) {
	switch was := was.(type) {
	case map[string]any:
		require.IsType(t, was, now, path)
		for name, value := range was {
			assertStillSays(t, path+"."+name, value, now.(map[string]any)[name])
		}
	case []any:
		require.Len(t, now, len(was), path)
		for i, value := range was {
			assertStillSays(t, fmt.Sprint(path, ".", i), value, now.([]any)[i])
		}
	default:
		assert.Equal(t, was, now, path)
	}
}

// workStoredJobs has every job fall due, as it will have in a later year.
func (r reopened) workStoredJobs() {
	require.NoError(r.t, r.Stop())
	_, err := r.raw.Exec(`UPDATE river_job SET state = 'available', scheduled_at = '2000-01-01 00:00:00' WHERE finalized_at IS NULL`)
	require.NoError(r.t, err)
	last := column(r.t, r.raw, `SELECT max(id) FROM river_job`)[0]
	pauseQueues(r.t, r.raw, "FALSE")
	r.refund.Store("succeeded")
	r.Restart()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		assert.Empty(t, column(r.t, r.raw, `SELECT kind || ' is ' || state FROM river_job WHERE id <= `+last+` AND state <> 'completed'
			AND NOT (state = 'scheduled' AND kind IN ('deadline', 'escalation', 'reviewers', 'loan_time', 'handover'))`))
	}, apptest.Patience, 20*time.Millisecond, "each job is done, unless it waits for a time")

	assert.Equal(r.t, []string{apptest.RefundOn("EU-queued", "7")}, r.Shop.Bodies(), "only the queued call runs")
	assert.Equal(r.t, approval.Succeeded, r.Call(r.was.Calls.Accepted).Outcome, "it was polled")
	for _, id := range []string{r.was.Runs.Running, r.was.Runs.Queued} {
		assert.Equal(r.t, approval.RunCompleted, r.Await(id).Status)
	}
	for _, sent := range [][2]string{
		{"/hook", "call.pending"}, {"/hook", "run.finished"}, {"/hook", "log.checkpoint"}, {"/channel", "/calls/"},
		{"vault@example.com", "checkpoint"}, {apptest.Email("invited"), "/welcome"}, {apptest.Email("us"), "/welcome"},
		{apptest.Email("eu"), "The requester answered"}, {apptest.Email("admin"), "Nobody can decide"},
	} {
		assert.True(r.t, r.got(sent[0], sent[1]), "%s gets %q", sent[0], sent[1])
	}
	assert.NotEmpty(r.t, r.slack.Messages(r.member.ID))
}

func (r reopened) finishWhatWasOpen() {
	ctx, calls, customer := r.t.Context(), r.was.Calls, r.as("customer")
	_, err := r.as("director").Decide(ctx, calls.HalfApproved, apptest.Approve())
	assert.Error(r.t, err, "they have approved it before")
	r.call(r.as("eu").Decide(ctx, calls.HalfApproved, apptest.Approve()))
	assert.Equal(r.t, approval.RunCompleted, r.Continuation(r.was.Runs.Paused).Status)
	asked := r.Model.Requests()
	assert.Contains(r.t, fmt.Sprint(asked[len(asked)-1].Messages), "The model has yet to hear of this.")

	guests, err := r.as("guest").Run(ctx, r.was.Runs.Guests)
	require.NoError(r.t, err)
	r.call(r.as("guest").Decide(ctx, guests.Calls[0].ID, apptest.Approve()))
	assert.Equal(r.t, approval.RunCompleted, r.Continuation(guests.ID).Status)
	assert.Equal(r.t, []string{apptest.RefundOn("EU-2", "16000"), "{}"}, r.Shop.Bodies()[1:])

	assert.Equal(r.t, calls.Keyed, r.call(customer.WithKey("once").Propose(ctx, storedProposal())).ID)
	r.call(customer.Claim(ctx, calls.Keyed, 1))
	_, err = customer.Claim(ctx, calls.Claimed, 1)
	assert.Equal(r.t, approval.Conflict, approval.CodeOf(err))
	r.call(customer.Report(ctx, calls.Claimed, approval.Succeeded, "Sent."))
	assert.Equal(r.t, approval.VerdictReview, r.Propose("customer", "close_account", `{}`).Verdict, "its twin is in doubt")
	r.call(r.as("director").Settle(ctx, calls.Unknown, approval.Failed, "It is still open."))
}

func (r reopened) useWhatWasGiven() {
	ctx := r.t.Context()
	byLoan := r.call(r.as("deputy").Decide(ctx, r.was.Calls.ForBorrower, apptest.Approve()))
	assert.Equal(r.t, apptest.Email("us"), byLoan.Reviews[0].For)
	refund := func(order string) approval.Decision {
		return r.Propose("customer", "issue_refund", apptest.RefundOn(order, "1")).Decision
	}
	assert.Equal(r.t, approval.Approved, refund("US-standing"), "one use was left")
	for _, order := range []string{"US-standing", "US-revoked", "EU-total"} {
		assert.Equal(r.t, approval.Pending, refund(order), order)
	}
	total := r.Call(r.Propose("customer2", "send_wire", penny).ID).Total
	require.NotNil(r.t, total)
	assert.Equal(r.t, r.was.Pennies+1, total.Count)
	assert.Equal(r.t, decimal.New(int64(total.Count), -2).String(), string(total.Amount))
	assert.Equal(r.t, approval.Blocked, r.Propose("customer", "lookup_order", `{"order":"A3"}`).Decision, "it is stopped")

	output, err := r.DB.Output(ctx, r.was.Calls.WithImage)
	require.NoError(r.t, err)
	encoded, err := json.Marshal(output)
	require.NoError(r.t, err)
	assert.Contains(r.t, string(encoded), base64.StdEncoding.EncodeToString([]byte(storedImage)))
	assert.False(r.t, pagetest.TokenWorks(r.t, r.Stack, r.was.Tokens["leaver"]), "it was revoked")
	assert.Equal(r.t, http.StatusSeeOther, pagetest.Anonymous(r.t, r.Stack).SignInWith(apptest.Email("director"), apptest.Password).Status)
	erased := typed(r.t, "", "erase", "--check", apptest.Email("leaver"), "--data", r.Database.Dir, "--database", r.Database.URL)
	assert.Zero(r.t, erased.status, erased.stderr)
}
