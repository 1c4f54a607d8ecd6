package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

func tier(name string) approval.Profile { return approval.Profile{"tier": name} }

func refundWith(s *apptest.Stack, profile approval.Profile, amount string) approval.Call {
	s.T.Helper()
	return s.ProposeWith(profile, "issue_refund", apptest.RefundOf(amount))
}

const byTier = `
rules:
  - {name: banned, tools: ["*"], when: has(requester.profile.banned), then: block}
  - {name: gold, tools: ["*"], when: requester.profile.tier == "gold" && amount <= 100, then: allow}
  - {name: trial, tools: ["*"], when: 'requester.profile.?tier.orValue("") == "trial"', then: review, approvals: 2}
  - {name: rest, tools: ["*"], then: review, standing: {per: "[args.order, requester.profile.?account.orValue('')]", max: 24h}}`

func TestRulesSeeTheProfileAndFailClosedWithoutIt(t *testing.T) {
	onBoth(t, byTier, func(t *testing.T, s *apptest.Stack) {
		assert.Equal(t, approval.Succeeded, s.Finished(refundWith(s, tier("gold"), "50").ID).Outcome)
		assert.Equal(t, approval.Blocked, refundWith(s, approval.Profile{"tier": "gold", "banned": ""}, "50").Decision)
		assert.Equal(t, "rest", refundWith(s, tier("silver"), "50").Rule)
		for _, c := range []approval.Call{refundWith(s, nil, "50"), refundWith(s, approval.Profile{"Tier": "gold"}, "50"), askRefund(s, "A1", "50")} {
			assert.Equal(t, approval.Pending, c.Decision)
			assert.Contains(t, c.Reason, "no such key: tier")
		}
		s.Model.Script(callsOf(apptest.Refund("60")))
		assert.Equal(t, approval.Allowed, s.SayWith(tier("gold"), "", "Refund me.").Calls[0].Decision)

		edited := s.Decide("manager", refundWith(s, tier("trial"), "500").ID, apptest.Edit(apptest.RefundOf("70")))
		assert.Equal(t, []any{"trial", approval.Pending}, []any{edited.Rule, edited.Decision})
		assert.Equal(t, []string{apptest.RefundOf("50"), apptest.RefundOf("60")}, s.Shop.Bodies())

		replayed := 0
		require.NoError(t, s.Engine.Replay(t.Context(), time.Now().Add(-time.Hour), func(was, is approval.Call) {
			replayed++
			assert.Equal(t, []any{was.Rule, was.Reason}, []any{is.Rule, is.Reason})
		}))
		assert.Equal(t, 8, replayed)
	})
}

func TestAStandingApprovalGoesByEachCallsOwnProfile(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), byTier)
	s.Finished(s.Decide("manager", refundWith(s, approval.Profile{"tier": "silver", "account": "a"}, "500").ID, apptest.ApproveStanding("500", 10)).ID)
	for _, k := range []struct {
		profile approval.Profile
		want    approval.Decision
	}{
		{approval.Profile{"tier": "silver", "account": "a", "cart": "3"}, approval.Approved},
		{approval.Profile{"tier": "silver", "account": "b"}, approval.Pending},
		{approval.Profile{"tier": "trial", "account": "a"}, approval.Pending},
		{approval.Profile{"tier": "silver", "account": "a", "banned": "yes"}, approval.Blocked},
		{approval.Profile{"account": "a"}, approval.Pending},
	} {
		assert.Equal(t, k.want, refundWith(s, k.profile, "50").Decision, k.profile)
	}
}

func TestAnotherProfileDoesNotHideATwin(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), byTier)
	s.Shop.Handle("issue_refund", apptest.Drop)
	require.Equal(t, approval.Unknown, s.Answered(refundWith(s, tier("gold"), "50").ID).Outcome)
	assert.Equal(t, approval.Pending, refundWith(s, approval.Profile{"tier": "gold", "cart": "3"}, "50").Decision)
}

