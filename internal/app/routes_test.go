package app_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/config"
	"countersign/internal/llm/llmtest"
	"countersign/internal/server"
)

// Who may use a route. Every record that a route is tried on is the customer's.
const (
	anyone      = "signed out too"
	anyUser     = "customer customer2 app manager director auditor admin"
	agentUsers  = "customer customer2 app manager director"
	theOwner    = "customer"
	callReaders = "customer manager director auditor"
	deciders    = "manager director"
	stoppers    = "manager director admin"
	admins      = "admin"
	auditors    = "auditor"
)

// attempt is a request that would succeed for someone who is entitled.
type attempt struct {
	id   string // for the route's parameter
	form string // the query of a GET, or the body of a POST
}

type routeRule struct {
	who     string
	prepare func(routeWorld) attempt // makes a record to try it on; nil if it needs none
}

func withForm(form string) func(routeWorld) attempt {
	return func(routeWorld) attempt { return attempt{form: form} }
}

func onRecord(record func(routeWorld) string, form string) func(routeWorld) attempt {
	return func(w routeWorld) attempt { return attempt{record(w), form} }
}

func onNewUser(form string) func(routeWorld) attempt {
	return func(w routeWorld) attempt { return attempt{form: "email=" + w.user() + "&" + form} }
}

func routeRules() map[string]routeRule {
	heldCall, token := routeWorld.heldCall, routeWorld.token
	return map[string]routeRule{
		"GET /login":              {anyone, nil},
		"POST /login":             {anyone, nil},
		"POST /login/demo":        {anyone, nil},
		"GET /login/sso":          {anyone, nil},
		"GET /login/sso/callback": {anyone, nil},
		"GET /login/forgot":       {anyone, nil},
		"POST /login/forgot":      {anyone, nil},
		"POST /logout":            {anyone, nil},
		"GET /welcome":            {anyone, nil},
		"POST /welcome":           {anyone, nil},
		"GET /embed.js":           {anyone, nil},
		"GET /embed/:agent":       {anyone, nil},

		"GET /":                             {anyUser, nil},
		"GET /account":                      {anyUser, nil},
		"POST /account/password":            {anyUser, withForm("password=a&again=b")},
		"POST /account/loans":               {"manager", withForm("to=director@example.com&until=" + time.Now().AddDate(0, 0, 7).Format(time.DateOnly))},
		"POST /account/loans/:id/end":       {deciders + " " + admins, onRecord(routeWorld.loan, "")},
		"POST /account/notifications":       {anyUser, withForm("email=on")},
		"POST /account/notifications/slack": {anyUser, withForm("slack=on")},
		"POST /account/tokens":              {anyUser, withForm("scopes=use&lifetime=7d")},
		"POST /account/tokens/:id/revoke":   {theOwner + " " + admins, onRecord(token, "")},

		"GET /chat":             {agentUsers, nil},
		"POST /chat":            {agentUsers, onRecord(routeWorld.answer, "agent=support&message=Hello")},
		"GET /chat/events":      {anyUser, nil},
		"GET /chat/:id":         {theOwner, onRecord(routeWorld.conversation, "")},
		"POST /chat/:id":        {theOwner, onRecord(func(w routeWorld) string { return w.conversation() + w.answer() }, "message=Hello")},
		"POST /chat/:id/seen":   {theOwner, onRecord(routeWorld.conversation, "")},
		"POST /runs/:id/retry":  {theOwner, onRecord(routeWorld.failedRun, "")},
		"POST /runs/:id/cancel": {theOwner, onRecord(routeWorld.failedRun, "")},

		"GET /inbox":               {anyUser, nil},
		"GET /inbox/events":        {anyUser, nil},
		"POST /inbox/reject":       {deciders, func(w routeWorld) attempt { return attempt{form: "call=" + w.heldCall() + "+1"} }},
		"GET /calls/:id":           {callReaders, onRecord(heldCall, "")},
		"POST /calls/:id/decision": {deciders, onRecord(heldCall, "action=approve")},
		"GET /calls/:id/edit":      {deciders, onRecord(heldCall, "")},
		"POST /calls/:id/edit":     {deciders, onRecord(heldCall, "step=open")},
		"POST /calls/:id/settle":   {deciders, onRecord(routeWorld.unknownCall, "outcome=failed&reason=Checked")},
		"POST /calls/:id/correct":  {deciders, onRecord(routeWorld.succeededCall, "outcome=failed&reason=Checked")},
		"POST /calls/:id/withdraw": {theOwner, onRecord(heldCall, "")},
		"POST /calls/:id/answer":   {theOwner, onRecord(heldCall, "text=Yes")},

		"POST /calls/:id/ask":                       {theOwner + " " + deciders, onRecord(heldCall, "text=Why")},
		"GET /calls/:id/standing-terms":             {deciders, onRecord(heldCall, "uses=3")},
		"GET /inbox/standing-approvals":             {deciders + " " + auditors, nil},
		"GET /inbox/standing-approvals/:id":         {deciders + " " + auditors, onRecord(routeWorld.standing, "")},
		"POST /inbox/standing-approvals/:id/revoke": {deciders, onRecord(routeWorld.standing, "")},

		"GET /stops":       {stoppers, nil},
		"POST /stops":      {stoppers, func(w routeWorld) attempt { return w.emailTool(false) }},
		"POST /stops/lift": {stoppers, func(w routeWorld) attempt { return w.emailTool(true) }},

		"GET /audit":            {auditors, nil},
		"GET /audit/export":     {auditors, withForm("format=csv")},
		"GET /audit/calls/:id":  {auditors, onRecord(heldCall, "")},
		"GET /audit/overview":   {auditors, nil},
		"GET /audit/authority":  {auditors, nil},
		"POST /audit/authority": {auditors, nil},
		"GET /audit/exceptions": {auditors, nil},
		"GET /audit/access":     {auditors, nil},
		"GET /audit/seal":       {auditors, nil},

		"GET /admin":                    {admins, nil},
		"GET /admin/users/new":          {admins, nil},
		"POST /admin/users":             {admins, withForm("email=new@example.com&roles=manager")},
		"GET /admin/user":               {admins, withForm("email=customer@example.com")},
		"POST /admin/user/roles":        {admins, onNewUser("roles=director")},
		"POST /admin/user/name":         {admins, onNewUser("name=Ada")},
		"POST /admin/user/remove":       {admins, onNewUser("")},
		"POST /admin/user/disable":      {admins, onNewUser("")},
		"POST /admin/user/enable":       {admins, onNewUser("")},
		"POST /admin/user/link":         {admins, onNewUser("")},
		"GET /admin/tokens":             {admins, nil},
		"POST /admin/tokens/:id/revoke": {admins, onRecord(token, "")},
		"GET /admin/loans":              {admins, nil},
		"POST /admin/loans/:id/end":     {admins, onRecord(routeWorld.loan, "")},
		"GET /admin/rules":              {admins, nil},
		"GET /admin/health":             {admins, nil},
		"POST /admin/jobs/:id/retry":    {admins, onRecord(func(routeWorld) string { return "0" }, "")},
	}
}

