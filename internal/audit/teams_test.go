package audit_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/engine"
	"countersign/internal/store"
)

// newTeamHistory is a log of two teams, with a loan, a standing approval, an escalation and comments.
func newTeamHistory(t *testing.T, db dbtest.Database) *history {
	h := &history{Stack: apptest.NewTeams(t, db), calls: map[string]string{}}
	refund := func(as, name, order, amount string) string {
		h.calls[as] = h.Propose(name, "issue_refund", apptest.RefundOn(order, amount)).ID
		return h.calls[as]
	}
	h.Finished(h.Decide("eu", refund("given", "customer", "EU-1", "3000"), apptest.ApproveStanding("4000", 3)).ID)
	h.Finished(refund("used", "customer", "EU-1", "3500"))
	h.Lend("eu", "deputy", time.Hour)
	h.Comment("deputy", refund("lent", "customer", "EU-2", "5000"), formula)
	h.Comment("customer", h.calls["lent"], "Yes.\neu@example.com: fine")
	h.Finished(h.Decide("deputy", h.calls["lent"], apptest.Approve()).ID)
	h.Finished(h.Decide("director", refund("moved", "customer", "EU-3", "11000"), apptest.Edit(apptest.RefundOn("US-moved", "10"))).ID)
	h.Finished(refund("us", "customer", "US-kept-apart", "10"))
	refund("escalated", "customer", "APAC-1", "2500")
	h.Finished(refund("erased", "customer2", "EU-4", "10"))
	_, err := h.Audit.Erase(t.Context(), apptest.Email("customer2"))
	require.NoError(t, err)
	h.early, err = h.Audit.Checkpoint(t.Context())
	require.NoError(t, err)
	return h
}

func filterOf(t *testing.T, query string) audit.Filter {
	values, err := url.ParseQuery(query)
	require.NoError(t, err)
	filter, err := audit.ParseFilter(values)
	require.NoError(t, err)
	return filter
}

