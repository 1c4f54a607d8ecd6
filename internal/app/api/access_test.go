package api_test

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/app/api"
	"countersign/internal/approval"
	"countersign/internal/apptest"
)

// Every record here is the customer's and within the manager's authority. Each
// is past the state that a change needs, so 409 means that the caller got through.
func TestEveryRouteAsEveryRoleAndScope(t *testing.T) {
	d := newDoor(t)
	run := d.Ask(apptest.Refund("5000"))
	d.Decide("director", run.Calls[0].ID, apptest.Approve())
	d.Continuation(run.ID)
	idOf := map[string]string{"runs": run.ID, "calls": run.Calls[0].ID, "conversations": run.ConversationID, "delegations": "x", "standing-approvals": "x"}

	// The statuses are for each user's use, decide and audit token.
	users := []string{"customer", "customer2", "app", "manager", "auditor", "admin"}
	const (
		read      = "200 200 200 | 404 404 404 | 404 404 404 | 404 200 404 | 404 404 200 | 404 404 404"
		create    = "201 403 403 | 201 403 403 | 201 403 403 | 201 403 403 | 403 403 403 | 403 403 403"
		requester = "409 403 403 | 404 403 403 | 404 403 403 | 404 403 403 | 404 403 403 | 404 403 403"
		reviewer  = "403 403 403 | 403 404 403 | 403 404 403 | 403 409 403 | 403 404 403 | 403 404 403"
		resumer   = "403 409 403 | 403 404 403 | 403 404 403 | 403 409 403 | 403 404 403 | 403 404 403" // a requester resumes to confirm
		anyone    = "200 200 200 | 200 200 200 | 200 200 200 | 200 200 200 | 200 200 200 | 200 200 200"
		nobody    = "403 403 403 | 403 403 403 | 403 403 403 | 403 403 403 | 403 403 403 | 403 403 403"
		missing   = "403 404 403 | 403 404 403 | 403 404 403 | 403 404 403 | 403 404 403 | 403 404 403"
		auditor   = "403 403 403 | 403 403 403 | 403 403 403 | 403 403 403 | 403 403 200 | 403 403 403"
	)
	table := map[string]struct{ want, query, body string }{
		"POST /chat-sessions":                  {"403 403 403 | 403 403 403 | 201 403 403 | 403 403 403 | 403 403 403 | 403 403 403", "", `{"agent":"support","on_behalf_of":"u1"}`},
		"POST /runs":                           {create, "", `{"agent":"support","message":"Hello."}`},
		"GET /runs/{id}":                       {read, "", ""},
		"POST /runs/{id}/resume":               {resumer, "", `{"decisions":{"*":true}}`},
		"POST /runs/{id}/dismiss":              {requester, "", ""},
		"POST /runs/{id}/retry":                {requester, "", ""},
		"POST /runs/{id}/cancel":               {requester, "", ""},
		"GET /conversations/{id}":              {read, "", ""},
		"GET /conversations":                   {anyone, "", ""},
		"GET /conversations/{id}/events":       {read, "", ""},
		"POST /conversations/{id}/seen":        {strings.Replace(requester, "409", "200", 1), "", ""},
		"GET /calls":                           {anyone, "", ""},
		"POST /calls":                          {create, "", `{"agent":"billing","tool":"send_wire"}`},
		"GET /calls/{id}":                      {read, "", ""},
		"POST /calls/{id}/decision":            {reviewer, "", `{"action":"approve"}`},
		"POST /calls/{id}/correct":             {reviewer, "", `{"outcome":"succeeded","reason":"Checked."}`},
		"POST /calls/{id}/settle":              {reviewer, "", `{"outcome":"failed","reason":"Checked."}`},
		"POST /calls/{id}/withdraw":            {requester, "", ""},
		"POST /calls/{id}/claim":               {requester, "", ""},
		"POST /calls/{id}/outcome":             {requester, "", `{"outcome":"failed"}`},
		"POST /calls/{id}/comments":            {"409 403 403 | 404 404 403 | 404 404 403 | 403 409 403 | 404 404 403 | 404 404 403", "", `{"text":"Why?"}`},
		"GET /delegations":                     {"403 200 403 | 403 200 403 | 403 200 403 | 403 200 403 | 403 200 200 | 403 200 403", "", ""},
		"POST /delegations":                    {nobody, "", `{"to":"director@example.com","until":"` + time.Now().AddDate(0, 0, 2).Format(time.DateOnly) + `"}`},
		"POST /delegations/{id}/end":           {missing, "", ""},
		"GET /standing-approvals":              {anyone, "", ""},
		"POST /standing-approvals/{id}/revoke": {missing, "", ""},
		"GET /audit/export":                    {auditor, "?format=csv", ""},
		"GET /audit/events":                    {auditor, "", ""},
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(api.Routes())), slices.Collect(maps.Keys(table)))

	clients := map[string][]apptest.Client{}
	for _, user := range users {
		for _, scope := range approval.Scopes() {
			clients[user] = append(clients[user], d.as(user, scope))
		}
	}
	for route, tc := range table {
		request := strings.Replace(route, "{id}", idOf[strings.Split(route, "/")[1]], 1) + tc.query
		var got []string
		for _, user := range users {
			var statuses []string
			for i, client := range clients[user] {
				reply := do(t, client, request, tc.body)
				statuses = append(statuses, strconv.Itoa(reply.Status))
				if route == "GET /calls" {
					sees := strings.Fields(strings.Split(read, "|")[len(got)])[i] == "200"
					assert.Equal(t, sees, strings.Contains(string(reply.Body), idOf["calls"]), "%s lists with token %d", user, i)
				}
			}
			got = append(got, strings.Join(statuses, " "))
		}
		assert.Equal(t, tc.want, strings.Join(got, " | "), route)

		stranger := clients["customer"][0]
		for _, stranger.Token = range []string{"", "cs_unknown"} {
			reply := do(t, stranger, request, tc.body)
			assert.Equal(t, approval.Unauthenticated, bodyOf[apptest.Problem](t, http.StatusUnauthorized, reply).Code)
			assert.Contains(t, reply.Header.Get("WWW-Authenticate"), "Bearer")
		}
	}
	assert.Len(t, d.Shop.Ledger(), 1)

	t.Run("seeing a record is not owning it", func(t *testing.T) {
		for _, client := range []apptest.Client{d.as("manager"), d.as("auditor")} {
			no(client.Send(t.Context(), apptest.NewRun{ConversationID: run.ConversationID, Message: "Hello."}))(t, approval.Forbidden)
			for route, tc := range table {
				if tc.want == requester {
					request := strings.Replace(route, "{id}", idOf[strings.Split(route, "/")[1]], 1)
					assert.Equal(t, http.StatusForbidden, do(t, client, request, tc.body).Status, route)
				}
			}
		}
	})
}

