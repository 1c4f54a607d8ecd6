package engine_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

// inTeams runs the test on a new stack with apptest.Teams for each database.
func inTeams(t *testing.T, overlay string, test func(*testing.T, *apptest.Stack)) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) { test(t, apptest.NewTeams(t, db, overlay)) })
}

func askRefund(s *apptest.Stack, order, amount string) approval.Call {
	s.T.Helper()
	return s.Propose("customer", "issue_refund", apptest.RefundOn(order, amount))
}

func refundOn(order, amount string) llmtest.Call {
	return llmtest.Call{Name: "issue_refund", Arguments: apptest.RefundOn(order, amount)}
}

func standingOf(s *apptest.Stack, name string) []approval.Standing {
	s.T.Helper()
	page, err := s.Inbox.StandingApprovals(s.T.Context(), s.Actor(name), "", 0)
	require.NoError(s.T, err)
	return page.Standing
}

// give has eu approve a refund of 3000 on the order, and later ones up to 4000.
func give(s *apptest.Stack, order string, uses int) approval.Standing {
	s.T.Helper()
	s.Finished(s.Decide("eu", askRefund(s, order, "3000").ID, apptest.ApproveStanding("4000", uses)).ID)
	return standingOf(s, "eu")[0]
}

// largeRule is the rule of apptest.Teams with other keys.
func largeRule(keys string) string {
	return `rules: [{name: large, tools: [issue_refund], then: review, ` + keys + `}, {name: routine, tools: ["*"], then: allow}]`
}

func TestAStandingApprovalCoversOnlyCallsLikeItsOwn(t *testing.T) {
	inTeams(t, "", func(t *testing.T, s *apptest.Stack) {
		given := give(s, "EU-1", 2)
		byApp, _, err := s.Engine.Propose(t.Context(), s.Actor("app"), engine.Proposal{
			Agent: "billing", Tool: "issue_refund", Arguments: apptest.RefundOn("EU-1", "2500"), OnBehalfOf: apptest.Email("customer"),
		})
		require.NoError(t, err)
		for what, c := range map[string]approval.Call{
			"order":     askRefund(s, "EU-2", "2500"),
			"amount":    askRefund(s, "EU-1", "4000.01"),
			"rule":      askRefund(s, "EU-1", "15000"),
			"requester": s.Propose("customer2", "issue_refund", apptest.RefundOn("EU-1", "2500")),
			"via":       byApp,
			"agent":     s.Ask(refundOn("EU-1", "2500")).Calls[0],
		} {
			require.Equal(t, approval.Pending, c.Decision, what)
		}
		for _, amount := range []string{"4000", "2001"} {
			c := s.Finished(askRefund(s, "EU-1", amount).ID)
			require.Equal(t, []any{approval.Approved, approval.Succeeded, time.Time{}}, []any{c.Decision, c.Outcome, c.ExpiresAt})
			require.Equal(t, []approval.Review{{
				Reviewer: apptest.Email("eu"), Role: "eu-manager", Standing: given.ID, Channel: approval.ChannelStanding,
				Action: approval.Approve, Revision: 1, At: c.RequestedAt,
			}}, c.Reviews)
			require.Equal(t, []approval.EventType{approval.EventProposed, approval.EventStandingUsed, approval.EventStarted, approval.EventFinished}, s.History(c.ID))
		}
		require.Equal(t, approval.Pending, askRefund(s, "EU-1", "2500").Decision, "it is used up")
		require.Zero(t, standingOf(s, "eu")[0].UsesLeft)
		require.Len(t, s.Shop.Ledger(), 3)

		give(s, "EU-3", 5)
		s.Advance(24 * time.Hour)
		require.Equal(t, approval.Pending, askRefund(s, "EU-3", "2500").Decision, "its time is up")
		require.Empty(t, standingOf(s, "eu"))
	})
}

