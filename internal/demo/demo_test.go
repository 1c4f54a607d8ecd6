package demo_test

import (
	"encoding/json"
	"net"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/authority"
	"countersign/internal/audit/proof"
	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/demo/shop"
	"countersign/internal/engine"
	"countersign/internal/llm"
	"countersign/internal/llm/compatible"
)

func start(t *testing.T) *demo.Demo {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	d, err := demo.Start(t.Context(), demo.Options{
		Log: dbtest.Log(t), NewModel: func(p config.Provider) (llm.Model, error) { return compatible.New(p), nil },
	}, listener)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, d.Stop())
		assert.NoDirExists(t, d.Dir)
	})
	return d
}

// visit is one test's use of a demo, through the API.
type visit struct {
	*demo.Demo
	t *testing.T
}

func (v visit) as(name string) apptest.Client {
	token, err := v.Accounts.CreateToken(v.t.Context(), account.CommandLine(), account.NewToken{Email: apptest.Email(name), Scopes: approval.Scopes()})
	require.NoError(v.t, err)
	return apptest.Client{URL: v.URL, Token: token}.Waiting()
}

func (v visit) say(name, conversationID, text string) approval.Run {
	run, err := v.as(name).Send(v.t.Context(), apptest.NewRun{Agent: "support", ConversationID: conversationID, Message: text})
	require.NoError(v.t, err)
	return run
}

// decide answers a run's only held call, and returns the continuation, or the run if that was not enough.
func (v visit) decide(name string, run approval.Run, d engine.NewReview) approval.Run {
	require.Len(v.t, run.PendingApprovals(), 1, run.Text)
	next, err := v.as(name).Resume(v.t.Context(), run.ID, map[string]engine.NewReview{run.PendingApprovals()[0].ID: d})
	require.NoError(v.t, err)
	return next
}

func (v visit) order(number string) shop.Order {
	order, ok := v.Shop.Order(number)
	require.True(v.t, ok)
	return order
}

// Making the history takes a while, so the tests share one demo, each with requests of its own.
func TestDemo(t *testing.T) {
	d := start(t)
	t.Run("history", func(t *testing.T) { history(t, visit{d, t}) })
	t.Run("history of the teams", func(t *testing.T) { teamsHistory(t, visit{d, t}) })
	t.Run("story in the browser", func(t *testing.T) { story(t, visit{d, t}) })
	for name, test := range map[string]func(*testing.T, visit){
		"tour of the teams in the browser":                 teamsTour,
		"only their own orders, and no more than was paid": limits,
		"a split refund is held":                           splitRefund,
		"a very large refund needs two":                    twoApprovals,
		"the chat goes on while a call waits":              chatGoesOn,
		"an edited call that fails":                        editedAndFailed,
		"a refund that is accepted and then fails":         acceptedThenFailed,
		"a refund that the shop has made meanwhile":        refundedMeanwhile,
		"cancelling":        cancelling,
		"the printed token": printedToken,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, visit{d, t})
		})
	}
}

