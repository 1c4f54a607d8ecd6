package audit_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/engine"
	"countersign/migrations"
)

const tiers = `
rules:
  - {name: huge, tools: [issue_refund], when: args.amount > 50 * 100, then: review, approvals: 2}
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review}
  - {name: own-account, tools: [close_account], then: confirm}
  - {name: routine, tools: [issue_refund], then: allow}`

func refund(s *apptest.Stack, amount string) string {
	return s.Propose("customer", "issue_refund", apptest.RefundOf(amount)).ID
}

func onRevision(revision int, r engine.NewReview) engine.NewReview {
	r.Revision = revision
	return r
}

// heldCalls has the rule huge hold 15 calls. Ten are approved, the first of them at once by one
// of its two reviewers, and five are edited below it, the first at once. A customer confirms ten more.
func heldCalls(t *testing.T, s *apptest.Stack) (approved, edited, confirmed []string) {
	approved = []string{refund(s, "6000")}
	s.Decide("manager", approved[0], apptest.Approve())
	edited = []string{refund(s, "7000")}
	s.Decide("manager", edited[0], apptest.Edit(apptest.RefundOf("3000")))
	for range 10 {
		confirmed = append(confirmed, s.Decide("customer", s.Propose("customer", "close_account", `{}`).ID, apptest.Approve()).ID)
		s.Finished(confirmed[len(confirmed)-1])
	}
	for _, amount := range []string{"6001", "6002", "6003", "6004", "6005", "6006", "6007", "6008", "6009"} {
		approved = append(approved, refund(s, amount))
	}
	for _, amount := range []string{"7001", "7002", "7003", "7004"} {
		edited = append(edited, refund(s, amount))
	}
	s.Finished(edited[0])
	s.Advance(11 * time.Second)
	for _, id := range approved[1:] {
		s.Decide("manager", id, apptest.Approve())
	}
	for _, id := range approved {
		s.Decide("manager2", id, apptest.Approve())
	}
	for i, amount := range []string{"3001", "3002", "3003", "100"} {
		s.Decide("manager", edited[i+1], apptest.Edit(apptest.RefundOf(amount)))
	}
	require.NoError(t, s.Audit.Seal(t.Context()))
	return approved, edited, confirmed
}

// asFirstReleased undoes the audit's migration, and miscounts as that release did.
const asFirstReleased = `
	DROP INDEX calls_hasty;
	CREATE INDEX calls_hasty ON calls (id);
	ALTER TABLE calls DROP COLUMN hasty;
	ALTER TABLE daily_decisions DROP COLUMN own;
	UPDATE daily_decisions SET rule = 'large' WHERE decision = 'edited';
	UPDATE daily_decisions SET in_10 = calls WHERE rule = 'own-account' AND decision = 'approved';`

func TestFiguresAreTheSameForCallsFromBeforeTheMigration(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database, tiers)
		approved, edited, confirmed := heldCalls(t, s)
		check := func() string {
			auditor := pagetest.SignedIn(t, s, "auditor")
			overview := auditor.Get("/audit/overview").Text()
			assert.Regexp(t, `Approved unchanged 67% of 15 that a reviewer decided .* Under 10 s 1 .* huge 67% 10 approved, 5 edited `+
				`own-account 100% 10 approved · 10 decided by the requester`, overview)
			assert.NotContains(t, overview, "Only ever a yes")
			assert.Equal(t, []string{edited[0], approved[0]}, listed(auditor, "/audit/exceptions?list=hasty"))
			assert.Contains(t, auditor.Get("/audit/calls/"+confirmed[0]).Text(), "Confirmed by customer@example.com")
			return overview
		}
		counted := check()

		dialect := "postgres"
		if database.URL == "" {
			dialect = "sqlite"
		}
		migration, err := migrations.Files.ReadFile(dialect + "/006_audit.sql")
		require.NoError(t, err)
		for _, id := range append(approved, edited...) {
			s.Finished(id)
		}
		_, err = database.Raw(t).Exec("BEGIN;" + asFirstReleased + string(migration) + "COMMIT;")
		require.NoError(t, err)
		assert.Equal(t, counted, check())
	})
}

// anotherShop has other thresholds, and takes another argument for the amount.
const anotherShop = `
tools:
  issue_refund:
    parameters: {properties: {fee: {type: number}}}
    amount: {argument: fee, currency: USD}
rules:
  - {name: large, tools: [issue_refund], when: amount > 100, then: review}
  - {name: routine, tools: [issue_refund], then: allow}`

