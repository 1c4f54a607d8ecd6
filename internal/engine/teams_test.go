package engine_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

func listed(s *apptest.Stack, name string, f approval.CallFilter) []string {
	s.T.Helper()
	page, err := s.Calls(name, f)
	require.NoError(s.T, err)
	return idsOf(page.Calls)
}

func idsOf(calls []approval.Call) (ids []string) {
	for _, c := range calls {
		ids = append(ids, c.ID)
	}
	return ids
}

func TestACallsTeamIsItsToolsOrElseItsAgents(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t), `
agents: {billing: {team: " Back Office "}}
tools: {send_email: {team: "{{ args.team }}"}}`)
	require.Equal(t, "back office", s.Propose("customer", "lookup_order", `{"order":"1"}`).Team)
	require.Equal(t, "back office", s.Propose("customer", "no_such_tool", `{}`).Team)
	require.Empty(t, askRefund(s, "nowhere", "10").Team, "the tool's beats the agent's, also where it fails")
	for value, team := range map[string]string{
		`" MÜNCHEN "`: "münchen", `7`: "7", `""`: "", `null`: "", `["eu"]`: "", `{}`: "", `"` + strings.Repeat("x", 321) + `"`: "",
	} {
		require.Equal(t, team, s.Propose("customer", "send_email", `{"team":`+value+`}`).Team, value)
	}
	require.Empty(t, s.Propose("customer", "send_email", `{"team":"e`).Team)
}

func TestAGrantWithTeamsCoversOnlyTheirCalls(t *testing.T) {
	inTeams(t, `roles: {anywhere: {approve: [{tools: [issue_refund], teams: ["*"]}]}}`, func(t *testing.T, s *apptest.Stack) {
		s.SetRoles("manager", "anywhere")
		small, large, us, none := askRefund(s, "EU-1", "10"), askRefund(s, "EU-2", "15000"), askRefund(s, "US-1", "15000"), askRefund(s, "1", "15000")
		for name, want := range map[string][]approval.Call{
			"eu": {large, small}, "us": {us}, "manager": {us, large, small}, "director": {none, us, large, small},
		} {
			require.Equal(t, idsOf(want), listed(s, name, approval.CallFilter{}), name)
		}
		require.Equal(t, []string{large.ID, small.ID}, listed(s, "auditor", approval.CallFilter{Team: " EU "}))
		require.Empty(t, listed(s, "us", approval.CallFilter{Team: "eu"}))
		for _, c := range []approval.Call{small, large, none} {
			_, err := s.Inbox.Call(t.Context(), s.Actor("us"), c.ID)
			refused(t, approval.NotFound, err)
			refused(t, approval.NotFound, decide(s, "us", c.ID, apptest.Reject("")))
		}
	})
}

func TestAnEditWorksTheTeamOutAgain(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	c, moved := askRefund(s, "EU-1", "15000"), apptest.RefundOn("US-1", "15000")
	s.Decide("eu", c.ID, apptest.Approve())
	refused(t, approval.Forbidden, decide(s, "eu", c.ID, apptest.Edit(moved)))
	_, err := s.Inbox.PreviewEdit(t.Context(), s.Actor("eu"), c.ID, approval.Arguments(moved))
	refused(t, approval.Forbidden, err)

	require.Equal(t, "us", s.Decide("director", c.ID, apptest.Edit(moved)).Team)
	refused(t, approval.NotFound, decide(s, "eu2", c.ID, onRevision2(apptest.Approve())))
	require.Equal(t, approval.Succeeded, s.Finished(s.Decide("us", c.ID, onRevision2(apptest.Approve())).ID).Outcome)
}

