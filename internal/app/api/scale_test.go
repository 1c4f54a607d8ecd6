package api_test

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
	"countersign/internal/store"
)

// atScale runs a benchmark on both databases. BULK_ROWS says how many rows fill adds for each statement.
func atScale(b *testing.B, benchmark func(b *testing.B, s *apptest.Stack, rows int, fill func(insert string, args ...any))) {
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("BULK_ROWS"), "10000"))
	require.NoError(b, err, "BULK_ROWS")
	for name, open := range map[string]func(testing.TB) dbtest.Database{"sqlite": dbtest.SQLite, "postgres": dbtest.Postgres} {
		b.Run(name, func(b *testing.B) {
			s := apptest.New(b, open(b))
			benchmark(b, s, rows, func(insert string, args ...any) {
				require.NoError(b, s.Stop()) // on SQLite it would wait for the writer
				numbers := fmt.Sprintf(`WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d) `, rows)
				raw := s.Database.Raw(b)
				_, err := raw.Exec(numbers+insert, args...)
				if err == nil && s.Database.URL != "" {
					_, err = raw.Exec(`VACUUM ANALYZE`) // as autovacuum would have
				}
				require.NoError(b, err)
				s.Restart()
			})
		})
	}
}

func BenchmarkListOfConversations(b *testing.B) {
	atScale(b, func(b *testing.B, s *apptest.Stack, rows int, fill func(string, ...any)) {
		fill(`INSERT INTO conversations (id, agent, requester, via, title, created_at, updated_at)
			SELECT 'conv_' || n, CASE WHEN n < 10 THEN 'rare' ELSE 'support' END, 'u' || (n % 20000), 'app@example.com', 'Hello.', n, n FROM numbers`)
		app, guest := s.Client("app"), s.Guest(s.Client("app"), forUser("u77"))
		for _, tc := range []struct {
			name, query string
			client      apptest.Client
		}{
			{"application", "", app},
			{"halfway", fmt.Sprintf("after=%d.x", rows/2), app},
			{"common agent", "agent=support", app},
			{"common agent halfway", fmt.Sprintf("agent=support&after=%d.x", rows/2), app},
			{"rare agent", "agent=rare", app},
			{"requester", "requester=u77&agent=support", app},
			{"guest", "", guest},
			{"someone with none", "", s.Client("manager")},
		} {
			b.Run(tc.name, func(b *testing.B) {
				for b.Loop() {
					reply, err := tc.client.Do(b.Context(), http.MethodGet, "/conversations?"+tc.query, nil)
					require.NoError(b, err)
					require.Equal(b, http.StatusOK, reply.Status)
				}
			})
		}
	})
}

// The conversation has BULK_ROWS messages, runs and calls before the pause that is followed.
func BenchmarkUpdateOfALongConversation(b *testing.B) {
	atScale(b, func(b *testing.B, s *apptest.Stack, rows int, _ func(string, ...any)) {
		ctx, first := b.Context(), s.Ask(apptest.Refund("5"))
		old, id := s.Call(first.Calls[0].ID), first.ConversationID
		analyze := func() {
			if s.Database.URL != "" {
				_, err := s.Database.Raw(b).Exec(`VACUUM ANALYZE`) // as autovacuum would have
				require.NoError(b, err)
			}
		}
		for batch := range rows / 100 {
			if batch == 5 {
				analyze()
			}
			require.NoError(b, s.DB.Tx(ctx, func(tx *store.Tx) (err error) {
				for i := 0; i < 100 && err == nil; i++ {
					run, c := first, old
					run.ID, c.ID = approval.NewID("run"), approval.NewID("call")
					c.RunID = run.ID
					c.Step, err = tx.NextSeq(ctx, id)
					hello := approval.Message{RunID: run.ID, Speaker: approval.SpeakerUser, Text: "Hello."}
					err = cmp.Or(err, tx.AppendMessage(ctx, id, hello), tx.InsertRun(ctx, run), tx.InsertCall(ctx, c))
				}
				return err
			}))
		}
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}})
		require.Equal(b, approval.RunPaused, s.Say("customer", id, "More.").Status)
		analyze()
		for _, reader := range []string{"customer", "manager"} {
			follower, err := s.Inbox.Follow(ctx, s.Actor(reader), id)
			require.NoError(b, err)
			_, err = follower.Read(ctx, s.Policy.Snapshot())
			require.NoError(b, err)
			b.Run(reader, func(b *testing.B) {
				for b.Loop() {
					reading, err := follower.Read(ctx, s.Policy.Snapshot())
					require.NoError(b, err)
					_, err = follower.WithCalls(ctx, s.Policy.Snapshot(), reading.Runs[0])
					require.NoError(b, err)
				}
			})
		}
	})
}