func TestANewTotalTakesInEarlierCallsByTheirProfiles(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		s.Finished(refundWith(s, approval.Profile{"company": "a"}, "1500").ID)
		s.Reload(largeRule(`total: {per: requester.profile.company, within: 24h}, when: total > 2000`))
		assert.Equal(t, approval.Allowed, refundWith(s, approval.Profile{"company": "b"}, "600").Decision)
		held := refundWith(s, approval.Profile{"company": "a"}, "601")
		assert.Equal(t, []any{approval.Pending, approval.Amount("2101")}, []any{held.Decision, held.Total.Amount})
		assert.Contains(t, refundWith(s, nil, "1").Reason, "no such key: company")
	})
}

func TestTheLastCheckSeesTheProfile(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	ids := map[string]string{}
	for _, name := range []string{"gold", "trial"} {
		ids[name] = s.Decide("director", s.ProposeWith(tier(name), "send_wire", `{"amount":5}`).ID, apptest.Approve()).ID
	}
	s.Reload(`rules: [{name: trial, tools: ["*"], when: requester.profile.tier == "trial", then: block}]`)
	claimed, err := s.Client("app").Claim(t.Context(), ids["gold"], 1)
	require.NoError(t, err)
	assert.Equal(t, approval.Running, claimed.Outcome)
	_, err = s.Client("app").Claim(t.Context(), ids["trial"], 1)
	assert.ErrorContains(t, err, "A rule now blocks")
}

func TestEveryTemplateSeesTheProfile(t *testing.T) {
	onBoth(t, `
tools:
  issue_refund:
    team: "{{ requester.profile.region }}"
    amount: {argument: amount, currency: "{{ requester.profile.currency }}"}
    facts: {url: "${SHOP_URL}/facts/{{ requester.profile.account }}", refresh: true}
    http:
      url: "${SHOP_URL}/issue_refund/{{ requester.profile.account }}"
      query: {region: "{{ requester.profile.region }}"}
      body: {amount: "{{ args.amount }}", to: "{{ requester.profile.name }}", vat: "{{ requester.profile.?vat }}"}
      outcome:
        accepted: response.body.waits == requester.profile.account
        poll: {url: "${SHOP_URL}/facts/poll/{{ requester.profile.account }}", every: 1h}`, func(t *testing.T, s *apptest.Stack) {
		s.Shop.Handle("facts", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `{"waits":"","at":%q}`, r.RequestURI) })
		s.Shop.Handle("issue_refund", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `{"waits":"a/b?","at":%q}`, r.RequestURI) })
		profile := approval.Profile{"region": "EU&x=1", "currency": "chf", "account": "a/b?", "name": `"Jo"`}
		c := refundWith(s, profile, "5000")
		assert.Equal(t, []string{"eu&x=1", "CHF"}, []string{c.Team, c.Currency})
		assert.Contains(t, string(c.Facts), `"/facts/a%2Fb%3F"`)

		c = s.Answered(s.Decide("director", c.ID, apptest.Edit(apptest.RefundOf("4000"))).ID)
		require.Equal(t, approval.Accepted, c.Outcome, c.Result)
		assert.Contains(t, c.Result, `"/issue_refund/a%2Fb%3F?region=EU%26x%3D1"`)
		_, err := s.Engine.Poll(t.Context(), c.ID)
		require.NoError(t, err)
		c = s.Call(c.ID)
		assert.Equal(t, approval.Succeeded, c.Outcome)
		assert.Contains(t, c.Result, `"/facts/poll/a%2Fb%3F"`)

		delete(profile, "name")
		c = refundWith(s, profile, "5")
		assert.Equal(t, approval.Invalid, c.Decision)
		assert.Contains(t, c.Reason, "no such key: name")
		c = refundWith(s, nil, "5")
		assert.Equal(t, approval.Blocked, c.Decision)
		assert.Contains(t, c.Reason, "the profile")
		assert.Equal(t, []string{`{"amount":4000,"to":"\"Jo\""}`}, s.Shop.Bodies())
	})
}

