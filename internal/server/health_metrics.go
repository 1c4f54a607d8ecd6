package server

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
)

// healthMetrics are about this server. All but the wait of jobs need no answer from the database.
type healthMetrics struct {
	*health
	passing, behind, stall, jobWait, sealLag, diskFree, clockOffset *prometheus.Desc
}

func newHealthMetrics(h *health) healthMetrics {
	plain := func(name, help string) *prometheus.Desc { return prometheus.NewDesc(name, help, nil, nil) }
	return healthMetrics{
		health:      h,
		passing:     prometheus.NewDesc("countersign_healthy", "1 if this check of /readyz passes, else 0.", []string{"check"}, nil),
		behind:      plain("countersign_replica_behind", "1 while another replica has put a different configuration in force."),
		stall:       plain("countersign_worker_stall_seconds", "How long free workers have failed to look for jobs."),
		jobWait:     plain("countersign_oldest_due_job_age_seconds", "How long the oldest job that is due has waited for a worker."),
		sealLag:     plain("countersign_audit_seal_lag_seconds", "How long ago this server last found every audit event sealed."),
		diskFree:    plain("countersign_disk_free_bytes", "The room on SQLite's disk."),
		clockOffset: plain("countersign_database_clock_offset_seconds", "How far the database's clock is ahead of this machine's."),
	}
}

func (m healthMetrics) Describe(ch chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.passing, m.behind, m.stall, m.jobWait, m.sealLag, m.diskFree, m.clockOffset} {
		ch <- desc
	}
}

func (m healthMetrics) Collect(ch chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, c := range []check{checkDatabase, checkJobs, checkSeal} {
		gauge(m.passing, oneIf(m.passes(c)), string(c))
	}
	gauge(m.behind, oneIf(m.core.Engine.Replica.Behind()))
	gauge(m.stall, m.core.Jobs.Stall().Seconds())
	gauge(m.sealLag, m.core.Audit.SealLag().Seconds())
	gauge(m.clockOffset, m.core.DB.ClockOffset().Seconds())
	if free, known := m.core.DB.FreeBytes(); known {
		gauge(m.diskFree, float64(free))
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	if wait, err := m.core.Jobs.LongestWait(ctx); err != nil {
		ch <- prometheus.NewInvalidMetric(m.jobWait, err)
	} else {
		gauge(m.jobWait, wait.Seconds())
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