func TestHistoryDoesNotFollowTheConfiguration(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database, tiers)
		raise := func(amount string) string {
			return s.Decide("manager", refund(s, amount), apptest.Edit(apptest.RefundOf("9000"))).ID
		}
		waiting, rejected, undone := raise("3000"), raise("3001"), raise("3002")
		s.Decide("manager2", rejected, onRevision(2, apptest.Reject("No.")))
		s.Finished(s.Decide("manager2", undone, onRevision(2, apptest.Edit(apptest.RefundOf("2500")))).ID)
		s.Finished(s.Decide("manager", refund(s, "3003"), apptest.Edit(apptest.RefundOf("2501"))).ID)
		near := []string{refund(s, "1990"), refund(s, "1991")}
		for _, id := range append(near, refund(s, "95"), refund(s, "96")) {
			s.Finished(id)
		}
		require.NoError(t, s.Audit.Seal(t.Context()))

		auditor, pages := pagetest.SignedIn(t, s, "auditor"), map[string]string{}
		for _, path := range []string{"/audit", "/audit/overview", "/audit/exceptions?list=edited-up", "/audit/calls/" + undone} {
			pages[path] = auditor.Get(path).Text()
		}
		assert.Equal(t, []string{undone, rejected, waiting}, listed(auditor, "/audit/exceptions?list=edited-up"))
		assert.Contains(t, pages["/audit/exceptions?list=edited-up"], "Asked for 3,002.00 EUR Edited to 9,000.00 EUR 2,500.00 EUR")
		assert.Regexp(t, `Needed before 1 approval Needs now 2 approvals .* falls under the rule “huge”.* no longer count`, pages["/audit/calls/"+undone])

		s.Reload(anotherShop)
		for path, was := range pages {
			assert.Equal(t, was, auditor.Get(path).Text(), path)
		}
		for _, fee := range []string{"1990", "97", "98"} {
			if c := s.Propose("customer", "issue_refund", `{"order":"A2","amount":1,"fee":`+fee+`}`); c.Decision == approval.Allowed {
				near = append(near, c.ID)
			}
		}
		assert.ElementsMatch(t, near, listed(auditor, "/audit/exceptions?list=series"))
		assert.Regexp(t, `Thresholds: 100.00 USD .* Under earlier rules: 5,000.00 EUR \(Issue refund\); 2,000.00 EUR`, auditor.Get("/audit/exceptions?list=series").Text())

		_, err := s.Audit.Erase(t.Context(), apptest.Email("customer"))
		require.NoError(t, err)
		assert.Equal(t, []string{waiting}, listed(auditor, "/audit/exceptions?list=edited-up"))
		assert.Empty(t, listed(auditor, "/audit?q=3002"))
	})
}

func TestAThresholdFromTheEnvironmentOutlivesOtherChanges(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	s.Env["LIMIT"] = "500"
	s.Reload(`rules: [{name: large, tools: [issue_refund], when: "amount > ${LIMIT}", then: review}, {name: routine, tools: ["*"], then: allow}]`)
	near := []string{s.Finished(refund(s, "499")).ID, s.Finished(refund(s, "498")).ID}
	s.Reload(`roles: {intern: {use: [support]}}`)
	assert.ElementsMatch(t, near, listed(pagetest.SignedIn(t, s, "auditor"), "/audit/exceptions?list=series"))
}

func TestAnAgentIsFoundByItsFormerName(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	before := s.Finished(refund(s, "10")).ID
	s.Reload(`agents: {billing: null, Billing: {tools: [issue_refund]}}`)
	auditor := pagetest.SignedIn(t, s, "auditor")
	assert.Contains(t, auditor.Get("/audit").Body, `<option value="billing"`)
	assert.Equal(t, []string{before}, listed(auditor, "/audit?agent=billing"))
	assert.Contains(t, auditor.Get("/audit/export?format=csv&agent=billing").Body, before)
}

func TestTimelinesSayWhoDidWhat(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), tiers)
	auditor := pagetest.SignedIn(t, s, "auditor")
	timeline := func(id string) string { return auditor.Get("/audit/calls/" + id).Text() }

	declined := s.Decide("customer2", s.Propose("customer2", "close_account", `{}`).ID, apptest.Reject("")).ID
	confirmed := s.Finished(s.Decide("customer2", s.Propose("customer2", "close_account", `{}`).ID, apptest.Approve()).ID).ID
	assert.Contains(t, timeline(declined), "Declined by customer2@example.com")
	_, err := s.Audit.Erase(t.Context(), apptest.Email("customer2"))
	require.NoError(t, err)
	assert.Regexp(t, `Requester \(erased\) .* Confirmed`, timeline(confirmed))
	assert.Regexp(t, `Confirmed by the requester .* Declined by the requester`, auditor.Get("/audit").Text())

	s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Bank timed out", http.StatusBadGateway) })
	settled := s.Finished(refund(s, "10")).ID
	_, err = s.Engine.Settle(t.Context(), s.Actor("manager"), settled, engine.NewFinding{Outcome: approval.Failed, Reason: "No payout.", Note: "Asked Priya"})
	require.NoError(t, err)
	assert.Regexp(t, `Settled as failed by manager@example.com .* Reason No payout. Staff note Asked Priya Earlier result .*Bank timed out`, timeline(settled))
	assert.Equal(t, []string{settled}, listed(auditor, "/audit?q=priya"))

	for _, step := range []struct{ gone, requester string }{{"%Asked Priya%", "customer@example.com"}, {"%" + settled + "%", "(damaged)"}} {
		_, err = s.Database.Raw(t).Exec(`DELETE FROM audit_contents WHERE body LIKE $1`, step.gone)
		require.NoError(t, err)
		assert.Contains(t, timeline(settled), "Requester "+step.requester)
		assert.NotContains(t, timeline(settled), "erased")
	}
}

func TestAnErasedTimelineDoesNotCallAnApproverTheEditor(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), tiers)
	id := refund(s, "7000")
	s.Decide("manager", id, apptest.Edit(apptest.RefundOf("6000")))
	s.Decide("manager2", id, onRevision(2, apptest.Approve()))
	s.Finished(id)
	_, err := s.Audit.Erase(t.Context(), apptest.Email("customer"))
	require.NoError(t, err)
	assert.Contains(t, pagetest.SignedIn(t, s, "auditor").Get("/audit/calls/"+id).Text(), "Approved as edited by manager2@example.com")
}
