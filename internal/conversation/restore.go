package conversation

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/engine"
)

// whyRestored is shown to the requester.
const whyRestored = "It was interrupted by a restore from a backup. What was asked for may already have been done."

// StopRuns is the conversations' part of a restore, after Engine.DoubtCalls. A
// run that was at work fails, unless it has calls to wait for. It returns how many failed.
func (s *Service) StopRuns(ctx context.Context) (failed int, err error) {
	ids, err := s.db.ConversationsAtWork(ctx)
	if err != nil {
		return 0, err
	}
	for _, id := range ids {
		var stopped int
		err := s.engine.Tx(ctx, s.policy.Snapshot(), func(tx *engine.Tx) error {
			stopped = 0 // the transaction may start again
			l, err := lock(ctx, tx, id)
			if err != nil {
				return err
			}
			for run := l.find(atWork); run != nil; run = l.find(atWork) {
				if err := l.stop(ctx, run); err != nil {
					return err
				}
				if run.Status == approval.RunFailed {
					stopped++
				}
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
		failed += stopped
	}
	return failed, nil
}

func (l *locked) stop(ctx context.Context, run *approval.Run) error {
	if run.OpenStep == 0 {
		run.Error = whyRestored
		return l.setStatus(ctx, run, approval.RunFailed)
	}
	calls, err := l.tx.StepCalls(ctx, l.ID, run.OpenStep)
	switch {
	case err != nil:
		return err
	case approval.AnyDecided(calls, approval.Pending):
		return l.setStatus(ctx, run, approval.RunPaused)
	}
	run.Error = whyRestored
	return l.closeStep(ctx, run, calls)
}
