package store

import (
	"context"
	"math/rand/v2"
	"time"

	"countersign/internal/approval"
)

// costShards spreads an agent's day over rows, so that its steps do not all wait for one lock.
const costShards = 8

// AddCost adds to what an agent, and one requester of it, have cost today.
// Call it last in a transaction: other runs of the agent may wait for its locks.
func (tx *Tx) AddCost(ctx context.Context, agent, requester string, cost approval.Cost) error {
	err := tx.exec(ctx, `
		INSERT INTO requester_costs AS c (requester, agent, day, cost) VALUES ($1, $2, $3, $4)
		ON CONFLICT (requester, agent) DO UPDATE
		SET day = excluded.day, cost = excluded.cost + CASE WHEN c.day = excluded.day THEN c.cost ELSE 0 END
		WHERE c.day <= excluded.day`, requester, agent, dayOf(tx.Now), cost)
	if err != nil {
		return err
	}
	return tx.exec(ctx, `
		INSERT INTO agent_costs AS c (day, agent, shard, cost) VALUES ($1, $2, $3, $4)
		ON CONFLICT (day, agent, shard) DO UPDATE SET cost = c.cost + excluded.cost`, dayOf(tx.Now), agent, rand.N(costShards), cost)
}

// Spent is what a day has cost so far.
type Spent struct {
	ByAgent     approval.Cost `db:"by_agent"`
	ByRequester approval.Cost `db:"by_requester"`
}

// SpentToday returns what an agent, and one requester of it, have cost today.
func (tx *Tx) SpentToday(ctx context.Context, agent, requester string) (s Spent, err error) {
	err = tx.get(ctx, &s, `
		SELECT (SELECT coalesce(sum(cost), 0) FROM agent_costs WHERE day = $1 AND agent = $2) AS by_agent,
			(SELECT coalesce(sum(cost), 0) FROM requester_costs WHERE day = $1 AND agent = $2 AND requester = $3) AS by_requester`,
		dayOf(tx.Now), agent, requester)
	return s, err
}

// ForgetCosts deletes what a requester has cost, and returns at how many agents. The agents' own sums stay.
func (tx *Tx) ForgetCosts(ctx context.Context, requester string) (int, error) {
	n, err := tx.affect(ctx, `DELETE FROM requester_costs WHERE requester = $1`, requester)
	return int(n), err
}

// DailyCost is what one agent cost on one UTC day.
type DailyCost struct {
	Day   time.Time
	Agent string
	Cost  approval.Cost
}

// IsToday reports whether now is on the cost's day.
func (c DailyCost) IsToday(now time.Time) bool { return dayOf(c.Day) == dayOf(now) }

// DailyCosts returns the costs from the day of since on, the latest day first.
func (q Queries) DailyCosts(ctx context.Context, since time.Time) ([]DailyCost, error) {
	return all(ctx, q, func(c *DailyCost) []any { return []any{micros{&c.Day}, &c.Agent, &c.Cost} }, `
		SELECT day * $2, agent, sum(cost) FROM agent_costs WHERE day >= $1 GROUP BY day, agent ORDER BY day DESC, agent`,
		dayOf(since), day.Microseconds())
}

// AgentUsage is the model tokens that one agent has used.
type AgentUsage struct {
	Agent        string `db:"agent"`
	Runs         int64  `db:"runs"`
	InputTokens  int64  `db:"input_tokens"`
	OutputTokens int64  `db:"output_tokens"`
}

// UsageByAgent sums the runs started since a time.
func (q Queries) UsageByAgent(ctx context.Context, since time.Time) ([]AgentUsage, error) {
	var usage []AgentUsage
	err := q.list(ctx, &usage, `
		SELECT agent, count(*) AS runs, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens
		FROM runs WHERE created_at >= $1 GROUP BY agent ORDER BY agent`, at(since))
	return usage, err
}