func TestExportsOfTeams(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		h := newTeamHistory(t, database)

		t.Run("columns", func(t *testing.T) {
			text := export(t, h.Audit, audit.CSV, audit.Filter{})
			assert.Contains(t, string(text), ",verdict,team,escalated_at,reviewed_for,standing_approval,comments,review_channels\r\n")
			rows := rowsOf(t, text)
			assert.Subset(t, rows[0], map[string]string{"team": "eu", "escalated_at": "", "reviewed_for": "", "standing_approval": "", "comments": ""})
			assert.Subset(t, rows[1], map[string]string{"reviewers": "eu@example.com", "standing_approval": h.Call(h.calls["used"]).StandingID()})
			assert.Subset(t, rows[2], map[string]string{"reviewers": "deputy@example.com", "reviewed_for": "eu@example.com"})
			assert.Regexp(t, `^\S+Z deputy@example.com: =HYPERLINK.*\n\S+Z customer@example.com: Yes.\n  eu@example.com: fine$`, rows[2]["comments"])
			assert.Equal(t, []string{"page", "standing"}, []string{rows[0]["review_channels"], rows[1]["review_channels"]})
			assert.NotEmpty(t, rows[5]["escalated_at"])

			book, err := excelize.OpenReader(bytes.NewReader(export(t, h.Audit, audit.XLSX, audit.Filter{Team: "eu"})))
			require.NoError(t, err)
			cells, err := book.GetRows("Decisions")
			require.NoError(t, err)
			require.Len(t, cells, 5)
			assert.Contains(t, cells[3], rows[2]["comments"])
		})

		t.Run("filters", func(t *testing.T) {
			for query, want := range map[string]struct {
				rows, inPack []string
				withheld     int64
			}{
				"team=+EU":                        {[]string{"given", "used", "lent", "erased"}, []string{"given", "used", "lent"}, 4},
				"team=us":                         {[]string{"moved", "us"}, []string{"moved", "us"}, 5},
				"team=us&decision=edited":         {[]string{"moved"}, []string{"moved"}, 0},
				"team=mars":                       {nil, nil, 7},
				"reviewer=eu@example.com":         {[]string{"given", "used", "lent"}, []string{"given"}, 0},
				"reviewer=deputy@example.com":     {[]string{"lent"}, []string{"lent"}, 0},
				"reviewer=eu@example.com&team=us": {nil, nil, 1},
			} {
				filter := filterOf(t, query)
				assert.Equal(t, want.rows, h.named(callsOf(t, export(t, h.Audit, audit.JSONL, filter))), query)
				found, err := h.Audit.Search(t.Context(), account.CommandLine(), audit.Query{Filter: filter})
				require.NoError(t, err)
				assert.ElementsMatch(t, want.rows, h.named(found.Calls), query)

				pack := export(t, h.Audit, audit.Pack, filter)
				report, err := verifyPack(t.Context(), pack, h.trust())
				require.NoError(t, err, query)
				assert.Equal(t, want.withheld, report.Withheld, query)
				assert.Equal(t, want.inPack, h.named(callsOf(t, []byte(unzip(t, pack)[proof.CallsFile]))), query)
			}
			err := h.Audit.Export(t.Context(), account.CommandLine(), audit.Access, audit.Filter{Team: "eu"}, &bytes.Buffer{})
			assert.ErrorContains(t, err, "only from and to")
		})

		t.Run("a pack of one team", func(t *testing.T) {
			original := unzip(t, export(t, h.Audit, audit.Pack, audit.Filter{Team: "eu"}))
			assert.NotContains(t, original[proof.EventsFile], "US-")
			rows, lent := []string{proof.CallsFile, proof.SheetFile}, h.calls["lent"]
			verify := func(change func(files)) (audit.Report, error) {
				f := maps.Clone(original)
				change(f)
				f.resign(t, h.signer())
				return verifyPack(t.Context(), f.zip(t), h.trust())
			}
			withhold := func(f files, id string, onlyLast bool) {
				f.dropLines(`{"id":"`+id+`","agent"`, proof.CallsFile)
				f.dropLines(id, proof.SheetFile)
				f.changeEvents(t, func(l *proof.Line) {
					if l.CallID == id && (l.Last || !onlyLast) {
						l.Salt, l.Content = "", ""
					}
				})
			}
			_, err := verify(func(f files) { f.dropLines(lent, rows...) })
			assert.ErrorContains(t, err, "there is no row for the call")
			_, err = verify(func(f files) { withhold(f, lent, true) })
			assert.ErrorContains(t, err, "does not show the chosen team")
			_, err = verify(func(f files) { f.replace(`"team": "eu"`, `"team": "us"`, proof.ManifestFile) })
			assert.ErrorContains(t, err, "does not show the chosen team")
			report, err := verify(func(f files) { withhold(f, h.calls["used"], false) })
			require.NoError(t, err)
			assert.EqualValues(t, 5, report.Withheld, "a call that is held back whole is counted")
		})

		t.Run("an edit during the export", func(t *testing.T) {
			id := h.Propose("customer", "issue_refund", apptest.RefundOn("MOON-1", "11000")).ID
			var once sync.Once
			var pack bytes.Buffer
			edit := func() { h.Decide("director", id, apptest.Edit(apptest.RefundOn("US-9", "11000"))) }
			require.NoError(t, h.Audit.ExportWithProgress(t.Context(), account.CommandLine(), audit.Pack, audit.Filter{Team: "moon"}, &pack, func(int64) { once.Do(edit) }))
			report, err := verifyPack(t.Context(), pack.Bytes(), h.trust())
			require.NoError(t, err)
			assert.EqualValues(t, 1, report.Manifest.Rows)
			assert.Equal(t, "us", h.Call(id).Team)
		})
	})
}

func standingEnds(t *testing.T, log *audit.Log) (ids []string) {
	for _, row := range rowsOf(t, export(t, log, audit.Access, audit.Filter{})) {
		if row["event"] == string(approval.EventStandingEnded) {
			ids = append(ids, row["subject"])
		}
	}
	return ids
}

