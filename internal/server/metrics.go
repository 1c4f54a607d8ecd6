package server

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"countersign/internal/policy"
	"countersign/internal/store"
)

const scrapeTimeout = 5 * time.Second

type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.CounterVec
}

func newMetrics(db *store.DB, current *policy.Current, h *health, version string) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "countersign_http_requests_total", Help: "HTTP requests that this server answered.",
		}, []string{"code", "method"}),
	}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "countersign_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	})
	build.Set(1)
	m.registry.MustRegister(m.requests, build, newBacklog(db), newCosts(db, current), newHealthMetrics(h),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) count(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests, next)
}

func (m *metrics) handler(log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}))
	return mux
}

// backlog reads its gauges from the database at each scrape, so every replica reports the same.
type backlog struct {
	db                                           *store.DB
	pending, oldest, stranded, unknown, accepted *prometheus.Desc
}

func newBacklog(db *store.DB) backlog {
	return backlog{
		db:       db,
		pending:  prometheus.NewDesc("countersign_pending_calls", "Calls that wait for a decision.", nil, nil),
		oldest:   prometheus.NewDesc("countersign_oldest_pending_call_age_seconds", "How long the oldest of them has waited; 0 if there is none.", nil, nil),
		stranded: prometheus.NewDesc("countersign_stranded_calls", "Pending calls that nobody can decide: no enabled person may approve them.", nil, nil),
		unknown:  prometheus.NewDesc("countersign_unknown_outcomes", "Calls that may have run and need settling.", nil, nil),
		accepted: prometheus.NewDesc("countersign_accepted_calls", "Calls that their tool has taken and not finished.", nil, nil),
	}
}

func (b backlog) Describe(ch chan<- *prometheus.Desc) {
	ch <- b.pending
	ch <- b.oldest
	ch <- b.stranded
	ch <- b.unknown
	ch <- b.accepted
}

func (b backlog) Collect(ch chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	counts, err := b.db.Backlog(ctx)
	if err != nil {
		ch <- prometheus.NewInvalidMetric(b.pending, err)
		return
	}
	var waited time.Duration
	if counts.Pending > 0 {
		waited = b.db.Now().Sub(counts.Oldest)
	}
	ch <- prometheus.MustNewConstMetric(b.pending, prometheus.GaugeValue, float64(counts.Pending))
	ch <- prometheus.MustNewConstMetric(b.oldest, prometheus.GaugeValue, waited.Seconds())
	ch <- prometheus.MustNewConstMetric(b.stranded, prometheus.GaugeValue, float64(counts.Stranded))
	ch <- prometheus.MustNewConstMetric(b.unknown, prometheus.GaugeValue, float64(counts.Unknown))
	ch <- prometheus.MustNewConstMetric(b.accepted, prometheus.GaugeValue, float64(counts.Accepted))
}
