package api_test

import (
	"bytes"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
	"countersign/internal/server"
)

func forUser(id string) apptest.NewChatSession {
	return apptest.NewChatSession{Agent: "support", OnBehalfOf: id}
}

func hello() apptest.NewRun { return apptest.NewRun{Message: "Hello."} }

func TestWhatAChatSessionIsAskedWith(t *testing.T) {
	d := newDoor(t)
	app := d.as("app")
	const whole = `{"agent":"support","on_behalf_of":"u1",`
	for body, status := range map[string]int{
		`{"on_behalf_of":"u1"}`:                   400,
		`{"agent":"support"}`:                     400,
		`{"agent":"support","on_behalf_of":" "}`:  400,
		`{"agent":"billing","on_behalf_of":"u1"}`: 403,
		`{"agent":"nobody","on_behalf_of":"u1"}`:  404,
		whole + `"expires_in":0}`:                 400,
		whole + `"expires_in":-1}`:                400,
		whole + `"expires_in":1.5}`:               400,
		whole + `"expires_in":86401}`:             400,
		whole + `"expires_in":1e30}`:              400,
		whole + `"profile":{"age":3}}`:            400,
		whole + `"profile":{"":"x"}}`:             400,

		whole + `"profile":{"a":"` + strings.Repeat("x", approval.MaxProfile) + `"}}`:   413,
		whole + `"profile":{"a":"` + strings.Repeat("x", approval.MaxProfile-1) + `"}}`: 201,
	} {
		assert.Equal(t, status, do(t, app, "POST /chat-sessions", body).Status, "%.80s", body)
	}
	for asked, lifetime := range map[int]time.Duration{0: time.Hour, 1: time.Second, 86400: 24 * time.Hour} {
		before := time.Now().Truncate(time.Microsecond)
		session := ok(app.StartChatSession(t.Context(), apptest.NewChatSession{Agent: " Support ", OnBehalfOf: "u1", ExpiresIn: asked}))(t)
		assert.WithinRange(t, session.ExpiresAt.Add(-lifetime), before, time.Now())
	}

	run := ok(d.guest(" Pat@Example.com ").Send(t.Context(), hello()))(t)
	ok(d.guest("pat@example.com").Run(t.Context(), run.ID))(t)
	run = ok(d.guest("U1").Send(t.Context(), hello()))(t)
	no(d.guest("u1").Run(t.Context(), run.ID))(t, approval.NotFound)
}

func TestAGuestConfirmsOnlyIfTheApplicationsTokenMayDecide(t *testing.T) {
	d := newDoor(t)
	d.SetRoles("app", "shop-app", "director")
	with, without := d.guest("u1"), d.described(d.Guest(d.as("app", approval.ScopeUse), forUser("u1")))
	ask := func(call llmtest.Call) approval.Run {
		d.Model.Script(llmtest.Step{Calls: []llmtest.Call{call}})
		return ok(without.Waiting().Send(t.Context(), hello()))(t)
	}
	for _, tc := range []struct {
		review, ofRefund engine.NewReview
		want             approval.Decision
	}{
		{apptest.Approve(), apptest.Approve(), approval.Approved},
		{apptest.Reject("No."), apptest.Reject("No."), approval.Rejected},
		{apptest.Edit(`{"keep":"orders"}`), apptest.Edit(apptest.RefundOf("1")), approval.Edited},
	} {
		for _, decide := range []func(apptest.Client, approval.Run, engine.NewReview) (any, error){
			func(c apptest.Client, run approval.Run, r engine.NewReview) (any, error) {
				return c.Decide(t.Context(), run.Calls[0].ID, r)
			},
			func(c apptest.Client, run approval.Run, r engine.NewReview) (any, error) {
				return c.Resume(t.Context(), run.ID, map[string]engine.NewReview{run.Calls[0].ID: r})
			},
		} {
			run := ask(llmtest.Call{Name: "close_account"})
			no(decide(without, run, tc.review))(t, approval.Forbidden)
			ok(decide(with, run, tc.review))(t)
			d.Continuation(run.ID)
			c := d.Call(run.Calls[0].ID)
			assert.Equal(t, tc.want, c.Decision)
			assert.Equal(t, "u1", c.Reviews[0].Reviewer)
			assert.Equal(t, tc.want != approval.Rejected, c.Outcome == approval.Succeeded)

			run = ask(apptest.Refund("5000"))
			no(decide(with, run, tc.ofRefund))(t, approval.Forbidden)
			assert.Empty(t, d.Call(run.Calls[0].ID).Reviews)
		}
	}
	assert.Len(t, d.Shop.Ledger(), 4)
}

func TestAGuestCancelsAndRetries(t *testing.T) {
	d := newDoor(t)
	guest := d.guest("u1")
	defer d.holding("One moment.")()
	run := ok(guest.Send(t.Context(), hello()))(t)
	follow(t, guest, run.ConversationID).until("text One")
	assert.Equal(t, approval.RunFailed, ok(guest.Cancel(t.Context(), run.ID))(t).Status)
	assert.Equal(t, approval.RunCompleted, ok(guest.Waiting().Retry(t.Context(), run.ID))(t).Status)
}

