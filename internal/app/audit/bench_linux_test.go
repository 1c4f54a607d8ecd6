package audit_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/bulk"
	"countersign/internal/apptest/pagetest"
)

// BenchmarkAuditPages reports the time to fetch each page of a long log.
func BenchmarkAuditPages(b *testing.B) {
	s := apptest.New(b, bulk.Database(b))
	auditor := pagetest.SignedIn(b, s, "auditor")
	day := func(ago int) string { return time.Now().AddDate(0, 0, -ago).Format(time.DateOnly) }
	for _, page := range [][2]string{
		{"log", "/audit"},
		{"period", "/audit?from=" + day(200) + "&to=" + day(170)},
		{"rare_decision", "/audit?decision=withdrawn"},
		{"tool_and_decision", "/audit?tool=issue_refund&decision=rejected"},
		{"reviewer", "/audit?reviewer=manager@example.com&decision=expired"},
		{"requester", "/audit?q=customer7@example.com"},
		{"text_not_found", "/audit?q=nowhere"},
		{"timeline", "/audit/calls/" + timelineLink.FindStringSubmatch(auditor.Get("/audit?decision=edited").Body)[1]},
		{"overview", "/audit/overview"},
		{"overview_of_a_year", "/audit/overview?from=" + day(364)},
		{"unknown", "/audit/exceptions?list=unknown"},
		{"failed", "/audit/exceptions?list=failed"},
		{"edited_up", "/audit/exceptions?list=edited-up"},
		{"hasty", "/audit/exceptions?list=hasty"},
		{"series", "/audit/exceptions?list=series"},
		{"refused", "/audit/exceptions?list=refused"},
		{"seal", "/audit/seal"},
	} {
		b.Run(page[0], func(b *testing.B) {
			var times []time.Duration
			used := bulk.CPUTime(b)
			for b.Loop() {
				began := time.Now()
				require.Equal(b, http.StatusOK, auditor.Get(page[1]).Status)
				times = append(times, time.Since(began))
			}
			b.ReportMetric((bulk.CPUTime(b)-used).Seconds()*1000/float64(b.N), "cpu-ms/op")
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
		})
	}
}
