package main

import (
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/apptest/program"
	"countersign/internal/audit"
	"countersign/internal/llm/llmtest"
)

var storeAs = flag.String("store", "", "store today's databases and pack under testdata by this name, in place of any that are there")

// everyFeature goes on top of apptest.Teams and apptest.Payments.
const everyFeature = `
providers: {main: {prices: {scripted: {input: 3, output: 15}}}}
mcp_servers: {camera: {url: "${MCP_URL}"}}
tools: {send_wire: {timeout: 1h}}
agents:
  support:
    tools: [lookup_order, issue_refund, send_email, close_account]
    on_new_message: keep
    budget: {daily: 100, daily_per_requester: 10}
  billing: {tools: [lookup_order, issue_refund, refund_charge, send_email, close_account, send_wire, camera__shoot]}
rules:
  - {name: huge, tools: [issue_refund], when: args.amount > 10000, then: review, approvals: 2}
  - name: large
    tools: [issue_refund]
    total: {per: args.order, within: 30d}
    when: total > 2000
    then: review
    reviewers: [eu-manager, us-manager]
    escalate: {after: 4h, to: [director]}
    standing: {per: args.order, max: 7d}
  - {name: hurried, tools: [send_email], when: has(args.to), then: review, ttl: 1s}
  - {name: pennies, tools: [send_wire], total: {per: requester.id, within: 30d}, when: amount < 1 && total < 50, then: allow}
  - {name: own-account, tools: [close_account], then: confirm}
  - {name: routine, tools: [lookup_order, issue_refund, refund_charge, camera__shoot], then: allow}
limits: {runs_per_requester: 1}
retention: {content: 400d}
oidc: {issuer: "${ISSUER}", client_id: "${CLIENT_ID}", client_secret: "${CLIENT_SECRET}", roles: {leads: [deputy]}}
notify:
  email: {smtp: "smtp://${SMTP}", from: approvals@example.com}
  slack: {webhook_url: "${RECEIVERS}/channel", bot_token: xoxb-slacktest, app_token: xapp-slacktest, api_url: "${SLACK_URL}"}
  checkpoints: {to: [vault@example.com]}
  webhooks:
    - {url: "${RECEIVERS}/hook", secret: whsec_c3RvcmVkIGRhdGEgcHJvdGVjdHMgbm90aGluZw==, events: [call.pending, run.finished, log.checkpoint]}`

// history uses the built program until its database has a record of every kind.
type history struct {
	*installation
	*outside
	stored

	t      *testing.T
	raw    *sql.DB
	server *program.Server
}

func TestStoreTodaysDatabases(t *testing.T) {
	if *storeAs == "" {
		t.Skip("run with -store NAME for a release that stores something new")
	}
	require.NoError(t, os.MkdirAll(filepath.Join("testdata", *storeAs), 0o755))
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		h := newHistory(t, db)
		h.addUsers()
		h.beRestored()
		h.manageAccounts()
		h.signOn()
		h.decideCalls()
		h.fillTotal()
		h.handOnAuthority()
		h.converse()
		h.leaveDeliveries()
		h.leaveWork()

		if db.URL == "" {
			pack, err := h.site.Command("export", "--format", "pack").Output()
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(packPath(*storeAs), pack, 0o644))
		}
		var err error
		h.AuditKey, err = os.ReadFile(filepath.Join(db.Dir, audit.KeyFile))
		require.NoError(t, err)
		h.stored.Database, h.Tokens, h.At = dump(t, db), h.tokens, time.Now()
		h.write(t, storedPath(*storeAs, db))
	})
}

func newHistory(t *testing.T, db dbtest.Database) *history {
	db.DropSchema(t)
	overlays := []string{apptest.Teams, apptest.Payments, everyFeature}
	h := &history{installation: installEmpty(t, db, overlays...), t: t, raw: db.Raw(t)}
	h.Config = string(h.ConfigText(overlays...))
	var err error
	h.Receivers, err = program.FreeAddr()
	require.NoError(t, err)
	h.outside = newOutside(t, h.World, h.Receivers)
	return h
}

