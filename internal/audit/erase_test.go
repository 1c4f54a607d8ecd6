package audit_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/conversation"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
	"countersign/internal/store"
)

// tablesWith names the tables that hold a text. It reads all there are, so a
// table added later is held to erasure too.
func tablesWith(t *testing.T, database dbtest.Database, text string) []string {
	db := database.Raw(t)
	query := `SELECT name FROM sqlite_master WHERE type = 'table'`
	if database.URL != "" {
		query = `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`
	}
	cells := func(query string) (all []string) {
		rows, err := db.Query(query)
		require.NoError(t, err)
		defer rows.Close()
		columns, err := rows.Columns()
		require.NoError(t, err)
		for rows.Next() {
			row, places := make([]sql.NullString, len(columns)), []any{}
			for i := range row {
				places = append(places, &row[i])
			}
			require.NoError(t, rows.Scan(places...))
			for _, cell := range row {
				all = append(all, cell.String)
			}
		}
		require.NoError(t, rows.Err())
		return all
	}
	var found []string
	for _, table := range cells(query) {
		if strings.Contains(strings.Join(cells(`SELECT * FROM `+table), " "), text) {
			found = append(found, table)
		}
	}
	return found
}

func TestErase(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		const secret, person = "zq-secret", "user-4711"
		hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
		t.Cleanup(hook.Close)
		s := apptest.New(t, database, `
tools: {issue_refund: {facts: {url: "${SHOP_URL}/facts/{order}"}}}
rules:
  - {name: sum, tools: [issue_refund], total: {per: args.order, within: 24h}, when: total > 2000, then: review}
  - {name: own, tools: [close_account], then: confirm}
notify: {webhooks: [{url: "`+hook.URL+`", secret: whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw}]}`)
		for _, tool := range []string{"facts", "issue_refund"} {
			s.Shop.Handle(tool, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"about":%q}`, secret) })
		}
		ctx, arguments := t.Context(), `{"order":"`+secret+`","amount":5000}`
		approve := engine.NewReview{Action: approval.Approve, Reason: secret, Note: secret}

		s.Model.Script(llmtest.Step{Text: secret, Calls: []llmtest.Call{{Name: "issue_refund", Arguments: arguments}}}, llmtest.Step{Text: secret})
		run, err := s.Conversations.Send(ctx, s.Actor("app"), conversation.Message{Agent: "support", Text: secret, OnBehalfOf: person, IdempotencyKey: "1"})
		require.NoError(t, err)
		inChat := s.Decide("manager", s.Await(run.ID).Calls[0].ID, approve)
		s.Continuation(run.ID)
		propose := func(tool, arguments string) approval.Call {
			c, _, err := s.Engine.Propose(ctx, s.Actor("app"), engine.Proposal{
				Agent: "billing", Tool: tool, Arguments: arguments, Context: secret, Metadata: map[string]string{"k": secret},
				OnBehalfOf: person, IdempotencyKey: tool,
			})
			require.NoError(t, err)
			return c
		}
		s.Finished(s.Decide("app", propose("close_account", arguments).ID, approve).ID)
		propose("lookup_order", `{"`+secret)
		waiting := propose("issue_refund", arguments)
		other := s.Propose("customer", "send_email", `{"body":"someone else's"}`)
		require.NoError(t, s.DB.Tx(ctx, func(tx *store.Tx) error {
			return tx.InsertNotice(ctx, store.Notice{Letter: "l", Email: person, CallID: inChat.ID, Kind: store.NoticeDecided, CreatedAt: tx.Now, SendBy: tx.Now})
		}))
		before, err := s.Audit.Checkpoint(ctx)
		require.NoError(t, err)
		require.Subset(t, tablesWith(t, database, secret), []string{"audit_contents", "calls", "conversations", "messages", "runs"})

		erased, err := s.Audit.Erase(ctx, person)
		require.NoError(t, err)
		assert.Equal(t, audit.Erased{Conversations: 1, Calls: 3, Kept: store.Holdings{Calls: 1}}, erased)
		assert.Contains(t, s.Finished(s.Decide("manager", waiting.ID, approve).ID).Result, secret, "a call that waited goes on")
		erased, err = s.Audit.Erase(ctx, " "+person+" ")
		require.NoError(t, err)
		assert.Equal(t, audit.Erased{Calls: 1}, erased)

		assert.Empty(t, tablesWith(t, database, secret))
		assert.Empty(t, tablesWith(t, database, person))
		assert.NotContains(t, tablesWith(t, database, run.ID), "idempotency_keys")
		assert.NotContains(t, tablesWith(t, database, waiting.ID), "idempotency_keys")
		assert.NotContains(t, tablesWith(t, database, waiting.ID), "tallies")

		left := s.Call(inChat.ID)
		assert.Equal(t, []any{approval.Erased, approval.Approved, approval.Succeeded, "manager@example.com"},
			[]any{left.Requester, left.Decision, left.Outcome, left.Reviews[0].Reviewer})
		assert.Equal(t, approval.ChannelPage, left.Reviews[0].Channel)
		assert.Equal(t, other.Arguments, s.Call(other.ID).Arguments)
		trust := proof.Trust{Key: s.Audit.PublicKey(), Since: before}
		report, err := s.Audit.Verify(ctx, trust, audit.VerifyOptions{})
		require.NoError(t, err)
		assert.EqualValues(t, 13, report.Erased)
		report, err = verifyPack(ctx, export(t, s.Audit, audit.Pack, audit.Filter{}), trust)
		require.NoError(t, err)
		assert.EqualValues(t, []int64{13, 5}, []int64{report.Erased, report.Manifest.Rows})

		// Closing a file drops SQLite's locks on it, so this comes last.
		paths, err := filepath.Glob(filepath.Join(database.Dir, store.SQLiteFile+"*"))
		require.NoError(t, err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.False(t, strings.Contains(string(data), secret), path)
		}
	})
}

func TestEraseKeepsAPausedConversation(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	run := s.Ask(llmtest.Call{Name: "lookup_order", Arguments: `{"order":"A1"}`}, apptest.Refund("5000"))
	erased, err := s.Audit.Erase(t.Context(), "Customer@Example.com")
	require.NoError(t, err)
	assert.Equal(t, audit.Erased{Kept: store.Holdings{Conversations: 1, Calls: 2}}, erased)

	s.Model.Script(llmtest.Step{Text: "Refunded."})
	s.Decide("manager", run.Calls[1].ID, apptest.Approve())
	assert.Equal(t, "Refunded.", s.Continuation(run.ID).Text)
	erased, err = s.Audit.Erase(t.Context(), "customer@example.com")
	require.NoError(t, err)
	assert.Equal(t, audit.Erased{Conversations: 1, Calls: 2}, erased)

	for _, nobody := range []string{"costumer@example.com", "", approval.Erased} {
		_, err = s.Audit.Erase(t.Context(), nobody)
		assert.Equal(t, approval.NotFound, approval.CodeOf(err), nobody)
	}
}