func TestATotalCountsEveryTeamAndShowsOnlyTheReaders(t *testing.T) {
	inTeams(t, "", func(t *testing.T, s *apptest.Stack) {
		eu, none, beyond := askRefund(s, "EU-1", "1234"), askRefund(s, "1", "100"), askRefund(s, "US-1", "30000")
		small, c := askRefund(s, "US-2", "7"), askRefund(s, "US-3", "3000")
		for _, name := range []string{"auditor", "us"} {
			in, err := s.Inbox.Inspect(t.Context(), s.Actor(name), c.ID)
			require.NoError(t, err)
			total := in.Call.Total
			if name == "auditor" {
				require.Equal(t, []any{approval.Amount("34341"), 5, false}, []any{total.Amount, total.Count, total.Partial})
				require.Equal(t, idsOf([]approval.Call{small, beyond, none, eu}), idsOf(in.InTotal))
				continue
			}
			require.Equal(t, []any{approval.Amount("33007"), 3, true}, []any{total.Amount, total.Count, total.Partial})
			require.Equal(t, []string{small.ID}, total.Calls, "the one beyond their limit counts, and is not named")
			require.Empty(t, total.OtherTeams)
			require.Equal(t, []string{small.ID}, idsOf(in.InTotal))
			require.Equal(t, []string{small.ID}, idsOf(in.Recent))
		}
		require.Equal(t, []string{small.ID}, s.Decide("us", c.ID, apptest.Approve()).Total.Calls)
	})
}

func TestARunShowsAReviewerNoCallOfAnotherTeam(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	run := s.Ask(lookup(), refundOn("EU-1", "3000"), refundOn("US-1", "3000"), refundOn("EU-2", "10"))
	want := []string{run.Calls[0].ID, run.Calls[2].ID}
	seen, err := s.Inbox.Run(t.Context(), s.Actor("us"), run.ID)
	require.NoError(t, err)
	require.Equal(t, want, idsOf(seen.Calls))
	runs, _ := s.Transcript("us", run.ConversationID)
	require.Equal(t, want, idsOf(runs[0].Calls))

	err = resume(s, "us", run.ID, decisions{want[1]: apptest.Approve()})
	refused(t, approval.Mismatch, err)
	require.ErrorContains(t, err, "one by one")
	require.NotContains(t, err.Error(), run.Calls[1].ID)
	refused(t, approval.NotFound, resume(s, "us", run.ID, decisions{engine.Rest: apptest.Approve()}))
	require.Empty(t, s.Call(want[1]).Reviews)

	s.Model.Script(llmtest.Step{Text: "Done."})
	s.Decide("eu", run.Calls[1].ID, apptest.Reject("No."))
	s.Decide("us", want[1], apptest.Approve())
	require.ErrorContains(t, resume(s, "us", run.ID, decisions{engine.Rest: apptest.Approve()}), "approved by us@")
	s.Continuation(run.ID)
}

func TestARunShowsCommentsOnlyToTheTwoSidesOfTheirCall(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	run := s.Ask(refundOn("EU-1", "3000"), refundOn("EU-2", "15000"))
	s.Comment("eu", run.Calls[0].ID, "Why?")
	for name, want := range map[string]int{"customer": 1, "eu2": 1, "auditor": 1, "director": 0} {
		seen, err := s.Inbox.Run(t.Context(), s.Actor(name), run.ID)
		require.NoError(t, err)
		require.Len(t, seen.Calls[0].Comments, want, name)
	}
}

func TestARefusedEditTellsNothingOfAnotherTeamsFacts(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t), `
rules:
  - {name: over, tools: [issue_refund], when: "facts.region == 'EU' && args.amount > 500", then: block}
  - {name: own, tools: [issue_refund], when: "facts.region == 'EU' && args.amount > 50", then: confirm}`)
	c := askRefund(s, "US-1", "3000")
	for _, amount := range []string{"1000", "100", "10"} {
		require.EqualError(t, decide(s, "us", c.ID, apptest.Edit(apptest.RefundOn("EU-1", amount))), approval.ErrAnotherTeam().Error())
	}
}

func TestACallWhoseTeamChangesWhileItWaitsDoesNotRun(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t), `tools: {issue_refund: {facts: {refresh: true}}}`)
	c := askRefund(s, "EU-1", "3000")
	s.Shop.Handle("facts", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"region":"us"}`, http.StatusOK) })
	c = s.Finished(s.Decide("eu", c.ID, apptest.Approve()).ID)
	require.Equal(t, approval.NotRun, c.Outcome)
	require.Contains(t, c.Result, "another team")
	require.Empty(t, s.Shop.Ledger())
}