// restart stops the server, runs the commands, and starts one that leaves the queues which meet a condition alone.
func (h *history) restart(paused string, commands ...[]string) {
	require.NoError(h.t, h.server.Terminate())
	for _, command := range commands {
		h.says(command...)
	}
	pauseQueues(h.t, h.raw, paused)
	h.server = h.serve("")
}

func (h *history) client(name string) apptest.Client { return h.as(name, h.server) }

func (h *history) call(c approval.Call, err error) approval.Call {
	h.t.Helper()
	require.NoError(h.t, err)
	return c
}

func (h *history) run(r approval.Run, err error) approval.Run {
	h.t.Helper()
	require.NoError(h.t, err)
	return r
}

func (h *history) propose(name, tool, arguments string) string {
	h.t.Helper()
	return h.call(h.client(name).Propose(h.t.Context(), apptest.NewCall{Agent: "billing", Tool: tool, Arguments: approval.Arguments(arguments)})).ID
}

func (h *history) holdRefund(order, amount string) string {
	return h.propose("customer", "issue_refund", apptest.RefundOn(order, amount))
}

// ended waits until a call is final or accepted.
func (h *history) ended(id string, want approval.Outcome) string {
	h.t.Helper()
	require.Equal(h.t, want, h.call(h.client("auditor").Waiting().Call(h.t.Context(), id)).Outcome)
	return id
}

// post returns the id in the API's answer.
func (h *history) post(name, target, body string) string {
	h.t.Helper()
	reply, err := h.client(name).Do(h.t.Context(), http.MethodPost, target, []byte(body))
	require.NoError(h.t, err)
	require.Less(h.t, reply.Status, http.StatusMultipleChoices, "%s", reply.Body)
	var record struct{ ID string }
	require.NoError(h.t, json.Unmarshal(reply.Body, &record))
	return record.ID
}

// signIn returns a function that posts the user's forms, given as names and values in turn.
func (h *history) signIn(name string) (submit func(path string, fields ...string)) {
	session, err := h.server.SignIn(apptest.Email(name), apptest.Password)
	require.NoError(h.t, err)
	pages := pagetest.Client{T: h.t, Base: h.server.URL, HTTP: session}
	return func(path string, fields ...string) {
		h.t.Helper()
		reply := pages.Post(path, fields...)
		require.Less(h.t, reply.Status, http.StatusBadRequest, reply.Text())
	}
}

// awaitNone waits until a query has no rows.
func (h *history) awaitNone(query string) {
	h.t.Helper()
	apptest.Eventually(h.t, "nothing is left of "+query, func() bool { return len(column(h.t, h.raw, query)) == 0 })
}

func (h *history) addUsers() {
	for name, role := range map[string]string{
		"customer": "customer", "customer2": "customer", "leaver": "customer", "eu": "eu-manager", "us": "us-manager", "deputy": "deputy",
		"director": "director", "auditor": "auditor", "admin": "admin", "app": "shop-app",
	} {
		token, err := h.site.NewUser(apptest.Email(name), role)
		require.NoError(h.t, err)
		h.tokens[name] = token
	}
	for _, name := range []string{"us", "deputy", "director", "admin"} {
		password := h.site.Command("user", "password", apptest.Email(name))
		password.Stdin = strings.NewReader(apptest.Password)
		require.NoError(h.t, password.Run())
	}
	h.server = h.serve("")
	for _, name := range []string{"us", "deputy", "director"} { // each message to a person takes a second
		h.signIn(name)("/account/notifications/slack")
	}
	h.signIn("director")("/account/notifications")
}

// beRestored comes early, since a restore ends most of what is open.
func (h *history) beRestored() {
	warned := h.propose("customer", "send_wire", `{"amount":1}`)
	h.PublicKey, h.Checkpoint = h.says("audit", "key"), h.says("audit", "checkpoint")
	h.restart("FALSE", []string{"restored"})
	h.call(h.client("customer").Withdraw(h.t.Context(), warned))
}

