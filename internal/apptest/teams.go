package apptest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
)

// Teams is an overlay for a company with regions. A refund's team is what comes before the dash
// in its order. One over 2000 is for the team's manager, and after four hours for a director too.
const Teams = `
tools:
  issue_refund: {facts: {url: "${SHOP_URL}/facts/{order}"}, team: "{{ facts.region }}", editable: [order, amount]}
rules:
  - name: huge
    tools: [issue_refund]
    when: args.amount > 10000
    then: review
    approvals: 2
  - name: large
    tools: [issue_refund]
    when: args.amount > 2000
    total: {per: requester.id, within: 24h}
    then: review
    reviewers: [eu-manager, us-manager]
    escalate: {after: 4h, to: [director]}
    standing: {per: args.order, max: 7d}
  - {name: own-account, tools: [close_account], then: confirm}
  - {name: routine, tools: [lookup_order, issue_refund], then: allow}
roles:
  manager: {approve: [{tools: [send_email]}]}
  eu-manager: {use: ["*"], approve: [{tools: [issue_refund], teams: [eu], up_to: 20000}], delegate_to: [eu-manager, us-manager, deputy]}
  us-manager: {use: ["*"], approve: [{tools: [issue_refund], teams: [us], up_to: 20000}], delegate_to: [eu-manager, us-manager, deputy]}
  deputy: {use: ["*"]}
`

// NewTeams is New with Teams, and with the users eu, eu2, us and deputy.
func NewTeams(t testing.TB, db dbtest.Database, overlays ...string) *Stack {
	t.Helper()
	s := New(t, db, append([]string{Teams}, overlays...)...)
	s.Shop.Handle("facts", func(w http.ResponseWriter, r *http.Request) {
		facts := "{}"
		if region, _, ok := strings.Cut(strings.TrimPrefix(r.URL.Path, "/facts/"), "-"); ok {
			facts = fmt.Sprintf(`{"region":%q}`, region)
		}
		http.Error(w, facts, http.StatusOK)
	})
	for name, role := range map[string]string{"eu": "eu-manager", "eu2": "eu-manager", "us": "us-manager", "deputy": "deputy"} {
		require.NoError(t, s.Accounts.AddUser(t.Context(), account.CommandLine(), account.NewUser{Email: Email(name), Roles: []string{role}}))
	}
	return s
}

// RefundOn returns the arguments of a refund, such as one on the order EU-1.
func RefundOn(order, amount string) string {
	return fmt.Sprintf(`{"order":%q,"amount":%s}`, order, amount)
}

// ApproveStanding approves revision 1, and later calls like it for a day.
func ApproveStanding(upTo approval.Amount, uses int) engine.NewReview {
	return engine.NewReview{Action: approval.Approve, Standing: &engine.NewStanding{For: "24h", UpTo: upTo, Uses: &uses}}
}

// Lend makes a loan from now on.
func (s *Stack) Lend(by, to string, lasts time.Duration) approval.Loan {
	s.T.Helper()
	loan, err := s.Engine.Lend(s.T.Context(), s.Actor(by), engine.NewLoan{To: Email(to), Until: s.DB.Now().Add(lasts)})
	require.NoError(s.T, err)
	return loan
}

// Comment adds a comment that must be accepted.
func (s *Stack) Comment(name, callID, text string) approval.Call {
	s.T.Helper()
	c, err := s.Engine.Comment(s.T.Context(), s.Actor(name), callID, text, "")
	require.NoError(s.T, err)
	return c
}

// Disable disables the user.
func (s *Stack) Disable(name string) {
	s.T.Helper()
	require.NoError(s.T, s.Accounts.SetDisabled(s.T.Context(), account.CommandLine(), Email(name), true))
}