func TestAChatSessionAndItsStreamEnd(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, door){
		"token revoked":     func(_ *testing.T, d door) { d.revokeTokens("app") },
		"token expired":     func(_ *testing.T, d door) { d.Advance(10 * time.Minute) },
		"role lost":         func(_ *testing.T, d door) { d.SetRoles("app", "customer") },
		"agent out of role": func(_ *testing.T, d door) { d.Reload(`roles: {shop-app: {use: [billing]}}`) },
		"user disabled": func(t *testing.T, d door) {
			require.NoError(t, d.Accounts.SetDisabled(t.Context(), account.CommandLine(), apptest.Email("app"), true))
		},
		"erased": func(t *testing.T, d door) { ok(d.Audit.Erase(t.Context(), "u1"))(t) },
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, "", func(t *testing.T, d door) {
				session := ok(d.expiring("app", 10*time.Minute).StartChatSession(t.Context(), forUser("u1")))(t)
				assert.Less(t, time.Until(session.ExpiresAt), 10*time.Minute)
				guest := apptest.Client{URL: d.URL, Token: session.Token}
				d.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}})
				run := ok(guest.Waiting().Send(t.Context(), hello()))(t)
				s := follow(t, guest, run.ConversationID)
				s.until("run paused")

				end(t, d)
				d.Decide("manager", run.Calls[0].ID, apptest.Reject("No."))
				assert.Empty(t, s.rest())
				no(guest.Run(t.Context(), run.ID))(t, approval.Unauthenticated)
				no(guest.Send(t.Context(), hello()))(t, approval.Unauthenticated)
			})
		})
	}
}

func TestChatSessionsAreDeletedWhenTheyExpireOrAreErased(t *testing.T) {
	onBoth(t, "", func(t *testing.T, d door) {
		stored := func() (n int) {
			require.NoError(t, d.Database.Raw(t).QueryRow(`SELECT count(*) FROM chat_sessions`).Scan(&n))
			return n
		}
		brief := d.Guest(d.as("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: "u1", ExpiresIn: 60})
		staying, silent := d.guest("u1"), d.guest("u2")
		d.Advance(time.Minute)
		no(brief.Calls(t.Context(), nil))(t, approval.Unauthenticated)
		require.NoError(t, d.DB.Sweep(t.Context()))
		assert.Equal(t, 2, stored())

		ok(d.Audit.Erase(t.Context(), "u2"))(t) // who never wrote, but has a profile here
		no(silent.Calls(t.Context(), nil))(t, approval.Unauthenticated)
		assert.Equal(t, 1, stored())
		ok(staying.Calls(t.Context(), nil))(t)
	})
}

func TestLimitsCountForEachRequester(t *testing.T) {
	d := newDoor(t, `limits: {requests_per_minute: 2}`)
	d.addUser("app2", "shop-app")
	app, manager := d.as("app"), apptest.Email("manager")
	first, second := d.guest(manager), d.guest(manager)
	no(app.StartChatSession(t.Context(), forUser(manager)))(t, approval.RateLimited)
	ok(first.Calls(t.Context(), nil))(t)
	ok(second.Calls(t.Context(), nil))(t)
	no(first.Calls(t.Context(), nil))(t, approval.RateLimited)

	for _, other := range []apptest.Client{d.guest("u2"), d.guest(apptest.Email("app")), d.Guest(d.as("app2"), forUser(manager)), d.as("manager"), app} {
		for range 2 {
			ok(other.Calls(t.Context(), nil))(t)
		}
	}

	customer := d.as("customer")
	no(customer.StartChatSession(t.Context(), forUser("u1")))(t, approval.Forbidden)
	no(customer.StartChatSession(t.Context(), forUser("")))(t, approval.BadRequest)
	no(customer.StartChatSession(t.Context(), forUser("")))(t, approval.RateLimited)
}

func TestIdempotencyKeysCountForEachRequester(t *testing.T) {
	d := newDoor(t)
	d.addUser("app2", "shop-app")
	manager := apptest.Email("manager")
	send := func(c apptest.Client) string {
		return ok(c.WithKey("k").Send(t.Context(), apptest.NewRun{Agent: "support", Message: "Hello."}))(t).ID
	}
	runs := map[string]bool{}
	for _, c := range []apptest.Client{
		d.guest(manager), d.guest("u2"), d.guest(apptest.Email("app")), d.Guest(d.as("app2"), forUser(manager)), d.as("manager"), d.as("app"),
	} {
		runs[send(c)] = true
	}
	assert.Len(t, runs, 6)
	assert.Contains(t, runs, send(d.guest(manager)), "a new session repeats what an old one sent")
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func TestAChatTokenIsInNoLogExportOrTable(t *testing.T) {
	t.Parallel()
	var logged lockedBuffer
	log := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	d := door{apptest.NewWorld(t, dbtest.SQLite(t), config.OpenAICompatible).Start(server.Options{Log: log})}
	guest := d.guest("u1")
	d.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}})
	run := ok(guest.Waiting().Send(t.Context(), hello()))(t)
	no(guest.Decide(t.Context(), run.Calls[0].ID, apptest.Approve()))(t, approval.Forbidden)
	follow(t, guest, run.ConversationID).until("run paused")

	everything := d.dump(t)
	for _, format := range []audit.Format{audit.CSV, audit.JSONL, audit.Access} {
		everything = append(everything, string(ok(d.as("auditor").Export(t.Context(), url.Values{"format": {string(format)}}))(t)))
	}
	everything = append(everything, string(ok(approval.Marshal(d.Events()))(t))) // of which the other formats are made
	require.NoError(t, d.Stop())
	assert.Contains(t, logged.text.String(), run.ConversationID)
	assert.NotContains(t, logged.text.String()+strings.Join(everything, ""), guest.Token[len("cs_chat_"):])
}