func (h *history) manageAccounts() {
	admin, unused, leaver := h.signIn("admin"), apptest.Email("unused"), apptest.Email("leaver")
	admin("/admin/users", "email", unused, "roles", "customer")
	admin("/admin/user/name", "email", unused, "name", "Zoë")
	admin("/admin/user/remove", "email", unused)

	h.ended(h.propose("leaver", "lookup_order", `{"order":"private"}`), approval.Succeeded)
	h.says("user", "roles", leaver, "--role", "deputy")
	h.says("user", "disable", leaver)
	h.says("erase", leaver)
	h.says("user", "enable", leaver)
	h.says("token", "revoke", column(h.t, h.raw, `SELECT id FROM tokens WHERE email = '`+leaver+`'`)[0])

	director := h.signIn("director")
	director("/stops", "target", "tool:send_email", "reason", "A drill.")
	director("/stops/lift", "target", "tool:send_email")
}

// person is someone at the identity provider, by their claims.
type person map[string]any

func (p person) ID() string                        { return fmt.Sprint(p["email"]) }
func (p person) Userinfo([]string) ([]byte, error) { return json.Marshal(p) }

func (p person) Claims(_ []string, standard *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims := jwt.MapClaims{"iss": standard.Issuer, "aud": standard.Audience, "exp": standard.ExpiresAt, "nonce": standard.Nonce}
	maps.Copy(claims, p)
	return claims, nil
}

// signOn joins an account to the identity provider, which then has too many groups to name.
func (h *history) signOn() {
	email := apptest.Email("leaver")
	for _, someone := range []person{{"groups": []string{"leads"}}, {"hasgroups": true}} {
		maps.Copy(someone, person{"sub": email, "email": email, "email_verified": true})
		h.identity.QueueUser(someone)
		session, err := h.server.SignIn(apptest.Email("us"), apptest.Password)
		require.NoError(h.t, err)
		pages := pagetest.Client{T: h.t, HTTP: session}
		callback := pages.Get(pages.Get(h.server.URL + "/login/sso").Location).Location
		pages.Get(callback)
	}
}

func (h *history) decideCalls() {
	ctx, customer, director := h.t.Context(), h.client("customer"), h.client("director")
	inSlack := h.holdRefund("EU-1", "3000")
	apptest.Eventually(h.t, "the reviewer has a message", func() bool { return len(h.slack.Messages(h.member.ID)) > 0 })
	h.slack.Press(h.member.ID, h.slack.Messages(h.member.ID)[0], string(approval.Approve))
	h.ended(inSlack, approval.Succeeded)

	onPage := h.holdRefund("US-1", "3000")
	_, err := h.client("eu").Decide(ctx, onPage, apptest.Approve())
	require.Error(h.t, err, "it is another team's")
	h.signIn("us")("/calls/"+onPage+"/decision", "action", "approve", "revision", "1", "note", "Seen the parcel.")
	h.call(h.client("us").Correct(ctx, h.ended(onPage, approval.Succeeded), approval.Failed, "The bank sent it back."))

	h.Calls.Keyed = h.call(customer.WithKey("once").Propose(ctx, storedProposal())).ID
	h.call(director.Decide(ctx, h.Calls.Keyed, apptest.Approve()))
	h.Calls.Claimed = h.call(director.Decide(ctx, h.propose("customer", "send_wire", `{"amount":2}`), apptest.Approve())).ID
	h.call(customer.Claim(ctx, h.Calls.Claimed, 1))

	h.Calls.Accepted = h.ended(h.propose("customer", "refund_charge", `{"charge":"ch_1","amount":900}`), approval.Accepted)
	h.Calls.WithImage = h.ended(h.propose("customer", "camera__shoot", `{}`), approval.Succeeded)
	h.Shop.Handle("close_account", apptest.Drop)
	confirmed := h.call(customer.Decide(ctx, h.propose("customer", "close_account", `{}`), apptest.Approve()))
	h.Calls.Unknown = h.ended(confirmed.ID, approval.Unknown)
	h.ended(h.holdRefund("EU-total", "2000"), approval.Succeeded)
}

