package audit_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
	"countersign/internal/store"
)

// shownBy returns all that an auditor can get: each export, unpacked, the feed, and the audit pages.
func shownBy(t *testing.T, s *apptest.Stack, callIDs ...string) map[string]string {
	shown := map[string]string{}
	for _, format := range []audit.Format{audit.CSV, audit.JSONL, audit.Access, audit.XLSX, audit.Pack} {
		file := export(t, s.Audit, format, audit.Filter{})
		if shown[string(format)] = string(file); !format.Binary() {
			continue
		}
		archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
		require.NoError(t, err)
		for _, f := range archive.File {
			r, err := f.Open()
			require.NoError(t, err)
			text, err := io.ReadAll(r)
			require.NoError(t, err)
			shown[string(format)+" "+f.Name] = string(text)
		}
	}
	feed, err := s.Audit.Feed(t.Context(), account.CommandLine(), audit.FeedQuery{Limit: 200})
	require.NoError(t, err)
	text, err := json.Marshal(feed)
	require.NoError(t, err)
	shown["feed"] = string(text)
	paths := []string{"/audit", "/audit/access", "/audit/exceptions?list=refused", "/audit/exceptions?list=standing", "/audit/exceptions?list=hasty"}
	for _, id := range callIDs {
		paths = append(paths, "/audit/calls/"+id)
	}
	auditor := pagetest.SignedIn(t, s, "auditor")
	for _, path := range paths {
		page := auditor.Get(path)
		require.Equal(t, 200, page.Status, path)
		assert.NotContains(t, page.Body, "countersign verify.", "%s takes an erasure for damage", path)
		shown[path] = page.Body
	}
	return shown
}

// verifies checks the database and a pack, and returns how many events both found erased.
func verifies(t *testing.T, log *audit.Log) int64 {
	t.Helper()
	trust := proof.Trust{Key: log.PublicKey()}
	stored, err := log.Verify(t.Context(), trust, audit.VerifyOptions{})
	require.NoError(t, err)
	packed, err := verifyPack(t.Context(), export(t, log, audit.Pack, audit.Filter{}), trust)
	require.NoError(t, err)
	require.Equal(t, stored.Erased, packed.Erased)
	return stored.Erased
}

func eventsOf(s *apptest.Stack, kind approval.EventType) (found []approval.Event) {
	for _, e := range s.Events() {
		if e.Type == kind {
			found = append(found, e)
		}
	}
	return found
}

// attempts returns who tried what, of the refusals that still have their content.
func attempts(s *apptest.Stack) (found []string) {
	for _, e := range eventsOf(s, approval.EventRefused) {
		found = append(found, strings.TrimSuffix(e.Actor, "@example.com")+" "+e.Subject)
	}
	return found
}

func tryToDecide(t *testing.T, s *apptest.Stack, name, id string) {
	var err error
	if strings.HasPrefix(id, "run_") {
		_, err = s.Engine.Resume(t.Context(), s.Actor(name), id, map[string]engine.NewReview{"*": apptest.Approve()})
	} else {
		_, err = s.Engine.Decide(t.Context(), s.Actor(name), id, apptest.Approve())
	}
	assert.Contains(t, []approval.Code{approval.Forbidden, approval.NotFound}, approval.CodeOf(err), "%v", err)
}

func appendEvent(t *testing.T, s *apptest.Stack, e approval.Event) {
	require.NoError(t, s.DB.Tx(t.Context(), func(tx *store.Tx) error {
		_, err := tx.Log(e)
		return err
	}))
}

