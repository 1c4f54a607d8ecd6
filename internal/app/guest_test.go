package app_test

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/config"
	"countersign/internal/llm/llmtest"
	"countersign/internal/server"
)

const (
	shopOrigin = "https://shop.example.com"
	twoAgents  = `agents:
  support: {embed: {origins: ["` + shopOrigin + `", "https://help.example.com:8443"]}, on_new_message: keep}
  sales: {models: [main/scripted], tools: [close_account]}`
)

// guestRoutes are all that a chat session's token may ask for, each with the kind of record that it names and a form that would change it.
func guestRoutes() map[string]struct{ kind, form string } {
	return map[string]struct{ kind, form string }{
		"GET /chat":                {"", ""},
		"POST /chat":               {"", ""},
		"GET /chat/events":         {"", ""},
		"GET /chat/:id":            {"conversation", ""},
		"POST /chat/:id":           {"conversation", "message=Hello"},
		"POST /chat/:id/seen":      {"conversation", ""},
		"POST /runs/:id/retry":     {"run", ""},
		"POST /runs/:id/cancel":    {"run", ""},
		"GET /calls/:id":           {"call", ""},
		"POST /calls/:id/decision": {"call", "action=approve"},
		"GET /calls/:id/edit":      {"call", ""},
		"POST /calls/:id/edit":     {"call", "step=open"},
		"POST /calls/:id/withdraw": {"call", ""},
		"POST /calls/:id/answer":   {"call", "text=Yes"},
	}
}

func askToClose(s *apptest.Stack, c apptest.Client, agent, message string) approval.Run {
	s.Model.Script(llmtest.Step{Calls: []llmtest.Call{{Name: "close_account"}}})
	run, err := c.Waiting().Send(s.T.Context(), apptest.NewRun{Agent: agent, Message: message})
	require.NoError(s.T, err)
	require.Equal(s.T, approval.RunPaused, run.Status)
	return run
}