func TestACoveredCallPausesNothing(t *testing.T) {
	inTeams(t, "", func(t *testing.T, s *apptest.Stack) {
		first := s.Ask(refundOn("EU-1", "3000"))
		s.Model.Script(llmtest.Step{Text: "Done."})
		s.Decide("eu", first.Calls[0].ID, engine.NewReview{Action: approval.Approve, Standing: &engine.NewStanding{For: " 1D "}})
		s.Continuation(first.ID)
		given := standingOf(s, "eu")[0]
		require.Equal(t, []any{approval.Amount("3000"), 10}, []any{given.UpTo, given.UsesLeft})

		s.Model.Script(callsOf(refundOn("EU-1", "2500")), llmtest.Step{Text: "Done again."})
		run := s.Say("customer", "", "Again.")
		require.Equal(t, []any{approval.RunCompleted, approval.Succeeded}, []any{run.Status, run.Calls[0].Outcome})

		mixed := s.Ask(refundOn("EU-2", "2600"), refundOn("EU-1", "2600"))
		require.Equal(t, []any{approval.RunPaused, approval.Succeeded}, []any{mixed.Status, mixed.Calls[1].Outcome})
		s.Model.Script(llmtest.Step{Text: "Both done."})
		require.NoError(t, resume(s, "eu", mixed.ID, decisions{engine.Rest: apptest.Approve()}))
		require.Len(t, s.Continuation(mixed.ID).Calls, 1)
		require.Len(t, s.Shop.Ledger(), 4)
	})
}

func TestAStandingApprovalThatIsRefusedApprovesNothing(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	s.Lend("eu", "us", 24*time.Hour)
	c, huge := askRefund(s, "EU-1", "3000"), askRefund(s, "EU-1", "15000")
	asking := func(lasts string, upTo approval.Amount, uses int) engine.NewReview {
		r := apptest.ApproveStanding(upTo, uses)
		r.Standing.For = lasts
		return r
	}
	for _, r := range []engine.NewReview{
		asking("", "", 1), asking("0", "", 1), asking("7d1s", "", 1), asking("1h", "", 0), asking("1h", "", 101),
		asking("1h", "-1", 1), asking("1h", "1e999999999", 1),
		{Action: approval.Reject, Standing: &engine.NewStanding{For: "1h"}},
	} {
		refused(t, approval.InvalidDecisions, decide(s, "eu", c.ID, r))
	}
	refused(t, approval.InvalidDecisions, decide(s, "eu", huge.ID, asking("1h", "", 1)))
	refused(t, approval.Forbidden, decide(s, "eu", c.ID, asking("1h", "20000.01", 1)))
	refused(t, approval.Forbidden, decide(s, "us", c.ID, asking("1h", "", 1)))
	s.Advance(4 * time.Hour)
	require.NoError(t, s.Engine.Attend(t.Context(), c.ID))
	refused(t, approval.Forbidden, decide(s, "director", c.ID, asking("1h", "", 1)))

	require.Empty(t, slices.Concat(s.Call(c.ID).Reviews, s.Call(huge.ID).Reviews))
	require.Empty(t, standingOf(s, "auditor"))
	s.Decide("eu", c.ID, asking("7d", "20000", 100))
}

func TestAStandingApprovalCoversNothingDoubtful(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t),
		`tools: {issue_refund: {parameters: {required: [order], properties: {amount: {exclusiveMinimum: null}}}}}`,
		largeRule(`when: "args.?n.orValue(1) / args.?d.orValue(1) > 0", standing: {per: args.key, max: 7d}`))
	propose := func(more string) approval.Call {
		return s.Propose("customer", "issue_refund", `{"order":"EU-1"`+more+`}`)
	}
	s.Finished(s.Decide("eu", propose(`,"key":1,"amount":10`).ID, apptest.ApproveStanding("100", 10)).ID)
	for _, more := range []string{`,"key":1`, `,"key":1,"amount":-5`, `,"amount":5`, `,"key":1,"amount":5,"d":0`} {
		c := propose(more)
		require.Equal(t, approval.Pending, c.Decision, more)
		refused(t, approval.InvalidDecisions, decide(s, "director", c.ID, apptest.ApproveStanding("", 1)))
	}

	s.Shop.Handle("issue_refund", apptest.Drop)
	require.Equal(t, approval.Unknown, s.Finished(propose(`,"key":1,"amount":7`).ID).Outcome)
	require.Equal(t, approval.Pending, propose(`,"key":1,"amount":7`).Decision, "its twin is in doubt")

	s.SetRoles("eu", "us-manager")
	require.Equal(t, approval.Pending, propose(`,"key":1,"amount":8`).Decision, "its giver could not approve it")
	s.SetRoles("eu", "eu-manager")
	s.Disable("eu")
	require.Equal(t, approval.Pending, propose(`,"key":1,"amount":9`).Decision)
	require.Equal(t, 9, standingOf(s, "auditor")[0].UsesLeft)
}

