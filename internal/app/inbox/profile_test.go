package inbox_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

// callWithProfile returns the path of a held call that also has facts and a context.
func callWithProfile(t *testing.T) (*apptest.Stack, string) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), `tools: {issue_refund: {facts: {url: "${SHOP_URL}/facts/{order}"}}}`)
	s.Shop.Handle("facts", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"paid":9000}`) })
	c, err := s.Client("app").Propose(t.Context(), apptest.NewCall{
		Agent: "billing", Tool: "issue_refund", Arguments: approval.Arguments(apptest.RefundOf("5000")), Context: "It came broken.",
		OnBehalfOf: apptest.Email("customer"),
		Profile:    approval.Profile{"<i>name": "<b>Jo</b>", "tier": "gold", "billing_account_reference_number": approval.Hash("long")},
	})
	require.NoError(t, err)
	return s, "/calls/" + c.ID
}

func TestAReviewerSeesTheProfileAsTheApplicationsWord(t *testing.T) {
	s, path := callWithProfile(t)
	page := pagetest.SignedIn(t, s, "manager").Get(path)
	assert.Regexp(t, `(?s)Their profile\s*<i>name\s*<b>Jo</b>.*gold\s*From the application app@example.com.*The caller says.*Verified facts`, page.Text())
	assert.NotContains(t, page.Body, "<b>Jo")
	assert.NotContains(t, page.Body, "<i>name")
	assert.NotContains(t, pagetest.SignedIn(t, s, "manager").Get("/calls/"+s.ProposeWith(nil, "send_email", "{}").ID).Body, "Their profile")

	user := pagetest.SignedIn(t, s, "customer")
	own := user.Get(path)
	if own.Location != "" {
		own = user.Get(own.Location)
	}
	assert.Contains(t, own.Text(), "It came broken.")
	assert.NotContains(t, own.Text(), "gold")
}

func TestBrowserTheProfileFitsThePage(t *testing.T) {
	s, path := callWithProfile(t)
	pagetest.Inspect(pagetest.WindowOf(t, s, "manager", path), "call-profile", "Their profile")
}