func TestErasureLeavesNoTraceOfACustomerWithoutAnAccount(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		const zed = "zed@example.org"
		s := apptest.NewTeams(t, database, `providers: {main: {prices: {scripted: {input: 1, output: 1}}}}`)
		ctx, app := t.Context(), apptest.Client{URL: s.URL, Token: s.Token("app")}
		guest := s.Guest(app, apptest.NewChatSession{Agent: "support", OnBehalfOf: zed, Profile: approval.Profile{"email": zed}})
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{{Name: "issue_refund", Arguments: apptest.RefundOn("EU-1", "5000")}}}, llmtest.Step{Text: "Done."})
		run, err := guest.Waiting().WithKey("1").Send(ctx, apptest.NewRun{Agent: "support", Message: "I am " + zed})
		require.NoError(t, err)
		first := run.Calls[0].ID
		_, err = guest.Decide(ctx, first, apptest.Approve())
		require.Error(t, err)
		_, err = guest.Resume(ctx, run.ID, map[string]engine.NewReview{"*": apptest.Approve()})
		require.Error(t, err)
		s.Comment("eu", first, "Are you "+zed+"?")
		s.Decide("eu", first, apptest.ApproveStanding("5000", 3))
		s.Continuation(run.ID)
		second, err := app.WithKey(zed).Propose(ctx, apptest.NewCall{
			Agent: "billing", Tool: "issue_refund", Arguments: approval.Arguments(apptest.RefundOn("EU-2", "10")), OnBehalfOf: "Zed@Example.org",
		})
		require.NoError(t, err)
		s.Finished(second.ID)
		// As the first release logged an address that someone typed in the wrong place.
		appendEvent(t, s, approval.Event{Type: approval.EventRefused, Actor: apptest.Email("manager"), Subject: "Zed@example.org"})
		appendEvent(t, s, approval.Event{Type: approval.EventExported, Detail: "reviewer " + zed, Data: []byte(`{"filters":{"reviewer":"` + zed + `"}}`)})
		require.Subset(t, tablesWith(t, database, zed), []string{"chat_sessions", "standing_approvals", "requester_costs", "messages"})

		erased, err := s.Audit.Erase(ctx, zed)
		require.NoError(t, err)
		assert.Equal(t, audit.Erased{Conversations: 1, Calls: 2, Standing: 1, Traces: 2}, erased)
		assert.Empty(t, attempts(s))

		tryToDecide(t, s, "manager", zed)
		_, err = apptest.Client{URL: s.URL, Token: s.Token("auditor")}.Export(ctx, url.Values{"format": {"csv"}, "reviewer": {zed}})
		require.NoError(t, err)
		secret, err := s.DB.Setting(ctx, "erasure_secret")
		require.NoError(t, err)
		for name, text := range shownBy(t, s, first, second.ID) {
			for _, trace := range []string{"zed@", approval.Hash(zed), secret} {
				assert.False(t, strings.Contains(strings.ToLower(text), strings.ToLower(trace)), "%s has %s", name, trace)
			}
		}
		assert.Empty(t, tablesWith(t, database, "ed@example.org"))
		assert.NotZero(t, verifies(t, s.Audit))

		past, err := s.Audit.ErasuresOf(ctx, " ZED@example.org\r\n")
		require.NoError(t, err)
		require.Len(t, past, 2)
		assert.Equal(t, []any{1, 2, false}, []any{past[0].Conversations, past[0].Calls, past[0].Named})
		assert.NotEqual(t, past[0].Person, past[1].Person, "two marks of one person")
		past, err = s.Audit.ErasuresOf(ctx, "zoe@example.org")
		require.NoError(t, err)
		assert.Empty(t, past)

		erased, err = s.Audit.Erase(ctx, zed)
		require.NoError(t, err, "already erased is not nobody")
		assert.Zero(t, erased)
		assert.Len(t, eventsOf(s, approval.EventErased), 2)
	})
}

func TestErasureIsFoundUnderEitherSpelling(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	s.Guest(apptest.Client{URL: s.URL, Token: s.Token("app")}, apptest.NewChatSession{Agent: "support", OnBehalfOf: "zed@müller.example"})
	erased, err := s.Audit.Erase(t.Context(), "zed@xn--mller-kva.example")
	require.NoError(t, err)
	assert.Equal(t, audit.Erased{Traces: 1}, erased)
	for _, spelling := range []string{"Zed@MÜLLER.example", "zed@xn--mller-kva.example"} {
		past, err := s.Audit.ErasuresOf(t.Context(), spelling)
		require.NoError(t, err)
		assert.Len(t, past, 1, spelling)
	}
	assert.Zero(t, verifies(t, s.Audit))
}

func TestOnlyTheRequestersOwnAttemptsGoWithACall(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database)
		run := s.Ask(apptest.Refund("5000"))
		own, others := run.Calls[0].ID, s.Propose("customer2", "issue_refund", apptest.RefundOf("5000")).ID
		for _, name := range []string{"customer", "auditor"} {
			for _, id := range []string{own, run.ID, others} {
				tryToDecide(t, s, name, id)
			}
		}
		for _, id := range []string{own, run.ID} {
			_, err := s.Audit.Erase(t.Context(), id)
			assert.Equal(t, approval.NotFound, approval.CodeOf(err), "an id is nobody")
		}
		s.Model.Script(llmtest.Step{Text: "Sorry."})
		s.Decide("manager", own, apptest.Reject("No."))
		s.Continuation(run.ID)
		_, err := s.Audit.Erase(t.Context(), apptest.Email("customer"))
		require.NoError(t, err)
		kept := []string{"customer " + others, "auditor " + own, "auditor " + run.ID, "auditor " + others}
		assert.Equal(t, kept, attempts(s))

		for _, id := range []string{own, strings.ToUpper(own) + ".", run.ID, "call_0"} {
			tryToDecide(t, s, "customer", id)
		}
		assert.Equal(t, append(kept, "customer ", "customer ", "customer ", "customer call_0"), attempts(s))

		shown := shownBy(t, s, own)
		assert.NotContains(t, shown["/audit/calls/"+own], "customer@")
		assert.Contains(t, shown["/audit/calls/"+own], "auditor@")
		assert.Contains(t, shown["/audit/exceptions?list=refused"], "The content of this event was erased.")
		assert.Contains(t, shown["access"], "decision.refused,(erased),"+own)
		assert.EqualValues(t, 4, verifies(t, s.Audit))
	})
}

