package server

import (
	"context"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

// Restore is what Restored found unfinished.
type Restore struct{ Unknown, Pending, FailedRuns int }

// RestoreAdvice says what no program can put right after a restore.
const RestoreAdvice = "Every loan and standing approval has ended. Revocations, stops and erasures made after the backup are undone: " +
	"disable those users, take away those roles, revoke those tokens, place those stops and erase those people again."

// Restored sees to it that nothing which may have happened since the backup
// happens again by itself. If it is interrupted, the next server finishes it.
func (c *Core) Restored(ctx context.Context) (r Restore, err error) {
	ctx = store.AllowLong(ctx)
	if err := c.DB.Tx(ctx, func(tx *store.Tx) error { return beginRestore(ctx, tx) }); err != nil {
		return r, fmt.Errorf("begin the restore: %w", err)
	}
	if r.Unknown, r.Pending, err = c.Engine.DoubtCalls(ctx); err != nil {
		return r, fmt.Errorf("mark the unfinished calls: %w", err)
	}
	if r.FailedRuns, err = c.Conversations.StopRuns(ctx); err != nil {
		return r, fmt.Errorf("stop the runs at work: %w", err)
	}
	return r, c.DB.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.AlignPauses(ctx); err != nil {
			return err
		}
		return tx.SetRestoreState(ctx, store.NotRestored)
	})
}

func beginRestore(ctx context.Context, tx *store.Tx) error {
	if state, err := tx.RestoreState(ctx); err != nil || state == store.RestoreStarted {
		return err
	}
	if err := tx.MarkRunsRestored(ctx); err != nil {
		return err
	}
	if err := tx.ForgetReplicas(ctx, tx.Now); err != nil {
		return err
	}
	// Emails and posts that were due have most likely been sent.
	if err := jobs.DropDueDeliveries(ctx, tx); err != nil {
		return err
	}
	if err := tx.ForgetNotices(ctx); err != nil {
		return err
	}
	if err := tx.ForgetSlackTasks(ctx); err != nil {
		return err
	}
	if err := tx.ForgetChannelNews(ctx); err != nil {
		return err
	}
	if err := tx.ForgetCheckpointsQueued(ctx); err != nil {
		return err
	}
	_, err := tx.Log(approval.Event{
		Type: approval.EventRestored, Actor: approval.CommandLine,
		Detail: "The database was restored from a backup. What happened after the event before this one is not in this log.",
	})
	if err != nil {
		return err
	}
	if err := engine.EndHandedOn(ctx, tx); err != nil {
		return err
	}
	return tx.SetRestoreState(ctx, store.RestoreStarted)
}

// finishRestore comes before a server does anything else on a copy made by backup.
func (s *Server) finishRestore(ctx context.Context) error {
	if state, err := s.DB.RestoreState(ctx); err != nil || state == store.NotRestored {
		return err
	}
	r, err := s.Restored(ctx)
	if err == nil {
		s.log.Warn("this database was restored from a backup. "+RestoreAdvice,
			"calls_now_unknown", r.Unknown, "pending_calls_warned", r.Pending, "runs_failed", r.FailedRuns)
	}
	return err
}
