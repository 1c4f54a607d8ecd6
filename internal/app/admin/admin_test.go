package admin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/llm/llmtest"
)

// invite adds a user, and returns the path of the link that the page shows.
func invite(c *pagetest.Client, name string, roles ...string) string {
	c.T.Helper()
	fields := []string{"email", apptest.Email(name)}
	for _, role := range roles {
		fields = append(fields, "roles", role)
	}
	page := c.Post("/admin/users", fields...)
	require.Len(c.T, page.ToCopy(), 1, page.Text())
	return strings.TrimPrefix(page.ToCopy()[0], c.Base)
}

func TestManagingUsers(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	admin, ada, email := pagetest.SignedIn(t, s, "admin"), pagetest.Anonymous(t, s), apptest.Email("ada")

	for want, fields := range map[string][]string{
		"is not an email address": {"email", "ada"},
		"There is already a user": {"email", "Manager@example.com"},
		`There is no role "boss"`: {"email", email, "roles", "boss"},
	} {
		page := admin.Post("/admin/users", append(fields, "name", "Ada", "roles", "auditor")...)
		assert.Contains(t, page.Text(), want)
		assert.Contains(t, page.Body, `value="Ada"`)
		assert.Contains(t, page.Body, `value="auditor" checked`)
	}

	replaced := invite(admin, "ada", "manager")
	link := strings.TrimPrefix(admin.Post("/admin/user/link", "email", email).ToCopy()[0], s.URL)
	assert.Equal(t, http.StatusNotFound, ada.Get(replaced).Status)
	assert.Contains(t, admin.Get("/admin?q=+ADA").Text(), email+" manager Invited")
	assert.NotContains(t, admin.Get("/admin?q=ada").Text(), apptest.Email("director"))
	assert.Contains(t, ada.Get(link).Text(), "You will sign in as "+email)
	assert.Equal(t, "/inbox", ada.Follow(ada.UseLink(link, "other@example.com", apptest.Password, apptest.Password)).Location)
	assert.Equal(t, http.StatusNotFound, ada.Get(link).Status)

	call := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
	require.Equal(t, http.StatusOK, ada.Get("/calls/"+call.ID).Status)
	assert.Contains(t, admin.Follow(admin.Post("/admin/user/roles", "email", email, "roles", "customer")).Text(), "The roles are saved")
	assert.Equal(t, http.StatusNotFound, ada.Post("/calls/"+call.ID+"/decision", "action", "approve").Status)

	token := s.Token("ada")
	assert.Contains(t, admin.Follow(admin.Post("/admin/user/disable", "email", email)).Text(), "Disabled")
	assert.False(t, ada.IsSignedIn())
	assert.False(t, pagetest.TokenWorks(t, s, token))
	assert.Equal(t, http.StatusUnauthorized, ada.SignInWith(email, apptest.Password).Status)
	admin.Follow(admin.Post("/admin/user/enable", "email", email))
	assert.False(t, ada.IsSignedIn(), "her old session stays ended")
	assert.True(t, pagetest.TokenWorks(t, s, token))

	assert.Contains(t, admin.Get("/admin/tokens").Text(), email)
	assert.Equal(t, "/", admin.Post("/admin/tokens/"+pagetest.TokensOf(t, s, "ada")[0].ID+"/revoke", "back", "//evil.example").Location)
	assert.False(t, pagetest.TokenWorks(t, s, token))
	assert.Equal(t, http.StatusNotFound, admin.Get("/admin/user?email=nobody%00").Status)
	assert.Equal(t, http.StatusNotFound, admin.Post("/admin/user/disable", "email", "nobody@example.com").Status)

	var logged []approval.EventType
	for _, e := range s.Events() {
		if e.Actor == apptest.Email("admin") && e.Subject == email {
			logged = append(logged, e.Type)
		}
	}
	assert.Equal(t, []approval.EventType{
		approval.EventUserAdded, approval.EventLinkIssued, approval.EventLinkIssued, approval.EventRolesChanged,
		approval.EventUserDisabled, approval.EventUserEnabled, approval.EventTokenRevoked,
	}, logged)
}

func TestAnAdministratorGainsNoAuthority(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	admin, manager, secret := pagetest.SignedIn(t, s, "admin"), s.WithPassword("manager"), s.Token("manager")
	call := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
	accomplice := pagetest.Anonymous(t, s)
	accomplice.Follow(accomplice.UseLink(invite(admin, "second", "admin"), "", apptest.Password, apptest.Password))

	for what, page := range map[string]pagetest.Reply{
		"their own roles":               admin.Post("/admin/user/roles", "email", " ADMIN@example.com", "roles", "admin", "roles", "director"),
		"through an account of theirs":  accomplice.Post("/admin/user/roles", "email", apptest.Email("admin"), "roles", "director"),
		"a link for a reviewer":         admin.Post("/admin/user/link", "email", manager),
		"for one who has not signed in": admin.Post("/admin/user/link", "email", apptest.Email("director")),
		"by adding them again":          admin.Post("/admin/users", "email", manager, "roles", "manager"),
		"disabling themselves":          admin.Post("/admin/user/disable", "email", apptest.Email("admin")),
		"deciding":                      admin.Post("/calls/"+call.ID+"/decision", "action", "approve"),
	} {
		assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound, http.StatusConflict}, page.Status, what)
		assert.Empty(t, page.ToCopy(), what)
	}
	assert.Equal(t, []string{"admin"}, s.Actor("admin").Roles)
	assert.Equal(t, approval.Pending, s.Call(call.ID).Decision)
	for _, path := range []string{"/admin", "/admin/tokens", "/admin/user?email=" + manager} {
		body := admin.Get(path).Body
		assert.NotContains(t, body, secret)
		assert.NotContains(t, body, "argon2")
	}
}

