package notify

import (
	"context"
	"errors"
	"time"

	"countersign/internal/slack"
	"countersign/internal/store"
)

// record stores what came of an errand. Its task stays if trying again may help.
func (e *errand) record(ctx context.Context, tx *store.Tx) error {
	if e.askedSlack {
		if err := tx.UpdateSlackRecipient(ctx, e.recipientAfter(tx.Now)); err != nil {
			return err
		}
		if err := e.hold(ctx, tx); err != nil {
			return err
		}
	}
	var err error
	switch {
	case e.failure != nil && !slack.Refused(e.failure):
		return nil
	case slack.Gone(e.failure):
		err = tx.DeleteSlackMessage(ctx, e.task.CallID, e.task.Email)
	case e.failure == nil && e.askedSlack:
		err = tx.PutSlackMessage(ctx, e.message)
	}
	if err != nil {
		return err
	}
	return tx.DeleteSlackTask(ctx, e.task.ID)
}

// rateLimit returns the failure if Slack asked us to wait, which is nobody's trouble.
func (e *errand) rateLimit() (*slack.Error, bool) {
	limit, ok := errors.AsType[*slack.Error](e.failure)
	return limit, ok && limit.RetryAfter > 0
}

func (e *errand) hold(ctx context.Context, tx *store.Tx) error {
	if limit, ok := e.rateLimit(); ok {
		return tx.HoldUntil(ctx, methodKey(limit.Method), tx.Now.Add(min(limit.RetryAfter, longestHold)))
	}
	if e.task.Kind == store.SlackUpdate {
		return nil
	}
	return tx.HoldUntil(ctx, recipientKey(e.to.Email), tx.Now.Add(directPace))
}

func (e *errand) recipientAfter(now time.Time) store.SlackRecipient {
	to := e.to
	if slack.Gone(e.failure) { // as after a move to another workspace
		to.LookedUpAt = time.Time{}
	}
	if _, limited := e.rateLimit(); e.failure == nil {
		to.Failures, to.Error = 0, ""
	} else if !limited {
		to.Failures, to.Error, to.FailedAt = to.Failures+1, e.failure.Error(), now
	}
	return to
}

// pause doubles with each failure that may pass.
func (e *errand) pause() time.Duration {
	if _, limited := e.rateLimit(); e.failure == nil || limited || slack.Refused(e.failure) {
		return 0
	}
	return min(time.Second<<min(e.to.Failures, 8), longestPause)
}