func history(t *testing.T, v visit) {
	page, err := v.as("auditor").Calls(t.Context(), url.Values{"limit": {"100"}})
	require.NoError(t, err)
	endings, waiting, days := map[string]int{}, map[string]bool{}, map[string]bool{}
	for _, c := range page.Calls {
		endings[string(c.Decision)+" "+string(c.Outcome)]++
		days[c.RequestedAt.Format(time.DateOnly)] = true
		assert.True(t, c.RequestedAt.Before(time.Now()))
		if c.Decision == approval.Pending {
			waiting[c.Tool] = true
			assert.Greater(t, time.Until(c.ExpiresAt), 12*time.Hour)
		}
	}
	assert.Greater(t, endings["allowed succeeded"], 28)
	delete(endings, "allowed succeeded")
	assert.Equal(t, map[string]int{
		"approved succeeded": 12, "edited succeeded": 3, "rejected not_run": 2, "expired not_run": 2, "blocked not_run": 2,
		"allowed failed": 1, "approved failed": 1, "allowed unknown": 1, "pending waiting": 4,
	}, endings)
	assert.Len(t, waiting, 3)
	assert.GreaterOrEqual(t, len(days), 28)

	auditor := approval.Actor{Email: "auditor@example.com", Roles: []string{"auditor"}, Scopes: approval.Scopes()}
	for _, kind := range []audit.Exception{audit.OutcomeUnknown, audit.FailedAfterApproval, audit.EditedUp, audit.Hasty, audit.JustUnder, audit.ByLoan, audit.ByStanding} {
		found, err := v.Audit.Exceptions(t.Context(), auditor, kind, audit.Query{})
		require.NoError(t, err)
		assert.NotEmpty(t, found.Calls, kind)
	}

	report, err := v.Audit.Verify(t.Context(), proof.Trust{}, audit.VerifyOptions{Authority: true})
	require.NoError(t, err)
	assert.Equal(t, "Every held call that ran had its approvals.", report.Authority.Answer())
	assert.False(t, slices.ContainsFunc(report.Authority.Grants, authority.Grant.SealedLate))

	// The script's last word on each request agrees with the record.
	words := map[string]string{"expired": "expired before", "rejected": "was rejected", "unknown": "can't tell", "failed": "failed. The ", "edited": "changed the amount"}
	for _, c := range page.Calls {
		if want := words[string(c.Decision)] + words[string(c.Outcome)]; want != "" {
			run, err := v.as("auditor").Run(t.Context(), c.RunID)
			require.NoError(t, err)
			if run.ContinuedBy != "" {
				run, err = v.as("auditor").Run(t.Context(), run.ContinuedBy)
				require.NoError(t, err)
			}
			assert.Contains(t, run.Text, want)
		}
	}
}

func limits(t *testing.T, v visit) {
	for text, want := range map[string]string{
		"Refund 100 on order 2001, which isn't mine": "not one of the customer's orders",
		"Refund 100 on order 9999":                   "not one of the customer's orders",
		"Show order 2001":                            "not one of the customer's orders",
		"Refund 228 on order 1005":                   "more than was paid", // 32.50 of 260 was refunded in the history
	} {
		run := v.say("customer", "", text)
		assert.Equal(t, approval.Blocked, run.Calls[0].Decision, text)
		assert.Contains(t, run.Text, want)
	}
	assert.Equal(t, "I've refunded 227.50 EUR on order 1005.", v.say("customer", "", "Refund order 1005 in full").Text)
	assert.Equal(t, json.Number("260"), v.order("1005").Refunded)
}

func splitRefund(t *testing.T, v visit) {
	assert.Equal(t, approval.RunCompleted, v.say("customer5", "", "Refund 1500 on order 2019").Status)
	run := v.say("customer5", "", "Refund 1500 on order 2019")
	assert.Equal(t, "split-refund", run.Calls[0].Rule)
	assert.Contains(t, v.decide("manager", run, apptest.Reject("Once is enough.")).Text, "was rejected, so nothing was done. Their reason: “Once is enough.”")
	assert.Equal(t, json.Number("1500"), v.order("2019").Refunded)
}

func twoApprovals(t *testing.T, v visit) {
	run := v.say("customer", "", "Refund 12000 on order 1003")
	assert.Equal(t, approval.RunPaused, v.decide("manager", run, apptest.Approve()).Status)
	assert.Equal(t, json.Number("0"), v.order("1003").Refunded)
	assert.Equal(t, "I've refunded 12,000.00 EUR on order 1003.", v.decide("director", run, apptest.Approve()).Text)
}

