package conversation

import (
	"context"
	"math"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/engine"
)

// withinBudget refuses new work for a requester once today's budget is spent.
// The words are for a customer, so they name no amount.
func withinBudget(ctx context.Context, tx *engine.Tx, agent, requester string) error {
	budget := tx.Policy.Agent(agent).Budget
	if budget == (config.Budget{}) {
		return nil
	}
	spent, err := tx.SpentToday(ctx, agent, requester)
	switch {
	case err != nil:
		return err
	case spent.ByAgent.Reaches(budget.Daily):
		return errOverBudget("This agent has used up its budget for today.", tx.Now)
	case spent.ByRequester.Reaches(budget.DailyPerRequester):
		return errOverBudget("You have used up your budget with this agent for today.", tx.Now)
	}
	return nil
}

// mayAfford never refuses a continuation: what a person decided is carried out and answered.
func (l *locked) mayAfford(ctx context.Context, run approval.Run) error {
	if run.ResumedFrom != "" {
		return nil
	}
	return withinBudget(ctx, l.tx, run.Agent, run.Requester)
}

func errOverBudget(whose string, now time.Time) error {
	const day = 24 * time.Hour
	refusal := approval.Errorf(approval.OverBudget, "%s Try again after midnight UTC.", whose)
	refusal.RetrySeconds = int(math.Ceil(now.Truncate(day).Add(day).Sub(now).Seconds()))
	return refusal
}
