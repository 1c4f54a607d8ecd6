package api_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

func teamsDoor(t *testing.T) door {
	t.Parallel()
	return door{apptest.NewTeams(t, dbtest.SQLite(t))}
}

func (d door) refundOn(t *testing.T, order, amount string) approval.Call {
	return ok(d.as("customer").Propose(t.Context(), apptest.NewCall{
		Agent: "billing", Tool: "issue_refund", Arguments: approval.Arguments(apptest.RefundOn(order, amount)),
	}))(t)
}

type standingPage struct {
	Standing []approval.Standing `json:"standing_approvals"`
	Next     *string
}

func TestTeamsInListsAndTotals(t *testing.T) {
	d := teamsDoor(t)
	eu, us, none := d.refundOn(t, "EU-1", "1234"), d.refundOn(t, "US-1", "3000"), d.refundOn(t, "1", "3000")
	assert.Equal(t, []string{eu.ID}, ids(bodyOf[approval.CallPage](t, http.StatusOK, do(t, d.as("auditor"), "GET /calls?team=+EU", "")).Calls))

	list := string(do(t, d.as("us"), "GET /calls", "").Body)
	assert.Contains(t, list, us.ID)
	assert.NotContains(t, list, eu.ID)
	assert.NotContains(t, list, `:4234`)

	fields := bodyOf[map[string]json.RawMessage](t, http.StatusOK, do(t, d.as("director"), "GET /calls/"+none.ID, ""))
	assert.JSONEq(t, "null", string(fields["team"]))
	assert.NotEqual(t, "null", string(fields["escalated_at"]))
}

func TestALoanThroughTheAPI(t *testing.T) {
	d := teamsDoor(t)
	c, deputy, lastDay := d.refundOn(t, "EU-1", "3000"), d.as("deputy"), time.Now().UTC().AddDate(0, 0, 3).Format(time.DateOnly)
	for body, field := range map[string]string{`{"to":"deputy@example.com"}`: "until", `{"to":"deputy@example.com","until":"3/4/2031"}`: "until", `{"until":"` + lastDay + `"}`: "to"} {
		assert.Equal(t, field, bodyOf[approval.Error](t, http.StatusBadRequest, do(t, d.as("eu"), "POST /delegations", body)).Field, body)
	}
	loan := bodyOf[approval.Loan](t, http.StatusCreated, do(t, d.as("eu"), "POST /delegations", `{"To":" Deputy@example.com","until":"`+lastDay+`"}`))
	assert.Equal(t, lastDay+" 23:59:59", loan.Until.Format(time.DateTime))
	assert.Equal(t, []approval.Loan{loan}, bodyOf[struct{ Delegations []approval.Loan }](t, http.StatusOK, do(t, deputy, "GET /delegations", "")).Delegations)

	decided := bodyOf[approval.Call](t, http.StatusOK, do(t, deputy, "POST /calls/"+c.ID+"/decision?wait", `{"action":"approve"}`))
	assert.Equal(t, []any{approval.Succeeded, apptest.Email("eu")}, []any{decided.Outcome, decided.Reviews[0].For})
	assert.NotZero(t, bodyOf[approval.Loan](t, http.StatusOK, do(t, deputy, "POST /delegations/"+loan.ID+"/end", "")).EndedAt)
	assert.JSONEq(t, `{"delegations":[]}`, string(do(t, deputy, "GET /delegations", "").Body))
	assert.Equal(t, http.StatusNotFound, do(t, deputy, "GET /calls/"+d.refundOn(t, "EU-2", "3000").ID, "").Status)
}

func TestStandingApprovalsThroughTheAPI(t *testing.T) {
	d := teamsDoor(t)
	eu := d.as("eu")
	for _, order := range []string{"EU-1", "EU-2"} {
		path := "POST /calls/" + d.refundOn(t, order, "3000").ID + "/decision?wait"
		for _, terms := range []string{`{}`, `true`, `{"for":24}`, `{"for":"1h","up_to":"much"}`, `{"for":"1h","uses":1.5}`, `{"for":"1h","per":"x"}`} {
			assert.Equal(t, http.StatusUnprocessableEntity, do(t, eu, path, `{"action":"approve","standing":`+terms+`}`).Status, terms)
		}
		require.Equal(t, http.StatusOK, do(t, eu, path, `{"action":"approve","standing":{"for":"24h","up_to":3000.50,"uses":2}}`).Status)
	}
	first := bodyOf[standingPage](t, http.StatusOK, do(t, eu, "GET /standing-approvals?limit=1", ""))
	last := bodyOf[standingPage](t, http.StatusOK, do(t, eu, "GET /standing-approvals?limit=1&after="+*first.Next, ""))
	assert.Equal(t, []any{"EU-2", "EU-1", (*string)(nil)}, []any{first.Standing[0].Value, last.Standing[0].Value, last.Next})
	assert.Empty(t, bodyOf[standingPage](t, http.StatusOK, do(t, d.as("eu", approval.ScopeUse), "GET /standing-approvals", "")).Standing)

	id := last.Standing[0].ID
	assert.Equal(t, id, d.refundOn(t, "EU-1", "3000.5").StandingID())
	assert.Equal(t, 1, bodyOf[approval.Standing](t, http.StatusOK, do(t, eu, "POST /standing-approvals/"+id+"/revoke", "")).UsesLeft)
	assert.Equal(t, approval.Pending, d.refundOn(t, "EU-1", "2500").Decision)
}

func TestCommentsThroughTheAPI(t *testing.T) {
	d := teamsDoor(t)
	app := d.as("app", approval.ScopeUse)
	c := ok(app.Propose(t.Context(), apptest.NewCall{
		Agent: "billing", Tool: "issue_refund", Arguments: approval.Arguments(apptest.RefundOn("EU-1", "3000")), OnBehalfOf: "user-17",
	}))(t)
	path := "POST /calls/" + c.ID + "/comments"
	require.Equal(t, http.StatusOK, do(t, d.as("eu", approval.ScopeDecide), path, `{"text":"Which parcel?"}`).Status)
	answered := bodyOf[approval.Call](t, http.StatusOK, do(t, app, path, `{"text":"<b>The blue one</b>"}`))
	require.Len(t, answered.Comments, 2)
	assert.Equal(t, []string{apptest.Email("app"), "<b>The blue one</b>"}, []string{answered.Comments[1].By, answered.Comments[1].Text})
	assert.Equal(t, []any{approval.Pending, c.ExpiresAt}, []any{answered.Decision, answered.ExpiresAt})
}