func TestACoveredCallDoesNotRunAfterItsTwinComesIntoDoubt(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	first := s.Ask(refundOn("EU-1", "3000"))
	s.Model.Script(llmtest.Step{Text: "Done."})
	s.Decide("eu", first.Calls[0].ID, apptest.ApproveStanding("", 5))
	s.Continuation(first.ID)
	s.Shop.Handle("issue_refund", apptest.Drop)
	s.Model.Script(callsOf(refundOn("EU-1", "2500"), refundOn("EU-1", "2500")), llmtest.Step{Text: "Sorry."})
	calls := s.Say("customer", "", "Twice.").Calls
	require.Equal(t, []approval.Outcome{approval.Unknown, approval.NotRun}, []approval.Outcome{calls[0].Outcome, calls[1].Outcome})
	require.Len(t, s.Shop.Ledger(), 2)
}

func TestAStandingApprovalEndsForGoodWithItsRule(t *testing.T) {
	const keys = `when: args.amount > 2000, standing: {per: args.order, max: 7d}`
	inTeams(t, largeRule(keys), func(t *testing.T, s *apptest.Stack) {
		given := give(s, "EU-1", 5)
		s.Reload(`roles: {bystander: {}}`)
		require.Equal(t, approval.Approved, askRefund(s, "EU-1", "2500").Decision, "another change leaves it")
		s.Reload(largeRule(strings.Replace(keys, "2000", "1000", 1)))
		s.Restart(largeRule(keys))
		require.Equal(t, approval.Pending, askRefund(s, "EU-1", "2600").Decision)
		require.Equal(t, []approval.EventType{approval.EventStandingGiven, approval.EventStandingUsed, approval.EventStandingEnded}, s.History(given.ID))

		give(s, "EU-2", 5)
		s.Reload(`tools: {issue_refund: {amount: {minor_units: true}}}`)
		require.Empty(t, standingOf(s, "eu"), "its limit would mean something else")
	})
}

func TestWhoeverCouldHaveGivenAStandingApprovalSeesAndRevokesIt(t *testing.T) {
	inTeams(t, "", func(t *testing.T, s *apptest.Stack) {
		given := give(s, "EU-1", 5)
		s.Lend("eu", "deputy", time.Hour)
		for name, code := range map[string]approval.Code{
			"us": approval.NotFound, "deputy": approval.NotFound, "director": approval.NotFound,
			"customer": approval.NotFound, "admin": approval.NotFound, "auditor": approval.Forbidden,
		} {
			_, err := s.Engine.Revoke(t.Context(), s.Actor(name), given.ID)
			refused(t, code, err)
			require.Equal(t, code == approval.Forbidden, len(standingOf(s, name)) == 1, name)
		}
		require.Len(t, standingOf(s, "eu2"), 1)
		for range 2 {
			revoked, err := s.Engine.Revoke(t.Context(), s.Actor("eu2"), given.ID)
			require.NoError(t, err)
			require.NotZero(t, revoked.EndedAt)
		}
		require.Equal(t, approval.Pending, askRefund(s, "EU-1", "2500").Decision)
		require.Equal(t, []approval.EventType{approval.EventStandingGiven, approval.EventStandingEnded}, s.History(given.ID))
	})
}