func chatGoesOn(t *testing.T, v visit) {
	run := v.say("customer3", "", "Refund 3000 on order 2017")
	assert.Contains(t, v.say("customer3", run.ConversationID, "Any news?").Text, "still waiting")
	assert.Contains(t, v.say("customer3", run.ConversationID, "Refund 3000 on order 2017").Text, "already waiting")

	edit := apptest.Edit(`{"order":"2017","amount":1800.5}`)
	edit.Reason = "Parts only.\nNot labour."
	told := v.decide("manager", run, edit).Text
	assert.Contains(t, told, "changed the amount to 1,800.50 EUR")
	assert.Contains(t, told, "Not labour.")
	assert.Contains(t, told, "I've refunded 1,800.50 EUR")
	assert.NotContains(t, v.say("customer3", run.ConversationID, "Any news?").Text, "still waiting")

	run = v.say("customer3", run.ConversationID, "Email the invoice for order 2017 to a@example.com")
	_, err := v.as("customer3").Dismiss(t.Context(), run.ID)
	require.NoError(t, err)
	assert.Contains(t, v.say("customer3", run.ConversationID, "Any news?").Text, "a@example.com was withdrawn")
}

func editedAndFailed(t *testing.T, v visit) {
	run := v.say("customer4", "", "Deliver order 2008 to 1 Example Road")
	told := v.decide("manager", run, apptest.Edit(`{"order":"2008","address":"2 Example {Road}"}`)).Text
	assert.Contains(t, told, "2 Example {Road} failed. The order has already been delivered.")
}

// awaitFailure waits for the poll that finds the transfer returned.
func (v visit) awaitFailure(id string) {
	apptest.Eventually(v.t, "the refund has failed", func() bool {
		c, err := v.DB.Call(v.t.Context(), id)
		require.NoError(v.t, err)
		return c.Outcome == approval.Failed
	})
}

func acceptedThenFailed(t *testing.T, v visit) {
	run := v.say("customer", "", "Refund 40 on order 1006")
	assert.Contains(t, run.Text, "was accepted, but it isn't finished")
	v.awaitFailure(run.Calls[0].ID)
	const news = "Your request for a refund of 40.00 EUR on order 1006 failed. The bank sent the money back, because the account is closed."
	assert.Equal(t, news, v.say("customer", run.ConversationID, "Any news?").Text)
	assert.Equal(t, json.Number("0"), v.order("1006").Refunded)

	// Not beside the first: while that is accepted, the same refund goes to review.
	t.Run("in the browser", func(t *testing.T) { watchedFailure(t, visit{v.Demo, t}) })
}

func refundedMeanwhile(t *testing.T, v visit) {
	refund := v.say("customer2", "", "Refund 3000 on order 2021")
	v.decide("customer2", v.say("customer2", "", "Cancel order 2021"), apptest.Approve())
	told := v.decide("manager", refund, apptest.Approve())
	assert.Contains(t, told.Text, "Your request for a refund of 3,000.00 EUR on order 2021 was not carried out.")
	assert.Contains(t, told.Text, "The shop has already refunded this order")
	assert.Equal(t, json.Number("3900"), v.order("2021").Refunded)
}

func cancelling(t *testing.T, v visit) {
	run := v.say("customer", "", "Cancel order 1004")
	v.decide("customer", run, apptest.Reject(""))
	assert.Contains(t, v.say("customer", run.ConversationID, "Any news?").Text, "stays as it is")
	assert.Equal(t, "Order 1004 is cancelled.", v.decide("customer", v.say("customer", "", "Cancel order 1004"), apptest.Approve()).Text)
	assert.Equal(t, shop.Cancelled, v.order("1004").Status)
}

func printedToken(t *testing.T, v visit) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{
		Endpoint:   v.URL + "/mcp/" + demo.GatewayAgent,
		HTTPClient: oauth2.NewClient(t.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: v.Token})),
	}, nil)
	require.NoError(t, err)
	defer func() { require.NoError(t, session.Close()) }()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "issue_refund", Arguments: json.RawMessage(`{"order":"1002","amount":150}`)})
	require.NoError(t, err)
	assert.False(t, result.IsError)
	assert.Equal(t, json.Number("150"), v.order("1002").Refunded)

	_, err = apptest.Client{URL: v.URL, Token: v.Token}.Export(t.Context(), url.Values{"format": {"csv"}})
	assert.Equal(t, approval.Forbidden, approval.CodeOf(err))
}