// otherAnswers are the routes that do not answer those entitled with success, or the others with a refusal.
func otherAnswers() (entitled, refused map[string]int) {
	return map[string]int{"POST /account/password": http.StatusBadRequest, "POST /admin/jobs/:id/retry": http.StatusConflict},
		map[string]int{"POST /inbox/reject": http.StatusSeeOther} // with each call's refusal in a message
}

const standingRules = `rules: [{name: large, tools: [issue_refund], then: review, standing: {per: args.order, max: 7d}}]`

func TestEveryRouteAsEveryRole(t *testing.T) {
	t.Parallel()
	_, oidc := pagetest.IdentityProvider(t)
	s := apptest.NewWorld(t, dbtest.SQLite(t), config.OpenAICompatible).Start(server.Options{Demo: pagetest.SampleAccounts()}, oidc, standingRules,
		`roles: {manager: {delegate_to: [director]}}`)
	site, err := s.Doors(server.Options{Demo: pagetest.SampleAccounts()})
	require.NoError(t, err)
	w, rules := routeWorld{s, s.Database.Raw(t)}, routeRules()

	for _, route := range site.Routes() {
		name := route.Method + " " + route.Path
		rule, listed := rules[name]
		delete(rules, name)
		t.Run(name, func(t *testing.T) {
			require.True(t, listed, "say in routeRules who may use this route")
			require.Equal(t, rule.who == anyone, route.Public)
			if route.Public {
				w.checkPublic(t, route)
			} else {
				w.checkGuarded(t, route, rule)
			}
		})
	}
	assert.Empty(t, rules, "routes that no longer exist")
}

func (w routeWorld) checkPublic(t *testing.T, route app.Route) {
	for _, name := range strings.Fields(anyUser) {
		assert.Less(t, w.try(pagetest.SignedIn(t, w.Stack, name), route, attempt{}).StatusCode, http.StatusInternalServerError, name)
	}
	c := pagetest.Anonymous(t, w.Stack)
	assert.Less(t, w.try(c, route, attempt{}).StatusCode, http.StatusInternalServerError)
	assert.False(t, c.IsSignedIn())
}