// raceRefunds proposes refunds on the order all at once, beside the rival, and returns how many were approved.
func raceRefunds(s *apptest.Stack, order string, n int, rival func() error) (approved int) {
	s.T.Helper()
	customer, calls, errs := s.Actor("customer"), make([]approval.Call, n), make([]error, n+1)
	var racing sync.WaitGroup
	for i := range calls {
		racing.Go(func() {
			asked := engine.Proposal{Agent: "billing", Tool: "issue_refund", Arguments: apptest.RefundOn(order, strconv.Itoa(2100+i))}
			calls[i], _, errs[i] = s.Engine.Propose(s.T.Context(), customer, asked)
		})
		if i == n/2 {
			racing.Go(func() { errs[n] = rival() })
		}
	}
	racing.Wait()
	require.NoError(s.T, errors.Join(errs...))
	for _, c := range calls {
		if c.Decision == approval.Approved {
			approved++
			s.Finished(c.ID)
		}
	}
	return approved
}

// No total here, whose lock would put the calls in line by itself.
const standingOnly = `when: args.amount > 2000, standing: {per: args.order, max: 7d}`

func TestARaceCannotExceedTheUses(t *testing.T) {
	inTeams(t, largeRule(standingOnly), func(t *testing.T, s *apptest.Stack) {
		for uses := 1; uses <= 3; uses++ {
			order := "EU-" + strconv.Itoa(uses)
			give(s, order, uses)
			require.Equal(t, uses, raceRefunds(s, order, 10, func() error { return nil }))
		}
		require.Len(t, s.Shop.Ledger(), 3+1+2+3)
	})
}

func TestNoUseFollowsARevocationThatItRacedWith(t *testing.T) {
	inTeams(t, largeRule(standingOnly), func(t *testing.T, s *apptest.Stack) {
		for round := range 4 {
			order := "EU-" + strconv.Itoa(round)
			given, revoker := give(s, order, 100), s.Actor("eu2")
			var revoked approval.Standing
			approved := raceRefunds(s, order, 10, func() (err error) {
				revoked, err = s.Engine.Revoke(t.Context(), revoker, given.ID)
				return err
			})
			require.Equal(t, 100-revoked.UsesLeft, approved)
			history := s.History(given.ID)
			require.Len(t, history, approved+2)
			require.Equal(t, approval.EventStandingEnded, history[approved+1])
		}
	})
}

func TestExplainingACallUsesNoStandingApproval(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	give(s, "EU-1", 1)
	asked := trial("billing", "2500")
	asked.Arguments = apptest.RefundOn("EU-1", "2500")
	c, err := s.Engine.Explain(t.Context(), asked)
	require.NoError(t, err)
	require.Equal(t, "eu", c.Team)
	require.Equal(t, 1, standingOf(s, "eu")[0].UsesLeft)
}

func TestARestoreEndsLoansAndStandingApprovals(t *testing.T) {
	inTeams(t, "", func(t *testing.T, s *apptest.Stack) {
		give(s, "EU-1", 5)
		s.Lend("eu", "us", time.Hour)
		_, err := s.Restored(t.Context())
		require.NoError(t, err)
		require.Empty(t, s.Actor("us").Loans)
		require.Equal(t, approval.Pending, askRefund(s, "EU-1", "2500").Decision)
	})
}

func TestAReplicaThatIsBehindUsesNoStandingApproval(t *testing.T) {
	old := apptest.NewTeams(t, dbtest.Postgres(t), largeRule(standingOnly))
	give(old, "EU-1", 5)
	old.Replica(strings.Replace(largeRule(standingOnly), "[", "[{name: suspect, tools: [issue_refund], when: args.amount == 2500, then: review}, ", 1))
	require.Equal(t, approval.Pending, askRefund(old, "EU-1", "2500").Decision)
	require.Equal(t, 5, standingOf(old, "eu")[0].UsesLeft)
}