func TestErasureTakesCommentsAndStandingApprovals(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		const secret, person = "zq-secret", "user-4711"
		s, ctx := apptest.NewTeams(t, database), t.Context()
		refund := func(order, amount string) approval.Call {
			c, _, err := s.Engine.Propose(ctx, s.Actor("app"), engine.Proposal{
				Agent: "billing", Tool: "issue_refund", Arguments: apptest.RefundOn(order, amount), OnBehalfOf: person,
			})
			require.NoError(t, err)
			return c
		}
		first := refund("EU-"+secret, "3000").ID
		s.Comment("eu", first, "Is it "+secret+"?")
		s.Comment("app", first, "It is "+secret+".")
		s.Finished(s.Decide("eu", first, apptest.ApproveStanding("4000", 5)).ID)
		open := s.Finished(refund("EU-"+secret, "3001").ID).StandingID()
		s.Finished(s.Decide("eu", refund("EU-2"+secret, "3000").ID, apptest.ApproveStanding("4000", 5)).ID)
		revoked := s.Finished(refund("EU-2"+secret, "3001").ID).StandingID()
		_, err := s.Engine.Revoke(ctx, s.Actor("eu"), revoked)
		require.NoError(t, err)
		s.Finished(s.Decide("eu", s.Propose("customer", "issue_refund", apptest.RefundOn("EU-3", "3000")).ID, apptest.ApproveStanding("4000", 5)).ID)
		require.Subset(t, tablesWith(t, database, secret), []string{"audit_contents", "calls", "standing_approvals"})

		erased, err := s.Audit.Erase(ctx, person)
		require.NoError(t, err)
		assert.Equal(t, audit.Erased{Calls: 4, Standing: 2}, erased)
		assert.Equal(t, []string{revoked, open}, standingEnds(t, s.Audit))
		assert.Empty(t, tablesWith(t, database, secret))
		assert.Empty(t, tablesWith(t, database, person))
		for _, format := range audit.Formats() {
			text := export(t, s.Audit, format, audit.Filter{})
			if format.Binary() {
				text, err = json.Marshal(unzip(t, text))
				require.NoError(t, err)
			}
			assert.NotContains(t, string(text), secret, format)
		}
		trust := proof.Trust{Key: s.Audit.PublicKey()}
		_, err = s.Audit.Verify(ctx, trust, audit.VerifyOptions{})
		require.NoError(t, err)
		_, err = verifyPack(ctx, export(t, s.Audit, audit.Pack, audit.Filter{}), trust)
		require.NoError(t, err)
		assert.Equal(t, approval.Approved, s.Propose("customer", "issue_refund", apptest.RefundOn("EU-3", "3001")).Decision, "someone else's stays")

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

func TestNoStandingApprovalOutlivesItsErasedCall(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s, ctx := apptest.NewTeams(t, database), t.Context()
		refund := func(order, amount string) string {
			return s.Propose("customer", "issue_refund", apptest.RefundOn(order, amount)).ID
		}
		for _, order := range []string{"EU-1", "EU-2", "EU-3"} {
			s.Finished(s.Decide("eu", refund(order, "3000"), apptest.ApproveStanding("4000", 5)).ID)
			waiting := refund(order+"b", "3000")
			var erasing sync.WaitGroup
			erasing.Go(func() {
				_, err := s.Audit.Erase(ctx, apptest.Email("customer"))
				assert.NoError(t, err)
			})
			later := refund(order, "3001")
			s.Decide("eu", waiting, apptest.ApproveStanding("4000", 5))
			erasing.Wait()

			left, err := s.DB.OpenStanding(ctx, s.DB.Now())
			require.NoError(t, err)
			for _, standing := range left {
				assert.Equal(t, waiting, standing.CallID)
				assert.NotEqual(t, approval.Erased, s.Call(standing.CallID).Requester)
			}
			if s.Call(later).Decision == approval.Pending {
				s.Decide("eu", later, apptest.Approve())
			}
			assert.Equal(t, approval.Succeeded, s.Finished(later).Outcome, "a use that came first goes through")
			s.Finished(waiting)
		}
		_, err := s.Audit.Erase(ctx, apptest.Email("customer"))
		require.NoError(t, err)
		assert.Empty(t, tablesWith(t, database, "EU-"))
		assert.Len(t, standingEnds(t, s.Audit), 6)
		_, err = s.Audit.Verify(ctx, proof.Trust{}, audit.VerifyOptions{})
		assert.NoError(t, err)
	})
}