// fillTotal makes calls until their total keeps a sum, which takes a few dozen.
func (h *history) fillTotal() {
	for ; len(column(h.t, h.raw, `SELECT key FROM tally_sums`)) == 0; h.Pennies++ {
		require.Less(h.t, h.Pennies, 140, "all calls must fit one page")
		h.propose("customer2", "send_wire", penny)
	}
}

func (h *history) handOnAuthority() {
	ctx, until := h.t.Context(), time.Now().Add(30*24*time.Hour).Format(time.RFC3339)
	h.post("eu", "/delegations/"+h.post("eu", "/delegations", `{"to":"us@example.com","until":"`+until+`"}`)+"/end", "{}")
	h.post("us", "/delegations", `{"to":"deputy@example.com","until":"`+until+`"}`)
	h.ended(h.call(h.client("deputy").Decide(ctx, h.holdRefund("US-2", "3000"), apptest.Approve())).ID, approval.Succeeded)
	h.Calls.ForBorrower = h.holdRefund("US-3", "3000")

	for _, order := range []string{"US-revoked", "US-standing"} {
		h.ended(h.call(h.client("us").Decide(ctx, h.holdRefund(order, "3000"), apptest.ApproveStanding("4000", 2))).ID, approval.Succeeded)
		h.ended(h.holdRefund(order, "3001"), approval.Succeeded)
	}
	h.post("us", "/standing-approvals/"+column(h.t, h.raw, `SELECT id FROM standing_approvals ORDER BY given_at`)[0]+"/revoke", "{}")
}

// ask has the model make the calls, and returns the run once it pauses or ends.
func (h *history) ask(client apptest.Client, conversationID string, calls ...llmtest.Call) approval.Run {
	h.Model.Script(llmtest.Step{Reasoning: "Again?", Calls: calls})
	return h.run(client.Waiting().Send(h.t.Context(), apptest.NewRun{Agent: "support", ConversationID: conversationID, Message: "S’il vous plaît."}))
}

func refundOn(order, amount string) llmtest.Call {
	return llmtest.Call{Name: "issue_refund", Arguments: apptest.RefundOn(order, amount)}
}

func (h *history) converse() {
	ctx, customer, director := h.t.Context(), h.client("customer"), h.client("director")
	continued := func(id string) {
		apptest.Eventually(h.t, "the run is continued", func() bool { return h.run(customer.Run(ctx, id)).ContinuedBy != "" })
		h.completed(h.server, approval.Run{ID: h.run(customer.Run(ctx, id)).ContinuedBy})
	}
	first := h.ask(customer, "", llmtest.Call{Name: "lookup_order", Arguments: `{"order":"A1"}`},
		refundOn("US-4", "5000"), llmtest.Call{Name: "send_email"}, llmtest.Call{Name: "nonsense"})
	h.call(h.client("us").Decide(ctx, first.Calls[1].ID, apptest.Edit(apptest.RefundOn("US-4", "1800.50"))))
	h.call(director.Decide(ctx, first.Calls[2].ID, apptest.Reject("Not needed.")))
	continued(first.ID)
	continued(h.ask(customer, "", llmtest.Call{Name: "send_email", Arguments: `{"to":"nobody"}`}).ID) // it expires
	h.run(customer.Dismiss(ctx, h.ask(customer, "", llmtest.Call{Name: "send_email"}).ID))

	paused := h.ask(customer, first.ConversationID, refundOn("EU-2", "16000"))
	h.Runs.Paused, h.Calls.HalfApproved = paused.ID, paused.Calls[0].ID
	h.call(director.Decide(ctx, h.Calls.HalfApproved, apptest.Approve()))
	h.call(director.Correct(ctx, first.Calls[0].ID, approval.Failed, "The model has yet to hear of this."))

	session, err := h.client("app").StartChatSession(ctx, apptest.NewChatSession{
		Agent: "support", OnBehalfOf: apptest.AppUser, Profile: approval.Profile{"name": "Ada"},
	})
	require.NoError(h.t, err)
	h.tokens["guest"] = session.Token
	h.Runs.Guests = h.ask(h.client("guest"), "", llmtest.Call{Name: "close_account"}).ID

	h.Shop.Handle("send_email", apptest.Drop)
	lost := h.call(director.Decide(ctx, h.propose("customer2", "send_email", `{}`), apptest.Approve()))
	h.call(director.Settle(ctx, h.ended(lost.ID, approval.Unknown), approval.Succeeded, "It is in the outbox."))
	h.signIn("director")("/stops", "target", "tool:lookup_order", "reason", "Checking.")
	h.ended(h.propose("customer", "lookup_order", `{"order":"A2"}`), approval.NotRun)
}