func (w routeWorld) checkGuarded(t *testing.T, route app.Route, rule routeRule) {
	prepare := func() (a attempt) {
		if rule.prepare != nil {
			a = rule.prepare(w)
		}
		return a
	}
	entitledGet, refusedGet := otherAnswers()
	key, entitled, target := route.Method+" "+route.Path, strings.Fields(rule.who), prepare()
	before := w.changes()

	assert.Regexp(t, `^/login(\?next=|$)`, w.try(pagetest.Anonymous(t, w.Stack), route, target).Header.Get("Location"), "signed out")
	for _, name := range strings.Fields(anyUser) {
		if !slices.Contains(entitled, name) {
			status := w.try(pagetest.SignedIn(t, w.Stack, name), route, target).StatusCode
			assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound, refusedGet[key]}, status, name)
		}
	}
	if route.Method == http.MethodPost {
		status := w.try(pagetest.SignedIn(t, w.Stack, entitled[0]), route, target, "Sec-Fetch-Site", "cross-site").StatusCode
		assert.Equal(t, http.StatusForbidden, status, "from another site")
	}
	require.Equal(t, before, w.changes(), "a refused request changed something")

	for i, name := range entitled {
		if i > 0 && route.Method == http.MethodPost {
			target = prepare()
		}
		answer := w.try(pagetest.SignedIn(t, w.Stack, name), route, target)
		assert.Contains(t, []int{http.StatusOK, http.StatusSeeOther, entitledGet[key]}, answer.StatusCode, name)
		assert.NotContains(t, answer.Header.Get("Location"), "/login", name)
		w.rest()
	}
}

// routeWorld makes the records that routes are tried on.
type routeWorld struct {
	*apptest.Stack
	db *sql.DB
}

type routeAnswer struct {
	StatusCode int
	Header     http.Header
}

// try does not read the body, which may be an endless stream.
func (w routeWorld) try(c *pagetest.Client, route app.Route, a attempt, header ...string) routeAnswer {
	path := strings.Replace(route.Path, ":id", a.id, 1)
	r := c.Request(route.Method, path+"?"+a.form, nil)
	if route.Method == http.MethodPost {
		form, err := url.ParseQuery(a.form)
		require.NoError(c.T, err)
		r = c.Request(route.Method, path, form)
	}
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := c.HTTP.Do(r)
	require.NoError(c.T, err)
	defer response.Body.Close()
	return routeAnswer{response.StatusCode, response.Header}
}

func (w routeWorld) count(rows string) (n int) {
	require.NoError(w.T, w.db.QueryRow(`SELECT count(*) FROM `+rows).Scan(&n))
	return n
}

func (w routeWorld) changes() int {
	return w.count(`audit_events WHERE type NOT IN ('user.signed_in', 'decision.refused')`) + w.count(`messages`) + w.count(`runs WHERE status <> 'failed'`)
}

func (w routeWorld) rest() {
	apptest.Eventually(w.T, "nothing is at work", func() bool {
		return w.count(`runs WHERE status IN ('queued', 'running')`)+w.count(`calls WHERE decision = 'approved' AND finished_at IS NULL`) == 0
	})
}

func (w routeWorld) heldCall() string {
	return w.Propose("customer", "issue_refund", apptest.RefundOf("5000")).ID
}

func (w routeWorld) succeededCall() string {
	return w.Finished(w.Decide("manager", w.heldCall(), apptest.Approve()).ID).ID
}

// standing is for an order of its own, so that it lets no other call through.
func (w routeWorld) standing() string {
	c := w.Propose("customer", "issue_refund", apptest.RefundOn(fmt.Sprint("S", w.count(`calls`)), "5000"))
	s, err := w.DB.StandingGivenWith(w.T.Context(), w.Finished(w.Decide("manager", c.ID, apptest.ApproveStanding("", 1)).ID))
	require.NoError(w.T, err)
	return s.ID
}

func (w routeWorld) unknownCall() string {
	w.Shop.Handle("issue_refund", apptest.Drop)
	defer w.Shop.Handle("issue_refund", nil)
	return w.Finished(w.Decide("manager", w.heldCall(), apptest.Approve()).ID).ID
}

// answer has the model ready for one message.
func (w routeWorld) answer() string {
	w.Model.Script(llmtest.Step{Text: "Hello."})
	return ""
}

func (w routeWorld) conversation() string {
	w.answer()
	return w.Say("customer", "", "Hello").ConversationID
}

func (w routeWorld) failedRun() string {
	w.Model.Script(llmtest.Step{Status: http.StatusBadRequest})
	defer w.answer()
	return w.Say("customer", "", "Hello").ID
}

func (w routeWorld) token() string {
	w.Token("customer")
	var id string
	require.NoError(w.T, w.db.QueryRow(`SELECT id FROM tokens WHERE email = $1`, apptest.Email("customer")).Scan(&id))
	return id
}

func (w routeWorld) loan() string { return w.Lend("manager", "director", time.Hour).ID }

func (w routeWorld) user() string {
	email := apptest.Email(fmt.Sprint("user", w.count(`users`)))
	require.NoError(w.T, w.Accounts.AddUser(w.T.Context(), w.Actor("admin"), account.NewUser{Email: email}))
	return email
}

// emailTool has send_email stopped or running, and names it.
func (w routeWorld) emailTool(stopped bool) attempt {
	ctx, admin := w.T.Context(), w.Actor("admin")
	if is := w.count(`stops`) > 0; stopped && !is {
		require.NoError(w.T, w.Engine.Stop(ctx, admin, approval.StopTool, "send_email", "Checking"))
	} else if !stopped && is {
		require.NoError(w.T, w.Engine.Lift(ctx, admin, approval.StopTool, "send_email"))
	}
	return attempt{form: "target=tool:send_email&reason=Checking"}
}
