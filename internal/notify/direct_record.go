package notify

import (
	"context"
	"time"

	"countersign/internal/slack"
	"countersign/internal/store"
)

const (
	longestPause = 30 * time.Second // after a failure
	longestHold  = 15 * time.Minute // whatever Retry-After says
)

// record stores what came of an attempt, and returns how long its round is to pause.
func (a *attempt) record(ctx context.Context, tx *store.Tx, failure error) (pause time.Duration, err error) {
	if limit, ok := slack.Limited(failure); ok { // which is not counted as a failure
		if err := tx.UpdateSlackRecipient(ctx, a.to); err != nil {
			return 0, err
		}
		return 0, tx.HoldUntil(ctx, methodKey(limit.Method), tx.Now.Add(min(limit.RetryAfter, longestHold)))
	}
	if err := a.recordRecipient(ctx, tx, failure); err != nil {
		return 0, err
	}
	if err := tx.DeleteSlackTask(ctx, a.task.ID); err != nil {
		return 0, err
	}
	switch {
	case failure != nil && !slack.Refused(failure): // at the back, in case only this task fails
		return min(time.Second<<min(a.to.Failures, 8), longestPause), tx.InsertSlackTask(ctx, a.task)
	case a.final || slack.Gone(failure):
		return 0, tx.DeleteSlackMessage(ctx, a.task.CallID, a.task.Email)
	case failure == nil:
		return 0, tx.PutSlackMessage(ctx, a.message)
	}
	return 0, nil
}

func (a *attempt) recordRecipient(ctx context.Context, tx *store.Tx, failure error) error {
	to := a.to
	if failure == nil {
		to.Failures, to.Error = 0, ""
	} else {
		to.Failures, to.Error, to.FailedAt = to.Failures+1, failure.Error(), tx.Now
	}
	if slack.Gone(failure) { // as after a move to another workspace
		to.LookedUpAt = time.Time{}
	}
	if err := tx.UpdateSlackRecipient(ctx, to); err != nil || a.task.Kind == store.SlackUpdate {
		return err
	}
	return tx.HoldUntil(ctx, recipientKey(to.Email), tx.Now.Add(directPace))
}