func TestOnlyAnApplicationGivesAProfileAndOnlyOfStrings(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	app := s.Client("app")
	guest := s.Guest(app, apptest.NewChatSession{Agent: "support", OnBehalfOf: "u", Profile: tier("trial")})
	bodies := map[string]string{
		"/runs": `"agent":"support","message":"Hi"`, "/calls": `"agent":"billing","tool":"send_email","arguments":{}`, "/chat-sessions": `"agent":"support"`,
	}
	post := func(c apptest.Client, path, fields string) int {
		reply, err := c.Do(t.Context(), http.MethodPost, path, []byte("{"+bodies[path]+","+fields+"}"))
		require.NoError(t, err)
		return reply.Status
	}
	ofSize := func(n int) string { return `{"k":"` + strings.Repeat("x", n-1) + `"}` }
	for path := range bodies {
		for _, wrong := range []string{`{"age":42}`, `{"vip":true}`, `{"a":null}`, `{"a":{"b":"c"}}`, `{"a":"1","a":"2"}`, `{"":"a"}`, `["a"]`, `"a"`} {
			assert.Equal(t, http.StatusBadRequest, post(app, path, `"on_behalf_of":"u","profile":`+wrong), path+wrong)
		}
		assert.Equal(t, http.StatusRequestEntityTooLarge, post(app, path, `"on_behalf_of":"u","profile":`+ofSize(8<<10+1)), path)
		assert.Less(t, post(app, path, `"on_behalf_of":"u","profile":`+ofSize(8<<10)), 300, path)
		assert.Equal(t, http.StatusBadRequest, post(app, path, `"profile":{"a":"b"}`), path)
		assert.Equal(t, http.StatusForbidden, post(s.Client("customer"), path, `"on_behalf_of":"u","profile":{"a":"b"}`), path)
		assert.Equal(t, http.StatusForbidden, post(guest, path, `"on_behalf_of":"u","profile":{"tier":"gold"}`), path)
	}
	for _, path := range []string{"/runs", "/calls"} {
		assert.Equal(t, http.StatusForbidden, post(s.Client("customer"), path, `"profile":{"a":"b"}`), path)
	}
	assert.Equal(t, http.StatusForbidden, post(guest, "/runs", `"profile":{}`), "nor can a session clear it")
}

func TestAKeyRepeatsARequestOnlyWithTheSameProfile(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	app, chat := s.Client("app").Waiting(), s.SayWith(tier("gold"), "", "Hi").ConversationID
	for _, ask := range []func(key string, p approval.Profile) (string, error){
		func(key string, p approval.Profile) (string, error) {
			run, err := app.WithKey(key).Send(t.Context(), apptest.NewRun{ConversationID: chat, Message: "Hi", Profile: p})
			return run.ID, err
		},
		func(key string, p approval.Profile) (string, error) {
			c, err := app.WithKey(key).Propose(t.Context(), apptest.NewCall{
				Agent: "billing", Tool: "lookup_order", Arguments: `{"order":"A1"}`, OnBehalfOf: "u", Profile: p,
			})
			return c.ID, err
		},
	} {
		profiles := []approval.Profile{nil, {}, tier("gold"), tier("silver")}
		for i, given := range profiles {
			first, err := ask(fmt.Sprint(i), given)
			require.NoError(t, err)
			for j, other := range profiles {
				if again, err := ask(fmt.Sprint(i), other); i == j {
					require.NoError(t, err)
					assert.Equal(t, first, again)
				} else {
					refused(t, approval.Conflict, err)
				}
			}
		}
	}
}

func TestAProfileIsShownToItsApplicationAndStaffAndNotToItsUser(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	guest := s.Guest(s.Client("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: apptest.Email("customer"), Profile: tier("risky")})
	s.Model.Script(callsOf(apptest.Refund("5000")))
	run, err := guest.Waiting().Send(t.Context(), apptest.NewRun{Message: "Refund me."})
	require.NoError(t, err)
	assert.Nil(t, run.Calls[0].Profile)
	call := "/calls/" + run.Calls[0].ID
	read := func(c apptest.Client, path string) string {
		reply, err := c.Do(t.Context(), http.MethodGet, path, nil)
		require.NoError(t, err)
		require.Contains(t, string(reply.Body), run.Calls[0].ID, path)
		return string(reply.Body)
	}
	for _, name := range []string{"app", "manager", "auditor"} {
		assert.Contains(t, read(s.Client(name), call), `"profile":{"tier":"risky"}`, name)
	}
	for _, user := range []apptest.Client{guest, s.Client("customer")} {
		for _, path := range []string{call, "/calls", "/runs/" + run.ID, "/conversations/" + run.ConversationID} {
			assert.NotContains(t, read(user, path), "risky", path)
		}
	}
}
