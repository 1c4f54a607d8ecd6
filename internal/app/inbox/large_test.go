package inbox_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/audit"
)

func TestListsReadOnlyTheStartOfLargeCalls(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		s.Shop.Handle("send_email", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, strings.Repeat("r", 100<<10)) })
		// The cut falls at each place within an escape.
		for pad := range 6 {
			call := s.Propose("customer", "send_email", fmt.Sprintf(`{"to":"%s@example.com","body":"Hello %s"}`, strings.Repeat("a", pad+1), strings.Repeat(`\u0001`, 10000)))
			s.Finished(s.Decide("manager", call.ID, apptest.Approve()).ID)
		}

		listed, err := s.Inbox.Briefs(t.Context(), s.Actor("manager"), approval.CallFilter{})
		require.NoError(t, err)
		found, err := s.Audit.Search(t.Context(), s.Actor("auditor"), audit.Query{})
		require.NoError(t, err)
		calls := append(listed.Calls, found.Calls...)
		require.Len(t, calls, 12)
		for _, c := range calls {
			assert.Equal(t, 3*approval.BriefLength, len(c.Arguments)+len(c.OriginalArguments)+len(c.Result))
		}
		assert.Equal(t, 6, strings.Count(pagetest.SignedIn(t, s, "auditor").Get("/audit").Text(), "@example.com · Body: Hello"))
		assert.Contains(t, pagetest.SignedIn(t, s, "manager").Get("/inbox?view=decided").Text(), "To: a@example.com · Body: Hello")
	})
}

func TestAHugeListIsShownWholeAsItWasWritten(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	zeros := "[" + strings.Repeat("0,", 120000) + `"last"]`
	call := s.Propose("customer", "send_email", `{"to":"a@example.com","zeros":`+zeros+`}`)
	page := pagetest.SignedIn(t, s, "manager").Get(pagetest.PageOfCall(call))
	assert.True(t, strings.Contains(page.Text(), "To a@example.com Zeros "+zeros))
	assert.Less(t, len(page.Body), 3*len(zeros))
}
