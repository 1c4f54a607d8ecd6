package notify_test

import (
	"testing"
	"time"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

// BenchmarkBurst times 100 held calls, from the first proposal until Slack has them all, or for two minutes.
func BenchmarkBurst(b *testing.B) {
	const calls = 100
	slack := newIncomingWebhook(b)
	s := apptest.New(b, dbtest.SQLite(b), slackConfig(slack.URL))
	for b.Loop() {
		slack.take()
		slack.limited.Store(0)
		for range calls {
			s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
		}
		for end := time.Now().Add(2 * time.Minute); len(slack.calls()) < calls && time.Now().Before(end); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	b.ReportMetric(float64(len(slack.calls())), "calls")
	b.ReportMetric(float64(len(slack.all())), "posts")
	b.ReportMetric(float64(slack.limited.Load()), "429s")
}
