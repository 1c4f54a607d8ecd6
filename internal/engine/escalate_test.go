package engine_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

func attend(s *apptest.Stack, id string) approval.Call {
	s.T.Helper()
	require.NoError(s.T, s.Engine.Attend(s.T.Context(), id))
	return s.Call(id)
}

func awaitStranded(s *apptest.Stack, want int) {
	s.T.Helper()
	apptest.Eventually(s.T, "the stranded calls are counted", func() bool {
		n, err := s.DB.CountStranded(s.T.Context())
		require.NoError(s.T, err)
		return n == want
	})
}

func TestEscalationAdmitsMoreRolesWhenItsTimeComes(t *testing.T) {
	inTeams(t, "", func(t *testing.T, s *apptest.Stack) {
		c := askRefund(s, "EU-1", "3000")
		s.Advance(3 * time.Hour)
		require.Zero(t, attend(s, c.ID).EscalatedAt)
		refused(t, approval.NotFound, decide(s, "director", c.ID, apptest.Approve()))

		s.Advance(time.Hour)
		escalated := attend(s, c.ID)
		require.NotZero(t, escalated.EscalatedAt)
		require.Equal(t, escalated, attend(s, c.ID), "only once")
		require.Equal(t, c.ExpiresAt, escalated.ExpiresAt)
		for _, name := range []string{"eu", "director"} {
			require.Equal(t, []string{c.ID}, listed(s, name, approval.CallFilter{View: approval.ViewWaiting}))
		}
		s.Reload(`roles: {bystander: {}}`) // so that the last check judges it afresh
		done := s.Finished(s.Decide("director", c.ID, apptest.Edit(apptest.RefundOn("EU-1", "2500"))).ID)
		require.Equal(t, []any{approval.Succeeded, escalated.EscalatedAt}, []any{done.Outcome, done.EscalatedAt})
		require.Contains(t, s.History(c.ID), approval.EventEscalated)
	})
}

func TestEscalationGrantsNothingAndKeepsTheApprovals(t *testing.T) {
	inTeams(t, largeRule(`approvals: 2, reviewers: [eu-manager], escalate: {after: 50ms, to: [director, us-manager]}`), func(t *testing.T, s *apptest.Stack) {
		c := askRefund(s, "EU-1", "3000")
		apptest.Eventually(t, "its job has escalated it", func() bool { return !s.Call(c.ID).EscalatedAt.IsZero() })
		refused(t, approval.NotFound, decide(s, "us", c.ID, apptest.Approve()))
		require.Equal(t, approval.Pending, s.Decide("director", c.ID, apptest.Approve()).Decision)
		require.Equal(t, approval.Succeeded, s.Finished(s.Decide("eu", c.ID, apptest.Approve()).ID).Outcome)
	})
}

func TestACallThatNobodyCanApproveEscalatesAtOnce(t *testing.T) {
	inTeams(t, "", func(t *testing.T, s *apptest.Stack) {
		for why, c := range map[string]approval.Call{
			"no such team":      askRefund(s, "APAC-1", "3000"),
			"their own request": s.Propose("us", "issue_refund", apptest.RefundOn("US-1", "3000")),
		} {
			require.NotZero(t, c.EscalatedAt, why)
		}
		c := askRefund(s, "EU-1", "3000")
		s.Disable("eu")
		require.Zero(t, attend(s, c.ID).EscalatedAt)
		s.SetRoles("eu2", "customer")
		apptest.Eventually(t, "it is escalated", func() bool { return !s.Call(c.ID).EscalatedAt.IsZero() })
		awaitStranded(s, 0)

		s.Disable("director")
		s.Disable("director2")
		awaitStranded(s, 3)
		s.SetRoles("eu2", "eu-manager")
		awaitStranded(s, 2)
	})
}

