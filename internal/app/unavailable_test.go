package app_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestAReplicaThatIsBehindSaysSoAndKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	old := apptest.New(t, dbtest.Postgres(t))
	admin, manager := pagetest.SignedIn(t, old, "admin"), pagetest.SignedIn(t, old, "manager")
	assert.NotContains(t, admin.Get("/admin/health").Text(), "behind")
	current := old.Replica(`
tools: {give_credit: {parameters: {type: object}, http: {url: "${SHOP_URL}/give_credit"}}}
agents: {billing: {tools: [give_credit, issue_refund]}, sales: {models: [main/scripted]}}`)
	assert.NotContains(t, pagetest.SignedIn(t, current, "admin").Get("/admin/health").Text(), "behind")

	credit := pagetest.PageOfCall(current.Propose("customer", "give_credit", `{}`))
	edit := pagetest.PageOfCall(current.Propose("customer", "issue_refund", apptest.RefundOf("5000"))) + "/edit"
	previewed := manager.Post(edit, "arg.amount", "4321").Hidden("previewed")
	for what, page := range map[string]pagetest.Reply{
		"approval": pagetest.SignedIn(t, old, "director").Post(credit+"/decision", "action", "approve", "reason", "Typed with care"),
		"edit":     manager.Post(edit, "arg.amount", "4321", "step", "approve", "previewed", previewed, "note", "Typed with care"),
		"message":  pagetest.SignedIn(t, old, "customer").Post("/chat", "agent", "sales", "message", "Typed with care"),
	} {
		assert.Equal(t, http.StatusServiceUnavailable, page.Status, what)
		assert.Regexp(t, "This server is behind.*Typed with care", page.Text(), what)
	}
	assert.Contains(t, admin.Get("/admin/health").Text(), "This server is behind")
	pagetest.Inspect(pagetest.WindowOf(t, old, "admin", "/admin/health"), "health-behind", "This server is behind")
}

func TestNothingTypedIsLostWhileTheDatabaseIsAway(t *testing.T) {
	db := dbtest.Postgres(t)
	proxy := db.Proxy(t)
	s := apptest.New(t, proxy.Database)
	run := s.Say("customer", "", "Hello")
	call := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
	visitor := pagetest.SignedIn(t, s, "customer2")
	chat := pagetest.WindowOf(t, s, "customer", pagetest.PageOfChat(run))
	inbox := pagetest.VisitAs(t, s, chat.Another(), "manager", pagetest.PageOfCall(call))
	chat.Type("#message", "Are you there?")
	inbox.Type("#reason", "Not covered")

	proxy.Cut(true)
	page := visitor.Post("/account/password", "current", "my old secret", "password", "my new secret", "again", "my new secret")
	assert.Equal(t, http.StatusServiceUnavailable, page.Status)
	assert.NotContains(t, page.Body, "secret")
	chat.ClickText("Send")
	inbox.Click("#reject")
	chat.WaitText("The database is not available")
	inbox.WaitText("Send it again")

	proxy.Cut(false)
	apptest.Eventually(t, "the database is back", visitor.IsSignedIn)
	pagetest.Inspect(chat, "unavailable-chat", "The database is not available")
	pagetest.Inspect(inbox, "unavailable-form", "Your reason")
	chat.ClickText("Send")
	chat.WaitText("Are you there?")
	chat.WaitNoText("The database is not available")
	inbox.ClickText("Send it again")
	call = s.Finished(call.ID)
	require.Equal(t, approval.Rejected, call.Decision)
	assert.Equal(t, "Not covered", call.Reviews[0].Reason)
}
