package api_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/app/api"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

const staffOnly = "kept-from-customers"

// withAllThatIsHidden gives a refund facts, a total, a request and, after one approval, a note.
const withAllThatIsHidden = `
tools:
  issue_refund: {facts: {url: "${SHOP_URL}/facts/{order}"}}
rules:
  - {name: large, tools: [issue_refund], total: {per: args.order, within: 24h}, when: total > 0, then: review, approvals: 2}
  - {name: mail, tools: [send_email], then: review, standing: {per: args.to, max: 7d}}
  - {name: own-account, tools: [close_account], then: confirm}
agents:
  sales: {models: [main/scripted], tools: [issue_refund, close_account]}
roles:
  director: {delegate_to: [manager]}
`

// records are what one party has: a paused run, with a call under review and one to confirm.
type records struct{ conversation, run, review, confirm, loan, standing string }

func (d door) addUser(name string, roles ...string) {
	require.NoError(d.T, d.Accounts.AddUser(d.T.Context(), account.CommandLine(), account.NewUser{Email: apptest.Email(name), Roles: roles}))
}

func (d door) paused(t *testing.T, c apptest.Client, n apptest.NewRun) records {
	d.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000"), {Name: "close_account"}}})
	n.Message = "Refund me, and close my account."
	run := ok(c.Waiting().Send(t.Context(), n))(t)
	require.Len(t, run.PendingApprovals(), 2)
	d.Decide("manager", run.Calls[0].ID, engine.NewReview{Action: approval.Approve, Note: staffOnly})
	return records{conversation: run.ConversationID, run: run.ID, review: run.Calls[0].ID, confirm: run.Calls[1].ID}
}

// dump returns every row that a request could change.
func (d door) dump(t *testing.T) (all []string) {
	db := d.Database.Raw(t)
	for _, table := range []string{"conversations", "messages", "runs", "calls", "loans", "standing_approvals", "chat_sessions"} {
		func() {
			rows, err := db.Query(`SELECT * FROM ` + table)
			require.NoError(t, err)
			defer rows.Close()
			values := make([]any, len(ok(rows.Columns())(t)))
			places := make([]any, len(values))
			for i := range values {
				places[i] = &values[i]
			}
			for rows.Next() {
				require.NoError(t, rows.Scan(places...))
				all = append(all, fmt.Sprintln(values...))
			}
			require.NoError(t, rows.Err())
		}()
	}
	slices.Sort(all)
	return all
}

// guestRoute is what a route answers a guest for their own records, and for anyone else's.
// In its query and body, {conversation}, {requester} and {agent} stand for those of the records.
type guestRoute struct {
	own, others int
	query, body string
}

func guestRoutes() map[string]guestRoute {
	const finding = `{"outcome":"failed","reason":"Checked."}`
	return map[string]guestRoute{
		"POST /chat-sessions":                  {403, 403, "", `{"agent":"{agent}","on_behalf_of":"{requester}"}`},
		"POST /runs":                           {201, 404, "?wait", `{"conversation_id":"{conversation}","message":"Hello."}`},
		"GET /runs/{id}":                       {200, 404, "?wait", ""},
		"POST /runs/{id}/resume":               {403, 404, "", `{"decisions":{"*":true}}`},
		"POST /runs/{id}/dismiss":              {200, 404, "", ""},
		"POST /runs/{id}/retry":                {409, 404, "", ""},
		"POST /runs/{id}/cancel":               {409, 404, "", ""},
		"GET /conversations":                   {200, 200, "?agent={agent}&requester={requester}", ""},
		"GET /conversations/{id}":              {200, 404, "", ""},
		"GET /conversations/{id}/events":       {200, 404, "", ""},
		"POST /conversations/{id}/seen":        {200, 404, "", ""},
		"GET /calls":                           {200, 200, "?agent={agent}&requester={requester}", ""},
		"POST /calls":                          {403, 403, "", `{"agent":"billing","tool":"send_wire"}`},
		"GET /calls/{id}":                      {200, 404, "", ""},
		"POST /calls/{id}/decision":            {403, 404, "", `{"action":"approve"}`},
		"POST /calls/{id}/comments":            {200, 404, "", `{"text":"Why?"}`},
		"POST /calls/{id}/settle":              {403, 403, "", finding},
		"POST /calls/{id}/correct":             {403, 403, "", finding},
		"POST /calls/{id}/withdraw":            {403, 403, "", ""},
		"POST /calls/{id}/claim":               {403, 403, "", ""},
		"POST /calls/{id}/outcome":             {403, 403, "", `{"outcome":"failed"}`},
		"GET /delegations":                     {403, 403, "", ""},
		"POST /delegations":                    {403, 403, "", `{"to":"manager2@example.com","until":"` + inTwoDays() + `"}`},
		"POST /delegations/{id}/end":           {403, 403, "", ""},
		"GET /standing-approvals":              {403, 403, "", ""},
		"POST /standing-approvals/{id}/revoke": {403, 403, "", ""},
		"GET /audit/export":                    {403, 403, "?format=jsonl", ""},
		"GET /audit/events":                    {403, 403, "", ""},
	}
}

