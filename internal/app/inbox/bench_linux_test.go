package inbox_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/bulk"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

// BenchmarkInheritedRoles reports the time for a full inbox page, and for the first, which compiles the role.
func BenchmarkInheritedRoles(b *testing.B) {
	for _, database := range []struct {
		name string
		open func(testing.TB) dbtest.Database
	}{{"sqlite", dbtest.SQLite}, {"postgres", dbtest.Postgres}} {
		for _, shape := range []string{"parents", "chain", "agents"} {
			for _, n := range []int{50, 500, 2000} {
				b.Run(fmt.Sprintf("%s/%s/%d", database.name, shape, n), func(b *testing.B) {
					viewInbox(b, apptest.New(b, database.open(b), manyRoles(n, shape)), n)
				})
			}
		}
	}
}

func viewInbox(b *testing.B, s *apptest.Stack, tools int) {
	s.SetRoles("director", "chief")
	for i := range 30 {
		_, err := s.Client("customer").Propose(b.Context(), apptest.NewCall{Agent: "wide", Tool: fmt.Sprintf("tool%d_use", tools-1-i), Arguments: `{}`})
		require.NoError(b, err)
	}
	chief := pagetest.SignedIn(b, s, "director")
	began := time.Now()
	page := chief.Get("/inbox")
	first := time.Since(began)
	require.Len(b, pagetest.RowsIn(page.Body), 25)
	require.Equal(b, tools, strings.Count(page.Body, `<option value="tool`))
	used := bulk.CPUTime(b)
	for b.Loop() {
		require.Equal(b, http.StatusOK, chief.Get("/inbox").Status)
	}
	b.ReportMetric((bulk.CPUTime(b)-used).Seconds()*1000/float64(b.N), "cpu-ms/op")
	b.ReportMetric(first.Seconds()*1000, "first-ms")
}
