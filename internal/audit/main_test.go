package audit_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/policy"
	"countersign/internal/store"
)

func TestMain(m *testing.M) {
	// The property tests are repeatable. A seed on the command line still wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	dbtest.Main(m)
}

// history is a log with a call of every kind, made through the real stack.
type history struct {
	*apptest.Stack
	calls map[string]string // ids, by what became of them
	early string            // a checkpoint from the middle
}

const formula = `=HYPERLINK("http://127.0.0.1/","é")`

func newHistory(t testing.TB, db dbtest.Database) *history {
	h := &history{Stack: apptest.New(t, db), calls: map[string]string{}}
	propose := func(as, name, tool, arguments string) string {
		h.calls[as] = h.Propose(name, tool, arguments).ID
		return h.calls[as]
	}
	h.Finished(propose("allowed", "customer", "issue_refund", `{"order":"9007199254740993","amount":500.10}`))
	h.Finished(h.Decide("manager", propose("edited", "customer", "issue_refund", apptest.RefundOf("5000")), apptest.Edit(apptest.RefundOf("1800"))).ID)
	h.Decide("manager2", propose("rejected", "customer", "issue_refund", apptest.RefundOf("6000")), apptest.Reject(formula))
	propose("invalid", "customer", "no_such_tool", `{`)
	h.Finished(h.Decide("customer2", propose("erased", "customer2", "close_account", `{"why":"private"}`), apptest.Approve()).ID)
	var err error
	h.early, err = h.Audit.Checkpoint(t.Context())
	require.NoError(t, err)

	_, err = h.Audit.Erase(t.Context(), apptest.Email("customer2"))
	require.NoError(t, err)
	h.Shop.Handle("send_email", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no such mailbox", http.StatusBadRequest) })
	h.Finished(h.Decide("manager", propose("failed", "customer", "send_email", `{"to":"a@example.com","body":"<b>Grüße</b>\n"}`), apptest.Approve()).ID)
	_, err = h.Engine.Decide(t.Context(), h.Actor("auditor"), propose("pending", "customer", "issue_refund", apptest.RefundOf("7000")), apptest.Approve())
	require.Error(t, err)
	require.NoError(t, h.Audit.Seal(t.Context()))
	return h
}

func (h *history) trust() proof.Trust { return proof.Trust{Key: h.Audit.PublicKey(), Since: h.early} }

// offline stops the server, and returns the log as a command would open it.
func (h *history) offline() *audit.Log {
	require.NoError(h.T, h.Stop())
	_, log := openLog(h.T, h.Database)
	return log
}

func openLog(t testing.TB, database dbtest.Database) (*store.DB, *audit.Log) {
	db := database.Open(t)
	log := audit.New(policy.None(), db, dbtest.Log(t))
	require.NoError(t, log.UseKey(t.Context(), database.Dir, ""))
	return db, log
}

func export(t testing.TB, log *audit.Log, format audit.Format, filter audit.Filter) []byte {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, log.Export(t.Context(), account.CommandLine(), format, filter, &out))
	return out.Bytes()
}

// rowsOf reads a CSV export into its rows, by column.
func rowsOf(t testing.TB, text []byte) []map[string]string {
	t.Helper()
	text, marked := bytes.CutPrefix(text, []byte("\uFEFF"))
	require.True(t, marked, "Excel needs the byte order mark")
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	require.NoError(t, err)
	var rows []map[string]string
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func callsOf(t testing.TB, text []byte) []approval.Call {
	t.Helper()
	var calls []approval.Call
	for line := range strings.Lines(string(text)) {
		var c approval.Call
		require.NoError(t, json.Unmarshal([]byte(line), &c))
		calls = append(calls, c)
	}
	return calls
}

// named returns what became of each call, as history.calls names it.
func (h *history) named(calls []approval.Call) []string {
	var names []string
	for _, c := range calls {
		for name, id := range h.calls {
			if id == c.ID {
				names = append(names, name)
			}
		}
	}
	return names
}