func TestOnlyTheEntitledApproveAndTheRestAreLogged(t *testing.T) {
	onBoth(t, "", func(t *testing.T, d door) {
		d.SetRoles("customer", "customer", "manager")
		run := d.Ask(apptest.Refund("5000"))
		var want []string
		for _, tc := range []struct {
			user   string
			scopes []approval.Scope
			code   approval.Code
		}{
			{"customer2", nil, approval.NotFound},
			{"customer", nil, approval.Forbidden},
			{"auditor", nil, approval.Forbidden},
			{"admin", nil, approval.NotFound},
			{"manager", []approval.Scope{approval.ScopeUse}, approval.Forbidden},
		} {
			client := d.as(tc.user, tc.scopes...)
			no(client.Decide(t.Context(), run.Calls[0].ID, apptest.Approve()))(t, tc.code)
			no(client.Resume(t.Context(), run.ID, approveAll()))(t, tc.code)
			want = append(want, apptest.Email(tc.user), apptest.Email(tc.user))
		}
		var logged []string
		for _, e := range d.Events() {
			if e.Type == approval.EventRefused {
				logged = append(logged, e.Actor)
			}
		}
		assert.Equal(t, want, logged)
		assert.Equal(t, run, d.Await(run.ID))
		assert.Empty(t, d.Shop.Ledger())
	})
}

func TestRateLimit(t *testing.T) {
	d := newDoor(t, `limits: {requests_per_minute: 2}`)
	for range 2 {
		ok(d.as("customer").Calls(t.Context(), nil))(t)
	}
	reply := do(t, d.as("customer"), "GET /calls", "")
	assert.Equal(t, approval.RateLimited, bodyOf[apptest.Problem](t, http.StatusTooManyRequests, reply).Code)
	assert.Equal(t, "30", reply.Header.Get("Retry-After"))
	ok(d.as("customer2").Calls(t.Context(), nil))(t)
	d.Advance(30 * time.Second)
	ok(d.as("customer").Calls(t.Context(), nil))(t)
}
