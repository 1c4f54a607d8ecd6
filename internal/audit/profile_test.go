package audit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/llm/llmtest"
)

func TestAProfileIsExportedWithItsCallsAndErasedEverywhere(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		const secret = "zq-secret"
		s := apptest.New(t, database, `
tools: {issue_refund: {http: {body: {account: "{{ requester.profile.account }}"}}}}
rules:
  - {name: sum, tools: ["*"], total: {per: requester.profile.account, within: 24h}, then: review, standing: {per: requester.profile.account, max: 24h}}`)
		ctx, profile := t.Context(), approval.Profile{"account": secret}
		guest := s.Guest(s.Client("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: apptest.AppUser, Profile: profile})
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("50")}}, llmtest.Step{Calls: []llmtest.Call{apptest.Refund("40")}})
		run, err := guest.WithKey("1").Waiting().Send(ctx, apptest.NewRun{Message: "Refund me."})
		require.NoError(t, err)
		s.Decide("manager", run.Calls[0].ID, apptest.ApproveStanding("50", 5))
		require.Equal(t, approval.RunCompleted, s.Continuation(run.ID).Status)
		s.Decide("manager", s.ProposeWith(profile, "issue_refund", apptest.RefundOf("30")).ID, apptest.Reject("No."))

		calls := callsOf(t, export(t, s.Audit, audit.JSONL, audit.Filter{}))
		require.Len(t, calls, 3)
		for _, c := range calls {
			assert.Equal(t, profile, c.Profile)
		}
		trust := proof.Trust{Key: s.Audit.PublicKey()}
		_, err = verifyPack(ctx, export(t, s.Audit, audit.Pack, audit.Filter{}), trust)
		require.NoError(t, err)
		require.ElementsMatch(t, []string{"audit_contents", "calls", "chat_sessions", "runs", "standing_approvals"}, tablesWith(t, database, secret))

		_, err = s.Audit.Erase(ctx, apptest.AppUser)
		require.NoError(t, err)
		assert.Empty(t, tablesWith(t, database, secret))
		_, err = verifyPack(ctx, export(t, s.Audit, audit.Pack, audit.Filter{}), trust)
		require.NoError(t, err)

		silent := s.Guest(s.Client("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: "Silent@Example.com", Profile: profile})
		_, err = s.Audit.Erase(ctx, "Silent@Example.com")
		require.NoError(t, err, "a session is all that there is of them")
		assert.Empty(t, tablesWith(t, database, secret))
		_, err = silent.Send(ctx, apptest.NewRun{Message: "Hello."})
		assert.ErrorContains(t, err, "401")
	})
}