func inTwoDays() string { return time.Now().AddDate(0, 0, 2).Format(time.DateOnly) }

// party is someone with records.
type party struct {
	records
	name, requester, agent string
}

// try asks a route about a party's records, and holds that the answer has nothing meant for staff.
func (p party) try(t *testing.T, guest apptest.Client, route string, tc guestRoute, callID string) apptest.Reply {
	id := map[string]string{
		"runs": p.run, "conversations": p.conversation, "calls": callID, "delegations": p.loan, "standing-approvals": p.standing,
	}[strings.Split(route, "/")[1]]
	fill := strings.NewReplacer("{id}", id, "{conversation}", p.conversation, "{requester}", p.requester, "{agent}", p.agent).Replace
	reply := do(t, guest, fill(route+tc.query), fill(tc.body))
	for _, hidden := range []string{staffOnly, `"facts":{`, `"total":{`, `"request":`, `"profile":`} {
		assert.NotContains(t, string(reply.Body), hidden, "%s, of %s", route, p.name)
	}
	return reply
}

func TestAGuestReachesNothingButTheirOwnOnAnyRoute(t *testing.T) {
	table := guestRoutes()
	require.ElementsMatch(t, slices.Collect(maps.Keys(api.Routes())), slices.Collect(maps.Keys(table)))
	onBoth(t, withAllThatIsHidden, func(t *testing.T, d door) {
		d.Shop.Handle("facts", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"risk":%q}`, staffOnly) })
		d.SetRoles("app", "shop-app", "director", "auditor", "admin")
		d.addUser("app2", "shop-app")
		d.addUser("pat", "director", "auditor")
		app, pat, profile := d.as("app"), apptest.Email("pat"), approval.Profile{"tier": staffOnly}

		loan := bodyOf[struct{ ID string }](t, http.StatusCreated, do(t, d.as("pat"), "POST /delegations", table["POST /delegations"].body)).ID
		mail := d.Propose("customer", "send_email", `{"to":"a@example.com"}`)
		ok(d.as("pat").Decide(t.Context(), mail.ID, engine.NewReview{Action: approval.Approve, Standing: &engine.NewStanding{For: "24h"}}))(t)
		d.Finished(mail.ID)
		standing := bodyOf[struct {
			Given []struct{ ID string } `json:"standing_approvals"`
		}](t, http.StatusOK, do(t, d.as("pat"), "GET /standing-approvals", "")).Given[0].ID

		partyOf := func(name, requester string, c apptest.Client, n apptest.NewRun) party {
			p := party{d.paused(t, c, n), name, requester, n.Agent}
			p.loan, p.standing = loan, standing
			return p
		}
		others := []party{
			partyOf("another customer", "u2", app, apptest.NewRun{Agent: "support", OnBehalfOf: "u2", Profile: profile}),
			partyOf("another application's", pat, d.as("app2"), apptest.NewRun{Agent: "support", OnBehalfOf: pat, Profile: profile}),
			partyOf("the staff account", pat, d.as("pat"), apptest.NewRun{Agent: "support"}),
			partyOf("another agent", pat, app, apptest.NewRun{Agent: "sales", OnBehalfOf: pat, Profile: profile}),
			partyOf("the application", apptest.Email("app"), app, apptest.NewRun{Agent: "support"}),
		}
		shown := ok(d.as("auditor").Call(t.Context(), others[0].review))(t)
		require.True(t, shown.Facts != nil && shown.Total != nil && shown.Request != nil && shown.Profile != nil && shown.Reviews[0].Note != "")

		for _, requester := range []string{pat, apptest.Email("app")} {
			guest := d.described(d.Guest(app, apptest.NewChatSession{Agent: "support", OnBehalfOf: requester, Profile: profile}))
			d.reachesNothing(t, guest, others)
			for route, tc := range table {
				own := partyOf("their own", requester, guest, apptest.NewRun{Agent: "support"})
				reply := own.try(t, guest, route, tc, own.review)
				assert.Equal(t, tc.own, reply.Status, "%s: %s", route, reply.Body)
				assertNamesNone(t, reply, others)
				if tc.own == http.StatusOK {
					assert.Regexp(t, own.conversation+"|"+own.review, string(reply.Body), route)
				}
				if route == "GET /calls" || route == "GET /conversations" {
					assertNamesNone(t, do(t, guest, route+"?limit=200", ""), others)
				}
				assert.Len(t, d.Call(own.review).Reviews, 1, route)
			}
		}
		assert.Len(t, d.Shop.Ledger(), 1, "only the email")
	})
}

func (d door) reachesNothing(t *testing.T, guest apptest.Client, others []party) {
	before := d.dump(t)
	for route, tc := range guestRoutes() {
		unknown := party{records{"x", "x", "x", "x", "x", "x"}, "nobody", "x", "support"}.try(t, guest, route, tc, "x")
		for _, p := range others {
			for _, callID := range []string{p.review, p.confirm} {
				reply := p.try(t, guest, route, tc, callID)
				assert.Equal(t, tc.others, reply.Status, "%s, of %s", route, p.name)
				assert.Equal(t, string(unknown.Body), string(reply.Body), "%s, of %s, is as if there were none", route, p.name)
			}
		}
	}
	no(guest.Send(t.Context(), apptest.NewRun{Agent: "sales", Message: "Hello."}))(t, approval.Forbidden)
	no(guest.Send(t.Context(), apptest.NewRun{OnBehalfOf: "u2", Message: "Hello."}))(t, approval.Forbidden)
	no(guest.Send(t.Context(), apptest.NewRun{Profile: approval.Profile{"tier": "gold"}, Message: "Hello."}))(t, approval.Forbidden)
	for _, agent := range []string{"support", "billing"} {
		const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"close_account"}}`
		header := http.Header{"Authorization": {"Bearer " + guest.Token}, "Content-Type": {"application/json"}}
		assert.Equal(t, http.StatusUnauthorized, d.send(t, "POST /mcp/"+agent, header, call).Status)
	}
	assert.Equal(t, before, d.dump(t))
}

func assertNamesNone(t *testing.T, reply apptest.Reply, others []party) {
	for _, p := range others {
		for _, id := range []string{p.conversation, p.run, p.review, p.confirm, p.loan, p.standing} {
			assert.NotContains(t, string(reply.Body), id, p.name)
		}
	}
}

func TestAGuestIsNotToldWhatIsForStaffAsTheirCallChanges(t *testing.T) {
	d := newDoor(t, withAllThatIsHidden)
	d.Shop.Handle("facts", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"risk":%q}`, staffOnly) })
	guest := d.described(d.Guest(d.as("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: "u1", Profile: approval.Profile{"tier": staffOnly}}))
	own := party{records: d.paused(t, guest, apptest.NewRun{})}
	s := follow(t, guest, own.conversation)
	s.until("run paused")

	partial := guestRoute{body: `{"decisions":{"` + own.confirm + `":true}}`}
	assert.Contains(t, string(own.try(t, guest, "POST /runs/{id}/resume", partial, "").Body), "pending_approvals")
	assert.Equal(t, http.StatusOK, own.try(t, guest, "POST /calls/{id}/decision", guestRoute{body: "true"}, own.confirm).Status)
	d.Decide("director", own.review, engine.NewReview{Action: approval.Approve, Note: staffOnly})
	s.until("run completed")
	ok(d.Engine.Correct(t.Context(), d.Actor("director"), own.review, engine.NewFinding{Outcome: approval.Failed, Reason: "It bounced.", Note: staffOnly}))(t)
	s.until("call approved failed")
	for _, hidden := range []string{staffOnly, `"facts":{`, `"total":{`, `"request":`, `"profile":`} {
		assert.NotContains(t, s.all(), hidden)
	}
	assert.Equal(t, staffOnly, ok(d.as("app").Call(t.Context(), own.review))(t).Profile["tier"])
}