func TestRulesPage(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	s.Env["VIP"] = "kept-from-pages"
	s.Restart(`rules: [{name: big, tools: [issue_refund], when: 'args.order != "${VIP}"', then: review, approvals: 2, reviewers: [director], ttl: 3d}]`)
	text := pagetest.SignedIn(t, s, "admin").Get("/admin/rules").Text()
	assert.Contains(t, text, `1. big issue_refund args.order != "${VIP}" Review 2 approvals, only director, expires after 3 days`)
	assert.Regexp(t, `manager Approve issue_refund up to 20,000.00 EUR .* manager2@example.com`, text)
	assert.Contains(t, text, "director Approve any tool Make requests", "with no word of the manager's limit")
	assert.NotContains(t, text, "kept-from-pages")
}

// troubled starts a stack with an MCP server that is down, and a webhook that fails until it is mended.
func troubled(t *testing.T, overlays ...string) (s *apptest.Stack, mended *atomic.Bool) {
	mended = &atomic.Bool{}
	others := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !mended.Load() || r.URL.Path == "/mcp" {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(others.Close)
	return apptest.New(t, dbtest.SQLite(t), append(overlays, fmt.Sprintf(`
mcp_servers: {crm: {url: "%s/mcp"}}
notify: {webhooks: [{url: "%[1]s/hook", secret: whsec_c2VjcmV0}]}`, others.URL))...), mended
}

var retryAction = regexp.MustCompile(`/admin/jobs/\d+/retry`)

// awaitFailedJob returns where to retry the latest one.
func awaitFailedJob(c *pagetest.Client) (path string) {
	c.T.Helper()
	apptest.Eventually(c.T, "a job has failed", func() bool {
		path = retryAction.FindString(c.Get("/admin/health").Body)
		return path != ""
	})
	return path
}

func TestHealthPage(t *testing.T) {
	t.Parallel()
	s, mended := troubled(t)
	admin := pagetest.SignedIn(t, s, "admin")
	usage := s.Ask(apptest.Refund("5000")).Usage
	require.NotZero(t, usage.InputTokens)
	retry := awaitFailedJob(admin)
	text := admin.Get("/admin/health").Text()
	assert.Regexp(t, `Webhook #\d+ Will try again .*502 Bad Gateway`, text)
	assert.Contains(t, text, "crm Down")
	assert.Contains(t, text, fmt.Sprintf("support 1 %d %d", usage.InputTokens, usage.OutputTokens))

	mended.Store(true)
	assert.Contains(t, admin.Follow(admin.Post(retry)).Text(), "Nothing has failed.")
	assert.Contains(t, admin.Follow(admin.Post(retry)).Text(), "tried again already")
	assert.Equal(t, http.StatusNotFound, admin.Post("/admin/jobs/x/retry").Status)
}

func TestHealthPageSetsTodaysCostAgainstTheBudget(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, `
providers: {main: {prices: {scripted: {input: 1000, output: 2500}}}}
agents: {support: {budget: {daily: 0.04}}}`)
		assert.Contains(t, pagetest.SignedIn(t, s, "admin").Get("/admin/health").Text(), "Nothing has been charged.")
		s.Model.Script(llmtest.Step{Status: 401})
		failed := s.Say("customer", "", "Hello.")
		s.Say("customer", "", "Hello.")
		s.Advance(24 * time.Hour)
		s.Say("customer", "", "Hello.")
		s.Say("customer2", "", "Hello.")
		assert.Regexp(t, `Today support 0.04 Used up 0.0450 \w+, \d+ \w+ support 0.0225`, pagetest.SignedIn(t, s, "admin").Get("/admin/health").Text())

		customer := pagetest.SignedIn(t, s, "customer")
		assert.Regexp(t, "used up its budget for today.*Hello.", customer.Follow(customer.Post("/runs/"+failed.ID+"/retry")).Text())
		refused := customer.Post("/chat", "agent", "support", "message", "Are you there?")
		assert.Equal(t, http.StatusTooManyRequests, refused.Status)
		assert.Regexp(t, "used up its budget for today.*Are you there", refused.Text())
	})
}

func TestRulesPageGivesEachLimitItsCurrency(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), apptest.Payments, `roles: {clerk: {approve: [{tools: ["*"], up_to: 500}, {tools: ["refund_*"], up_to: {USD: 70}}]}}`)
	page := pagetest.SignedIn(t, s, "admin").Get("/admin/rules").Text()
	for _, want := range []string{
		"refund_charge up to 20,000.00 EUR", "refund_charge up to 3,000,000 JPY",
		"any tool up to 500, except tools whose currency varies", "refund_* up to 70 in USD, in the tool’s own unit",
	} {
		assert.Contains(t, page, want)
	}
}