func TestEveryRouteAsAGuest(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		_, oidc := pagetest.IdentityProvider(t)
		options := server.Options{Demo: pagetest.SampleAccounts()}
		s := apptest.NewWorld(t, db, config.OpenAICompatible).Start(options, oidc, twoAgents)
		site, err := s.Doors(options)
		require.NoError(t, err)
		w := routeWorld{s, s.Database.Raw(t)}

		// The guest has the address of the most entitled person, whose cookie the browser sends too. So has the application every role.
		s.SetRoles("director", "director", "auditor", "admin")
		s.SetRoles("app", "shop-app", "director", "auditor", "admin")
		s.SetRoles("customer2", "shop-app")
		guestOf := func(app, agent, id string) apptest.Client {
			return s.Guest(s.Client(app), apptest.NewChatSession{Agent: agent, OnBehalfOf: id})
		}
		me := guestOf("app", "support", apptest.Email("director"))
		guest := pagetest.SignedIn(t, s, "director").AsGuest(me.Token)
		others := map[string]approval.Run{
			"another customer":      askToClose(s, guestOf("app", "support", "u2"), "support", "Not yours"),
			"another application's": askToClose(s, guestOf("customer2", "support", apptest.Email("director")), "support", "Not yours"),
			"the account":           askToClose(s, s.Client("director"), "support", "Not yours"),
			"another agent":         askToClose(s, guestOf("app", "sales", apptest.Email("director")), "sales", "Not yours"),
			"the application":       askToClose(s, s.Client("app"), "support", "Not yours"),
		}
		for _, run := range others {
			_, err := s.Engine.Comment(t.Context(), s.Actor("director2"), run.Calls[0].ID, "Not yours", "")
			require.NoError(t, err)
		}
		own := askToClose(s, me, "support", "Mine")
		recordOf := func(run approval.Run, kind string) string {
			return map[string]string{"conversation": run.ConversationID, "run": run.ID, "call": run.Calls[0].ID}[kind]
		}
		before, table := w.changes(), guestRoutes()

		var open []string
		for _, route := range site.Routes() {
			name := route.Method + " " + route.Path
			if !route.Guests {
				assert.Equal(t, http.StatusForbidden, w.try(guest, route, attempt{id: own.Calls[0].ID}).StatusCode, name)
				continue
			}
			open = append(open, name)
			for whose, run := range others {
				if tc := table[name]; tc.kind != "" {
					assert.Equal(t, http.StatusNotFound, w.try(guest, route, attempt{recordOf(run, tc.kind), tc.form}).StatusCode, "%s of %s", name, whose)
				}
			}
			assert.Equal(t, http.StatusUnauthorized, w.try(guest.AsGuest("cs_chat_UNKNOWN"), route, attempt{id: "x"}).StatusCode, name)
		}
		require.ElementsMatch(t, slices.Collect(maps.Keys(table)), open, "say in guestRoutes how to try each route that takes guests")

		for whose, run := range others {
			for _, query := range []string{"conversation=" + run.ConversationID, "request=" + run.Calls[0].ID} {
				assert.Equal(t, "event: reload", strings.Split(guest.Get("/chat/events?"+query).Body, "\n")[0], whose)
			}
			assert.NotContains(t, guest.Get(pagetest.PageOfCall(own.Calls[0])+"/edit?last="+run.Calls[0].ID).Body, run.Calls[0].ID, whose)
		}
		for _, path := range []string{"/chat?list", "/chat?agent=sales", pagetest.PageOfChat(own), pagetest.PageOfCall(own.Calls[0])} {
			page := guest.Get(path)
			assert.Equal(t, http.StatusOK, page.Status, path)
			assert.Contains(t, page.Body, own.ConversationID, path)
			assert.NotRegexp(t, `Not yours|"sales"|Inbox|Audit|Sign out|app@`, page.Body, path)
			for whose, run := range others {
				assert.NotRegexp(t, run.ConversationID+"|"+run.Calls[0].ID, page.Body, "%s shows %s", path, whose)
			}
			assert.Empty(t, page.Header.Values("Set-Cookie"), path)
		}
		assert.Equal(t, http.StatusForbidden, guest.Post("/chat", "agent", "sales", "message", "Hello").Status)
		assert.Contains(t, guest.Events("/chat/events?news").Through(`id="news"`), `data-count="1"`)
		require.Equal(t, before, w.changes(), "a refused request changed something")
		for _, e := range s.Events() {
			if e.Type == approval.EventRefused {
				assert.Equal(t, apptest.Email("app"), e.Actor, "the director has tried nothing")
			}
		}
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestAGuestSeesNothingOfTheStaffsAndDecidesOnlyWhatIsTheirs(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), twoAgents, `
tools: {issue_refund: {facts: {url: "${SHOP_URL}/facts"}}}
rules:
  - {name: large, tools: [issue_refund], total: {per: args.order, within: 24h}, when: total > 2000, then: review}
  - {name: own-account, tools: [close_account], then: confirm}`)
	s.Shop.Handle("facts", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"risk": "staff-only fact"}`)) })
	s.SetRoles("app", "shop-app", "director", "auditor")
	session := apptest.NewChatSession{Agent: "support", OnBehalfOf: "u1", Profile: approval.Profile{"score": "staff-only profile"}}
	me := s.Guest(s.Client("app"), session)
	guest := pagetest.Anonymous(t, s).AsGuest(me.Token)

	s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}}, llmtest.Step{Text: "Done."})
	run, err := me.Waiting().Send(t.Context(), apptest.NewRun{Message: "Refund"})
	require.NoError(t, err)
	call := pagetest.PageOfCall(run.Calls[0])
	assert.Equal(t, http.StatusForbidden, guest.Post(call+"/decision", "action", "approve").Status)
	assert.Equal(t, http.StatusForbidden, guest.Post(call+"/edit", "step", "approve", "arg.amount", "1").Status)
	require.Equal(t, approval.Pending, s.Call(run.Calls[0].ID).Decision)
	review := apptest.Approve()
	review.Note = "staff-only note"
	s.Decide("manager", run.Calls[0].ID, review)
	s.Continuation(run.ID)
	for _, path := range []string{pagetest.PageOfChat(run), call, call + "/edit"} {
		assert.NotRegexp(t, `staff-only|Rolling total`, guest.Get(path).Body, path)
	}

	closing := askToClose(s, me, "support", "Close it").Calls[0]
	onlyUse := pagetest.Anonymous(t, s).AsGuest(s.Guest(s.Client("app", approval.ScopeUse), session).Token)
	page := onlyUse.Get(pagetest.PageOfCall(closing))
	assert.Contains(t, page.Text(), "This cannot be confirmed in the chat.")
	assert.NotContains(t, page.Body, "/decision")
	assert.Equal(t, http.StatusForbidden, onlyUse.Post(pagetest.PageOfCall(closing)+"/decision", "action", "approve").Status)

	s.Model.Script(llmtest.Step{Text: "Closed."})
	for range 2 {
		assert.Equal(t, http.StatusNoContent, guest.Post(pagetest.PageOfCall(closing)+"/decision", "action", "approve").Status)
	}
	confirmed := s.Finished(closing.ID)
	assert.Equal(t, "u1", confirmed.Reviews[0].Reviewer)
	assert.Equal(t, approval.ChannelPage, confirmed.Reviews[0].Channel)
	assert.Len(t, confirmed.Reviews, 1)
}

func TestOnlyTheListedOriginsCanFrameOnlyTheChat(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), twoAgents)
	site, err := s.Doors(server.Options{})
	require.NoError(t, err)
	w, anonymous := routeWorld{Stack: s}, pagetest.Anonymous(t, s)
	unframeable := func(header http.Header, what string) {
		assert.True(t, strings.HasSuffix(header.Get("Content-Security-Policy"), "; frame-ancestors 'none'"), what)
		assert.Equal(t, "DENY", header.Get("X-Frame-Options"), what)
	}
	for _, path := range []string{"/embed/support", "/embed/Support"} {
		frame := anonymous.Get(path)
		assert.True(t, strings.HasSuffix(frame.Header.Get("Content-Security-Policy"), "; frame-ancestors "+shopOrigin+" https://help.example.com:8443"))
		assert.Empty(t, frame.Header.Get("X-Frame-Options"))
	}
	for _, path := range []string{"/embed/sales", "/embed/billing", "/embed/nobody", "/embed/support/more"} {
		page := anonymous.Get(path)
		assert.Equal(t, http.StatusNotFound, page.Status, path)
		unframeable(page.Header, path)
	}
	guest := anonymous.AsGuest(s.Guest(s.Client("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: "u1"}).Token)
	for _, c := range []*pagetest.Client{guest, pagetest.SignedIn(t, s, "director")} {
		for _, route := range site.Routes() {
			if route.Method == http.MethodGet {
				unframeable(w.try(c, route, attempt{id: "x"}).Header, route.Path)
			}
		}
	}
	s.Reload(`agents: {support: {embed: null}}`)
	unframeable(anonymous.Get("/embed/support").Header, "after a reload")
}

func TestAGuestsStreamEndsWithTheirSession(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*apptest.Stack){
		"expired": func(s *apptest.Stack) { s.Advance(time.Hour) },
		"revoked": func(s *apptest.Stack) {
			tokens, err := s.Accounts.Tokens(s.T.Context(), account.CommandLine(), apptest.Email("app"))
			require.NoError(s.T, err)
			require.NoError(s.T, s.Accounts.RevokeToken(s.T.Context(), account.CommandLine(), tokens[0].ID))
		},
		"role lost": func(s *apptest.Stack) { s.SetRoles("app", "customer") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := apptest.New(t, dbtest.SQLite(t), twoAgents)
			me := s.Guest(s.Client("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: "u1"})
			run := askToClose(s, me, "support", "Close it")
			stream := pagetest.Anonymous(t, s).AsGuest(me.Token).Events("/chat/events?conversation=" + run.ConversationID)
			stream.Until(`id="conversation"`)
			end(s)
			s.Comment("director", run.Calls[0].ID, "Said afterwards")
			assert.NotContains(t, stream.Rest(), "Said afterwards")
		})
	}
}

func TestAProxysOwnBearerTokenLeavesTheCookieInCharge(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	assert.Equal(t, http.StatusOK, pagetest.SignedIn(t, s, "manager").AsGuest("eyJhbGciOi.proxy.token").Get("/inbox").Status)
	assert.Equal(t, http.StatusSeeOther, pagetest.Anonymous(t, s).AsGuest(s.Token("customer")).Get("/chat").Status, "a user's token opens no page")
}

func TestAWarningNamesNoCallOfAnotherApplication(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	s.SetRoles("customer2", "shop-app")
	s.Shop.Handle("issue_refund", apptest.Drop)
	session := apptest.NewChatSession{Agent: "support", OnBehalfOf: "u1"}
	ask := func(app string) (apptest.Client, approval.Call) {
		guest := s.Guest(s.Client(app), session)
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}})
		run, err := guest.Waiting().Send(t.Context(), apptest.NewRun{Message: "Refund"})
		require.NoError(t, err)
		return guest, run.Calls[0]
	}
	_, twin := ask("customer2")
	early, askedBefore := ask("app")
	s.Model.Script(llmtest.Step{Text: "It is not known."})
	s.Decide("manager", twin.ID, apptest.Approve())
	s.Continuation(twin.RunID)
	late, askedAfter := ask("app")

	for guest, id := range map[apptest.Client]string{early: askedBefore.ID, late: askedAfter.ID} {
		c, err := guest.Call(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, "Refunds over 2000 need review. An identical call may already have run; its outcome is unknown.", c.Reason)
		c, err = s.Client("manager").Call(t.Context(), id)
		require.NoError(t, err)
		assert.Contains(t, c.Reason, twin.ID)
	}
}

func TestOnlyTheFrameSaysThatAGuestHasSeenNews(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	me := s.Guest(s.Client("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: "u1"})
	guest, run := pagetest.Anonymous(t, s).AsGuest(me.Token), askToClose(s, me, "support", "Close it")
	unseen := func() bool {
		c, err := s.DB.Conversation(t.Context(), run.ConversationID)
		require.NoError(t, err)
		return c.Unseen
	}
	stream, seenURL := guest.Events("/chat/events?conversation="+run.ConversationID), regexp.MustCompile(`data-seen="(.+?)"`)
	earlier := seenURL.FindStringSubmatch(stream.Until(`id="conversation"`))[1]
	s.Comment("director", run.Calls[0].ID, "Are you sure?")
	latest := seenURL.FindStringSubmatch(stream.Until("Are you sure?"))[1]
	guest.Post(earlier)
	assert.True(t, unseen())
	guest.Post(latest)
	assert.False(t, unseen())
}

func TestAnOpenChatCountsTheGuestsOtherNewsAndGetsNoCookie(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	me := s.Guest(s.Client("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: "u1"})
	guest, open := pagetest.Anonymous(t, s).AsGuest(me.Token), askToClose(s, me, "support", "Close it")
	var streams []*pagetest.EventReader
	for _, pageOfList := range []string{"", "1-conv"} {
		stream := guest.Events("/chat/events?conversation=" + open.ConversationID + "&after=" + pageOfList)
		stream.Until(`id="news" data-count="0"`)
		streams = append(streams, stream)
	}
	s.Model.Script(llmtest.Step{Text: "Hello."})
	sent := guest.Post("/chat", "message", "Hello")
	assert.Regexp(t, `^/chat/conv_`, sent.Header.Get("HX-Redirect"))
	assert.Empty(t, sent.Header.Values("Set-Cookie"))
	for _, stream := range streams {
		stream.Until(`id="news" data-count="1"`)
	}
}
