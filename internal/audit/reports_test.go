package audit_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest/bulk"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/store"
)

// The lists and counts come from other tables than the exports, and must agree with them.
func TestReportsAgreeWithTheLog(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		db, log := openLog(t, database)
		ctx, by := t.Context(), account.CommandLine()
		require.NoError(t, bulk.Fill(ctx, db, log, 300))
		calls := callsOf(t, export(t, log, audit.JSONL, audit.Filter{}))
		slices.Reverse(calls)
		middle := audit.Filter{From: calls[250].RequestedAt, To: calls[40].RequestedAt}
		const manager = "manager@example.com"

		for name, c := range map[string]struct {
			search store.Search
			want   func(approval.Call) bool
		}{
			"all":       {store.Search{}, func(approval.Call) bool { return true }},
			"period":    {store.Search{LogFilter: middle}, func(c approval.Call) bool { return middle.Covers(c.RequestedAt) }},
			"requester": {store.Search{Requester: calls[200].Requester}, func(c approval.Call) bool { return c.Requester == calls[200].Requester }},
			"edited":    {store.Search{Lens: store.LensEdited}, func(c approval.Call) bool { return c.Decision == approval.Edited }},
			"reviewer and tool": {
				store.Search{LogFilter: audit.Filter{Reviewer: manager, Tool: "issue_refund"}},
				func(c approval.Call) bool { return c.ReviewedBy(manager) && c.Tool == "issue_refund" },
			},
			"tool and decision": {
				store.Search{LogFilter: audit.Filter{Agent: "billing", Tool: "send_email", Decision: approval.Pending}},
				func(c approval.Call) bool { return c.Tool == "send_email" && c.Decision == approval.Pending },
			},
		} {
			t.Run("every page of "+name, func(t *testing.T) {
				var want, got []string
				for _, call := range calls {
					if c.want(call) {
						want = append(want, call.ID)
					}
				}
				s := c.search
				if s.Limit, s.Window = 7, 20; s.Lens == "" {
					s.Lens = store.LensAll
				}
				for more := true; more; more = s.After != "" {
					found, err := db.SearchCalls(ctx, s)
					require.NoError(t, err)
					for _, call := range found.Calls {
						got = append(got, call.ID)
					}
					s.After = found.Next
				}
				require.NotEmpty(t, want)
				assert.Equal(t, want, got)
			})
		}

		t.Run("every page of a text, with the whole matches of each window first", func(t *testing.T) {
			match := func(c approval.Call) store.Match {
				if strings.HasPrefix(c.Tool, "lookup_") {
					return store.PartialMatch
				}
				return store.WholeMatch
			}
			var want, got []string
			for window := range slices.Chunk(slices.Clone(calls), 40) {
				slices.SortStableFunc(window, func(a, b approval.Call) int { return int(match(b) - match(a)) })
				for _, c := range window {
					if c.Decision == approval.Allowed {
						want = append(want, c.ID)
					}
				}
			}
			s := store.Search{LogFilter: audit.Filter{Decision: approval.Allowed}, Lens: store.LensAll, Limit: 5, Window: 40}
			for more := true; more; more = s.After != "" {
				found, err := db.MatchCalls(ctx, s, match)
				require.NoError(t, err)
				for i, c := range found.Calls {
					got = append(got, c.ID)
					assert.Equal(t, match(c) == store.PartialMatch, i >= len(found.Calls)-found.Partial)
				}
				s.After = found.Next
			}
			assert.Equal(t, want, got)
		})

		t.Run("overview", func(t *testing.T) {
			o, err := log.Overview(ctx, by, audit.Filter{From: db.Now().Add(-bulk.Span - 24*time.Hour)})
			require.NoError(t, err)
			total, large, fast := audit.Counts{}, audit.Counts{}, 0
			for _, c := range calls {
				total[c.Decision]++
				o.Days[c.RequestedAt.Sub(o.First)/(24*time.Hour)][c.Decision]--
				if c.Rule == "large" && c.Decision != approval.Pending {
					large[c.Decision]++
				}
				if len(c.Reviews) > 0 && c.DecidedAt.Sub(c.RequestedAt) < 10*time.Minute {
					fast++
				}
			}
			assert.Equal(t, total, o.Total)
			assert.Equal(t, large, o.Rules["large"].Total)
			assert.Equal(t, fast, o.Waits[0].Calls+o.Waits[1].Calls+o.Waits[2].Calls)
			for _, day := range o.Days {
				for _, left := range day {
					assert.Zero(t, left)
				}
			}
		})

		t.Run("refused attempts, page by page", func(t *testing.T) {
			require.NoError(t, db.Tx(ctx, func(tx *store.Tx) error {
				for range 60 {
					_, err := tx.Log(approval.Event{Type: approval.EventRefused, Actor: manager, Subject: calls[0].ID})
					require.NoError(t, err)
				}
				return nil
			}))
			first, next, err := log.AccessEvents(ctx, by, audit.Query{}, approval.EventRefused)
			require.NoError(t, err)
			second, next, err := log.AccessEvents(ctx, by, audit.Query{After: next}, approval.EventRefused)
			require.NoError(t, err)
			timeline, err := log.Timeline(ctx, by, calls[0].ID)
			require.NoError(t, err)
			assert.Equal(t, []any{50, 10, "", 10}, []any{len(first), len(second), next, timeline.Unlisted})
		})
	})
}
