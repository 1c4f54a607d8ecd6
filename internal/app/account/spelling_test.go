package account_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/audit"
	"countersign/internal/llm/llmtest"
)

const evaUnicode, evaASCII = "eva@müller.de", "eva@xn--mller-kva.de"

func addEva(t *testing.T, s *apptest.Stack, email string) approval.Actor {
	eva := account.NewUser{Email: email, Password: apptest.Password, Roles: []string{"manager"}}
	require.NoError(t, s.Accounts.AddUser(t.Context(), account.CommandLine(), eva))
	return approval.Actor{Email: email, Roles: eva.Roles, Scopes: approval.Scopes()}
}

func refundFor(t *testing.T, s *apptest.Stack, person string) approval.Call {
	call, err := s.Client("app").Propose(t.Context(),
		apptest.NewCall{Agent: "billing", Tool: "issue_refund", Arguments: approval.Arguments(apptest.RefundOf("5000")), OnBehalfOf: person})
	require.NoError(t, err)
	return call
}

func TestBothSpellingsOfADomainAreOneAccount(t *testing.T) {
	t.Parallel()
	for stored, typed := range map[string]string{evaUnicode: "Eva@XN--MLLER-KVA.de", evaASCII: "Eva@Mu\u0308ller.de"} {
		t.Run(stored, func(t *testing.T) {
			t.Parallel()
			s, ctx := apptest.New(t, dbtest.SQLite(t)), t.Context()
			eva, admin := addEva(t, s, stored), pagetest.SignedIn(t, s, "admin")
			assert.Equal(t, http.StatusSeeOther, pagetest.Anonymous(t, s).SignInWith(typed, apptest.Password).Status)
			assert.Contains(t, admin.Post("/admin/users", "email", typed).Text(), "There is already a user "+stored)
			assert.Contains(t, admin.Get("/admin/user?email="+url.QueryEscape(typed)).Text(), stored)
			assert.Contains(t, admin.Get("/admin?q="+url.QueryEscape(typed)).Text(), stored)
			token, err := s.Accounts.CreateToken(ctx, account.CommandLine(), account.NewToken{Email: typed})
			require.NoError(t, err)
			assert.True(t, pagetest.TokenWorks(t, s, token))

			own := refundFor(t, s, typed)
			assert.Equal(t, stored, own.Requester)
			_, err = s.Engine.Decide(ctx, eva, own.ID, apptest.Approve())
			assert.ErrorContains(t, err, "Nobody reviews their own request")
			listed, err := s.Client("app").Calls(ctx, url.Values{"requester": {typed}})
			require.NoError(t, err)
			assert.Len(t, listed.Calls, 1)
			found, err := s.Audit.Search(ctx, s.Actor("auditor"), audit.Query{Text: typed})
			require.NoError(t, err)
			assert.Equal(t, stored, found.Requester)

			s.Model.Script(llmtest.Step{Text: "Hello"})
			run, err := s.Client("app").Send(ctx, apptest.NewRun{Agent: "support", Message: "Hello", OnBehalfOf: typed})
			require.NoError(t, err)
			assert.Equal(t, stored, s.Await(run.ID).Requester)

			other := s.Propose("customer", "issue_refund", apptest.RefundOf("5001"))
			_, err = s.Engine.Decide(ctx, eva, other.ID, apptest.Reject("No"))
			require.NoError(t, err)
			assert.Contains(t, pagetest.SignedIn(t, s, "auditor").Get("/audit?reviewer="+url.QueryEscape(typed)).Body, other.ID)

			s.Decide("manager", own.ID, apptest.Reject("No"))
			erased, err := s.Audit.Erase(ctx, typed)
			require.NoError(t, err)
			assert.Equal(t, 1, erased.Calls)
		})
	}
}

func TestNobodyReviewsARequestMadeBeforeTheirAccountInAnotherSpelling(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	own := refundFor(t, s, evaASCII)
	_, err := s.Engine.Decide(t.Context(), addEva(t, s, evaUnicode), own.ID, apptest.Approve())
	assert.ErrorContains(t, err, "Nobody reviews their own request")
}

// The first release could store an account under each spelling.
func TestAnAccountUnderEachSpellingStillSignsIn(t *testing.T) {
	t.Parallel()
	s, ctx := apptest.New(t, dbtest.SQLite(t), `rules: [{name: two, tools: [issue_refund], then: review, approvals: 2}]`), t.Context()
	eva := addEva(t, s, evaUnicode)
	_, err := s.Database.Raw(t).Exec(`INSERT INTO users (email, name, roles, created_at) VALUES ($1, '', '["manager"]', 1)`, evaASCII)
	require.NoError(t, err)
	require.NoError(t, s.Accounts.SetPassword(ctx, account.CommandLine(), evaASCII, "the other password"))
	for password, opened := range map[string]string{apptest.Password: evaUnicode, "the other password": evaASCII} {
		c := pagetest.Anonymous(t, s)
		c.SignInWith(evaUnicode, password)
		assert.Contains(t, c.Get("/account").Text(), opened)
	}

	call := s.Propose("customer", "issue_refund", apptest.RefundOf("15000"))
	require.Equal(t, 2, call.ApprovalsNeeded)
	_, err = s.Engine.Decide(ctx, eva, call.ID, apptest.Approve())
	require.NoError(t, err)
	eva.Email = evaASCII
	_, err = s.Engine.Decide(ctx, eva, call.ID, apptest.Approve())
	assert.ErrorContains(t, err, "already")
	assert.Equal(t, approval.Pending, s.Call(call.ID).Decision)
}
