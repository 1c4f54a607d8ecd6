package server

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// costs reads from the database at each scrape, as backlog does.
type costs struct {
	db                   *store.DB
	policy               *policy.Current
	today, total, budget *prometheus.Desc
}

func newCosts(db *store.DB, current *policy.Current) costs {
	byAgent := []string{"agent"}
	return costs{
		db: db, policy: current,
		today:  prometheus.NewDesc("countersign_model_cost_today", "What the agent's models have cost since midnight UTC.", byAgent, nil),
		total:  prometheus.NewDesc("countersign_model_cost_total", "What they have cost on all days.", byAgent, nil),
		budget: prometheus.NewDesc("countersign_model_daily_budget", "What they may cost in a day.", byAgent, nil),
	}
}

func (c costs) Describe(ch chan<- *prometheus.Desc) {
	ch <- c.today
	ch <- c.total
	ch <- c.budget
}

func (c costs) Collect(ch chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	days, err := c.db.DailyCosts(ctx, time.Unix(0, 0))
	if err != nil {
		ch <- prometheus.NewInvalidMetric(c.today, err)
		return
	}
	today, total := map[string]approval.Cost{}, map[string]approval.Cost{}
	for _, day := range days {
		total[day.Agent] += day.Cost
		if day.IsToday(c.db.Now()) {
			today[day.Agent] += day.Cost
		}
	}
	for name, agent := range c.policy.Snapshot().Config.Agents {
		if total[name] == 0 && !agent.Priced() {
			continue
		}
		ch <- prometheus.MustNewConstMetric(c.today, prometheus.GaugeValue, today[name].Decimal().InexactFloat64(), name)
		ch <- prometheus.MustNewConstMetric(c.total, prometheus.CounterValue, total[name].Decimal().InexactFloat64(), name)
		if daily := agent.Budget.Daily; daily != nil {
			ch <- prometheus.MustNewConstMetric(c.budget, prometheus.GaugeValue, daily.InexactFloat64(), name)
		}
	}
}
