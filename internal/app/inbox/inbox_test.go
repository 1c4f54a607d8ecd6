package inbox_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/engine"
)

func TestInboxOrderFiltersAndPages(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), `agents: {support: {approvals: {ttl: 60m}}}`)
	var refunds []string
	for range 26 {
		refunds = append(refunds, s.Propose("customer", "issue_refund", apptest.RefundOf("5000")).ID)
	}
	email := s.Propose("customer2", "send_email", `{"to":"a@example.com"}`).ID
	s.Propose("customer", "issue_refund", apptest.RefundOf("20001"))
	s.Propose("manager", "issue_refund", apptest.RefundOf("5000"))
	urgent := s.Ask(apptest.Refund("3000")).Calls[0].ID

	manager := pagetest.SignedIn(t, s, "manager")
	first := manager.Get("/inbox")
	assert.Contains(t, first.Body, "<title>(28) Inbox")
	assert.Equal(t, append([]string{urgent}, refunds[:24]...), pagetest.RowsIn(first.Body))
	next := regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(first.Body)
	require.NotNil(t, next)
	assert.Equal(t, []string{refunds[24], refunds[25], email}, pagetest.RowsIn(manager.Get(html.UnescapeString(next[1])).Body))

	for query, want := range map[string][]string{
		"agent=support": {urgent}, "tool=send_email": {email}, "requester=+Customer2@Example.com": {email}, "requester=nobody": nil,
	} {
		assert.Equal(t, want, pagetest.RowsIn(manager.Get("/inbox?"+query).Body), query)
	}
	assert.Equal(t, http.StatusBadRequest, manager.Get("/inbox?after=nonsense").Status)

	decided := manager.Post("/calls/"+refunds[0]+"/decision?agent=billing", "action", "reject")
	assert.Equal(t, "/calls/"+refunds[1]+"?agent=billing&last="+refunds[0], decided.Location, "the next call of the same list opens")

	s.Decide("manager2", refunds[1], apptest.Reject(""))
	several := manager.Follow(manager.Post("/inbox/reject", "call", refunds[1]+" 1", "call", refunds[2]+" 1", "call", email+" 1", "reason", "Duplicates"))
	assert.Regexp(t, `Rejected 2 of 3\. [^.]*manager2@example\.com`, several.Text())
	assert.Equal(t, []string{email, refunds[2], refunds[1], refunds[0]}, pagetest.RowsIn(manager.Get("/inbox?view=decided").Body))
	assert.Equal(t, "Duplicates", s.Call(email).Reviews[0].Reason)
	assert.Empty(t, s.Shop.Ledger())
}

func TestCallsFromOutsideInTheInbox(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	manager, customer := pagetest.SignedIn(t, s, "manager"), pagetest.SignedIn(t, s, "customer")

	_, _, err := s.Engine.Propose(t.Context(), s.Actor("app"), engine.Proposal{
		Agent: "billing", Tool: "issue_refund", Arguments: apptest.RefundOf("5000"), OnBehalfOf: "user-17", Context: "Arrived <b>broken</b>",
	})
	require.NoError(t, err)
	page := manager.Get("/inbox").Text()
	assert.Regexp(t, `5,000.00 EUR user-17 via app@example.com .* For user-17 via app@example.com`, page, "in the row and in the call")
	assert.Contains(t, page, "Arrived <b>broken</b> The caller’s own words, not verified")

	confirm := s.Propose("customer", "close_account", `{}`)
	assert.Equal(t, []string{confirm.ID}, pagetest.RowsIn(customer.Get("/inbox").Body))
	assert.NotContains(t, pagetest.RowsIn(pagetest.SignedIn(t, s, "director").Get("/inbox").Body), confirm.ID)
	assert.Equal(t, http.StatusNotFound, pagetest.SignedIn(t, s, "customer2").Get(pagetest.PageOfCall(confirm)).Status)
	customer.Follow(customer.Post(pagetest.PageOfCall(confirm)+"/decision", "action", "approve"))
	assert.Equal(t, approval.Succeeded, s.Finished(confirm.ID).Outcome)

	own := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
	assert.Contains(t, customer.Get(pagetest.PageOfCall(own)).Text(), "Withdraw request")
	customer.Follow(customer.Post(pagetest.PageOfCall(own) + "/withdraw"))
	assert.Equal(t, approval.Withdrawn, s.Call(own.ID).Decision)
}

func TestManyGrantsListOnlyWhatTheyCover(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, manyRoles(40, "parents"),
			`roles: {role3: {approve: [{tools: ["issue_ref?nd"], agents: [billing], up_to: 5000.5}]}, role4: {approve: [{tools: [issue_refund], up_to: 3000}]}}`)
		s.SetRoles("director", "chief")
		within, small := s.Propose("customer", "issue_refund", apptest.RefundOf("5000.50")), s.Ask(apptest.Refund("3000")).Calls[0]
		s.Propose("customer", "issue_refund", apptest.RefundOf("5000.51"))
		s.Ask(apptest.Refund("3001"))
		s.Propose("customer", "send_email", `{}`)
		assert.ElementsMatch(t, []string{within.ID, small.ID}, pagetest.RowsIn(pagetest.SignedIn(t, s, "director").Get("/inbox").Body))
	})
}

// manyRoles has the role chief inherit n others, each with a grant on a tool of its own. In
// the shape "chain" they inherit each other; in "agents" each also uses and is limited to its own agent.
func manyRoles(n int, shape string) string {
	var tools, agents, roles, parents []string
	for i := range n {
		role := fmt.Sprintf("approve: [{tools: [tool%d_use]}]", i)
		switch {
		case shape == "chain" && i > 0:
			role, parents = fmt.Sprintf(`approve: [{tools: ["tool%d_*"]}], inherits: [role%d]`, i, i-1), nil
		case shape == "agents":
			role = fmt.Sprintf("use: [agent%d], approve: [{tools: [tool%[1]d_use], agents: [agent%[1]d, wide]}]", i)
			agents = append(agents, fmt.Sprintf("agent%d: {tools: [tool%[1]d_use]}", i))
		}
		tools = append(tools, fmt.Sprintf("tool%d_use: {parameters: {type: object}, external: true}", i))
		roles, parents = append(roles, fmt.Sprintf("role%d: {%s}", i, role)), append(parents, fmt.Sprint("role", i))
	}
	join := func(list []string) string { return strings.Join(list, ", ") }
	return fmt.Sprintf("{tools: {%s}, agents: {%s}, roles: {%s, chief: {inherits: [%s]}}}",
		join(tools), join(append(agents, `wide: {tools: ["tool*"]}`)), join(roles), join(parents))
}