func TestAnAttemptDuringTheErasureNamesNoErasedCall(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database)
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("1")}}, llmtest.Step{Text: "Done."})
		run := s.Await(s.Send("customer", "", "Refund me.").ID)
		ids := []string{run.ID, run.Calls[0].ID, s.Finished(s.Propose("customer", "issue_refund", apptest.RefundOf("1")).ID).ID}
		actor := s.Actor("customer")
		actor.Scopes = []approval.Scope{approval.ScopeUse} // so that each is refused before any lock
		var trying, begun sync.WaitGroup
		erased := make(chan struct{})
		for _, id := range ids {
			begun.Add(1)
			trying.Go(func() {
				for once := sync.OnceFunc(begun.Done); ; once() {
					select {
					case <-erased:
						return
					default:
						_, err := s.Engine.Resume(t.Context(), actor, id, nil)
						assert.Equal(t, approval.Forbidden, approval.CodeOf(err), "%v", err)
					}
				}
			})
		}
		begun.Wait()
		done, err := s.Audit.Erase(t.Context(), actor.Email)
		close(erased)
		trying.Wait()
		require.NoError(t, err)
		assert.Equal(t, audit.Erased{Conversations: 1, Calls: 2}, done)
		assert.Subset(t, []string{"customer "}, attempts(s))
		verifies(t, s.Audit)
	})
}

func TestErasingAgainCleansWhatTheFirstReleaseLeft(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	customer, ids := apptest.Email("customer"), map[string]string{}
	for _, name := range []string{"customer", "customer2"} {
		ids[name] = s.Finished(s.Propose(name, "issue_refund", apptest.RefundOf("1")).ID).ID
		_, err := s.Audit.Erase(t.Context(), apptest.Email(name))
		require.NoError(t, err)
	}
	// The first release had the address where the mark is now. Without the secret, only that finds the erasure.
	first := eventsOf(s, approval.EventErased)[0]
	first.Subject = customer
	appendEvent(t, s, first)
	_, err := s.Database.Raw(t).Exec(`DELETE FROM settings WHERE name = 'erasure_secret'`)
	require.NoError(t, err)
	for _, subject := range []string{ids["customer"], approval.NewID("run"), ids["customer2"]} {
		appendEvent(t, s, approval.Event{Type: approval.EventRefused, Actor: customer, Subject: subject})
	}

	erased, err := s.Audit.Erase(t.Context(), customer)
	require.NoError(t, err)
	assert.Equal(t, audit.Erased{Traces: 2}, erased)
	assert.Equal(t, []string{"customer " + ids["customer2"]}, attempts(s))
	past, err := s.Audit.ErasuresOf(t.Context(), customer)
	require.NoError(t, err)
	require.Len(t, past, 2)
	assert.Equal(t, []bool{true, false}, []bool{past[0].Named, past[1].Named})
	assert.EqualValues(t, 8, verifies(t, s.Audit))
}

func TestNoErasureExcusesALastingEventOrOneThatItDoesNotList(t *testing.T) {
	t.Parallel()
	for _, kind := range []approval.EventType{approval.EventUserAdded, approval.EventRefused} {
		s := apptest.New(t, dbtest.SQLite(t))
		raw, trust := s.Database.Raw(t), proof.Trust{Key: s.Audit.PublicKey()}
		tryToDecide(t, s, "auditor", s.Propose("customer2", "issue_refund", apptest.RefundOf("5000")).ID)
		call := s.Finished(s.Propose("customer", "issue_refund", apptest.RefundOf("1")).ID)
		_, err := s.Audit.Erase(t.Context(), call.Requester)
		require.NoError(t, err)
		var id int64
		require.NoError(t, raw.QueryRow(`SELECT min(id) FROM audit_events WHERE type = $1`, kind).Scan(&id))
		_, err = raw.Exec(`DELETE FROM audit_contents WHERE sha256 = (SELECT content_sha256 FROM audit_events WHERE id = $1)`, id)
		require.NoError(t, err)
		if kind == approval.EventUserAdded {
			signature, err := s.Audit.SignErasure(t.Context(), []int64{id})
			require.NoError(t, err)
			data, err := json.Marshal(approval.Erasure{Events: []int64{id}, Signature: signature})
			require.NoError(t, err)
			appendEvent(t, s, approval.Event{Type: approval.EventErased, Data: data})
		}
		_, storedErr := s.Audit.Verify(t.Context(), trust, audit.VerifyOptions{})
		_, packedErr := verifyPack(t.Context(), export(t, s.Audit, audit.Pack, audit.Filter{}), trust)
		for _, err := range []error{storedErr, packedErr} {
			assert.ErrorIs(t, err, proof.ErrContentGone)
			assert.ErrorContains(t, err, string(kind))
		}
		assert.ErrorContains(t, s.Audit.Export(t.Context(), account.CommandLine(), audit.Access, audit.Filter{}, io.Discard), "damaged")
	}
}