func TestACallIsStrandedOnceAllWhoMayHaveApproved(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t), largeRule(`approvals: 2, reviewers: [us-manager]`))
	c := askRefund(s, "US-1", "3000")
	require.False(t, s.Call(c.ID).Stranded)
	s.Lend("us", "deputy", time.Hour)
	s.Decide("deputy", c.ID, apptest.Approve())
	require.True(t, s.Call(c.ID).Stranded)

	s.Reload(largeRule(`approvals: 2, reviewers: [us-manager], escalate: {after: 4h, to: [director]}`))
	awaitStranded(s, 0)
	require.Equal(t, approval.Succeeded, s.Finished(s.Decide("director", c.ID, apptest.Approve()).ID).Outcome)
}

func TestACallIsStrandedBetweenItsOldReviewersAndItsNew(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t), largeRule(`reviewers: [eu-manager]`))
	c := askRefund(s, "EU-1", "3000")
	s.Reload(largeRule(`reviewers: [us-manager]`))
	awaitStranded(s, 1)
	s.Reload(largeRule(`reviewers: [us-manager], escalate: {after: 4h, to: [director]}`))
	awaitStranded(s, 0)
	require.Equal(t, approval.Succeeded, s.Finished(s.Decide("director", c.ID, apptest.Approve()).ID).Outcome)
}

func TestAnEscalationStandsInOnlyForItsOwnRulesReviewers(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t), `
rules:
  - {name: broken, tools: [issue_refund], when: "args.amount == 13 && args.missing", then: review, escalate: {after: 1h, to: [director]}}
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review, reviewers: [eu-manager], escalate: {after: 1h, to: [director]}}
  - {name: rest, tools: [issue_refund], then: review, reviewers: [eu-manager], escalate: {after: 9h, to: [director]}}`)
	broken, large := askRefund(s, "EU-1", "13"), askRefund(s, "EU-2", "3000")
	s.Advance(time.Hour)
	require.NotZero(t, attend(s, broken.ID).EscalatedAt)
	refused(t, approval.NotFound, decide(s, "director", broken.ID, apptest.Reject("")))
	require.NotZero(t, attend(s, large.ID).EscalatedAt)
	refused(t, approval.Forbidden, decide(s, "director", large.ID, apptest.Edit(apptest.RefundOn("EU-2", "10"))))

	s.Reload(largeRule(`reviewers: [eu-manager]`))
	refused(t, approval.Forbidden, decide(s, "director", large.ID, apptest.Approve()))
	require.Empty(t, s.Shop.Ledger())
}

func TestTheConfigurationInForceAttendsToWhatAReplicaBehindDid(t *testing.T) {
	old := apptest.NewTeams(t, dbtest.Postgres(t), largeRule(`reviewers: [eu-manager], escalate: {after: 1h, to: [us-manager]}`))
	current := old.Replica(largeRule(`reviewers: [eu-manager], escalate: {after: 1h, to: [deputy]}`), `roles: {deputy: {approve: [{tools: ["*"]}]}}`)
	c := askRefund(old, "APAC-1", "3000")
	apptest.Eventually(t, "it is escalated", func() bool { return !current.Call(c.ID).EscalatedAt.IsZero() })
	require.Equal(t, []string{"deputy"}, current.Call(c.ID).EscalatedTo)
	old.Disable("deputy") // who reviews nothing by its own roles
	awaitStranded(current, 1)
}

func TestACallThatAReloadOvertakesEscalatesByTheNewRules(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t), largeRule(`reviewers: [eu-manager]`))
	s.Shop.Handle("facts", func(w http.ResponseWriter, _ *http.Request) {
		s.Reload(largeRule(`reviewers: [eu-manager], escalate: {after: 1ms, to: [director]}`))
		http.Error(w, `{"region":"eu"}`, http.StatusOK)
	})
	c := askRefund(s, "EU-1", "3000")
	apptest.Eventually(t, "it is escalated", func() bool { return !s.Call(c.ID).EscalatedAt.IsZero() })
}
