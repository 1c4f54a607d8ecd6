package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
)

func comment(s *apptest.Stack, name, callID, text string) error {
	_, err := s.Engine.Comment(s.T.Context(), s.Actor(name), callID, text, "")
	return err
}

func TestACommentChangesNothingElseAndNeverReachesTheModel(t *testing.T) {
	inTeams(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(refundOn("EU-1", "3000"))
		before := s.Call(run.Calls[0].ID)
		require.True(t, s.Comment("eu", before.ID, " Which parcel?\r\n").AwaitsAnswer())
		for range 2 {
			c, err := s.Engine.Comment(t.Context(), s.Actor("customer"), before.ID, "The blue parcel.", "key")
			require.NoError(t, err)
			require.True(t, c.HasAnswer())
			require.Nil(t, c.Facts)
		}
		after := s.Call(before.ID)
		require.Len(t, after.Comments, 2)
		require.Equal(t, []string{apptest.Email("eu"), "Which parcel?"}, []string{after.Comments[0].By, after.Comments[0].Text})
		after.Comments = nil
		require.Equal(t, before, after)

		s.Model.Script(llmtest.Step{Text: "Done."})
		s.Decide("eu", before.ID, apptest.Approve())
		s.Continuation(run.ID)
		require.NotContains(t, string(lastRequest(s).Body), "parcel")
		refused(t, approval.AlreadyDecided, comment(s, "customer", before.ID, "Thanks."))
	})
}

func TestWhoMayComment(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	c := askRefund(s, "EU-1", "3000")
	for name, code := range map[string]approval.Code{
		"us": approval.NotFound, "customer2": approval.NotFound, "admin": approval.NotFound, "auditor": approval.Forbidden,
	} {
		refused(t, code, comment(s, name, c.ID, "Hello?"))
	}
	refused(t, approval.BadRequest, comment(s, "eu", c.ID, " \r\n"))
	refused(t, approval.TooLarge, comment(s, "eu", c.ID, strings.Repeat("x", approval.MaxReason+1)))
	for range approval.MaxCommentsOfSide {
		s.Comment("customer", c.ID, "Hello?")
	}
	refused(t, approval.Conflict, comment(s, "customer", c.ID, "Hello?"))
	s.Lend("eu", "us", time.Hour)
	s.Comment("us", c.ID, "The requester cannot use up the reviewers' side.")
	s.Advance(24 * time.Hour)
	refused(t, approval.TooLate, comment(s, "eu", c.ID, "Still there?"))
}

func TestACustomerIsToldOfAWrongIDAndAReviewerOfAMissingScope(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	c := askRefund(s, "EU-1", "3000")
	for name, code := range map[string]approval.Code{"customer2": approval.NotFound, "eu": approval.Forbidden} {
		a := s.Actor(name)
		a.Scopes = []approval.Scope{approval.ScopeUse}
		for _, id := range []string{c.ID, "call_none"} {
			_, err := s.Engine.Comment(t.Context(), a, id, "Why?", "")
			refused(t, code, err)
		}
	}
}