// strand has a call wait that only the director could approve, who has done so once.
func (h *history) strand(order string) {
	h.call(h.client("director").Decide(h.t.Context(), h.holdRefund(order, "15000"), apptest.Approve()))
}

// leaveDeliveries has some notifications fail, and others wait untried.
func (h *history) leaveDeliveries() {
	h.awaitNone(`SELECT kind FROM slack_tasks UNION SELECT call_id FROM channel_news`)
	h.down.Store(true)
	h.holdRefund("APAC-1", "3000") // it is escalated at once
	apptest.Eventually(h.t, "a post has failed", func() bool { return len(column(h.t, h.raw, `SELECT event FROM channel_news WHERE failed`)) > 0 })

	h.restart(`name NOT IN ('work', 'deadlines', 'notify')`)
	asked := h.holdRefund("EU-3", "3000")
	h.post("eu", "/calls/"+asked+"/comments", `{"text":"Was it broken?"}`)
	h.post("customer", "/calls/"+asked+"/comments", `{"text":"In two."}`)
	h.strand("APAC-2")
	from, until := time.Now().Add(24*time.Hour).Format(time.RFC3339), time.Now().Add(48*time.Hour).Format(time.RFC3339)
	h.post("eu", "/delegations", `{"to":"deputy@example.com","from":"`+from+`","until":"`+until+`"}`)
	h.ask(h.client("customer2"), "")
	h.signIn("admin")("/admin/users", "email", apptest.Email("invited"), "roles", "customer", "link", "on")
	h.signIn("us")("/login/forgot", "email", apptest.Email("us"))
	h.awaitNone(`SELECT kind FROM river_job WHERE queue = 'notify' AND state IN ('available', 'running')`)
}

// leaveWork ends with a crash of a server that has started no job.
func (h *history) leaveWork() {
	h.restart("TRUE", []string{"audit", "rotate"})
	ctx, customer := h.t.Context(), h.client("customer2")
	h.Calls.Queued = h.propose("customer2", "issue_refund", apptest.RefundOn("EU-queued", "7"))
	h.strand("APAC-3")
	h.post("eu", "/delegations", `{"to":"us@example.com","until":"`+time.Now().Add(time.Hour).Format(time.RFC3339)+`"}`)
	send := func() string {
		return h.run(customer.Send(ctx, apptest.NewRun{Agent: "support", Message: "Hello."})).ID
	}
	h.Runs.Running, h.Runs.Queued = send(), send()
	h.run(customer.Cancel(ctx, send()))
	apptest.Eventually(h.t, "the daily jobs are queued", func() bool {
		const daily = `SELECT DISTINCT kind FROM river_job WHERE finalized_at IS NULL AND kind IN ('retention', 'checkpoint_email', 'checkpoint_webhook')`
		return len(column(h.t, h.raw, daily)) == 3
	})

	h.Answers = map[string]json.RawMessage{}
	targets := column(h.t, h.raw, `SELECT '/conversations/' || id FROM conversations`)
	for _, target := range append(targets, "/calls?limit=200", "/delegations", "/standing-approvals") {
		h.Answers[target] = answerTo(h.t, h.client("auditor"), target)
	}
	_, err := h.client("auditor").Export(ctx, map[string][]string{"format": {"csv"}})
	require.NoError(h.t, err)
	require.NoError(h.t, h.server.Kill())
	pauseQueues(h.t, h.raw, "FALSE")
}
