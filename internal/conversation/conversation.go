// Package conversation keeps messages, runs and pauses. It hands a model's
// calls to the engine, and reaches the model loop only by enqueueing a RunJob.
package conversation

import (
	"context"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/inbox"
	"countersign/internal/jobs"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Service changes conversations. It is safe for concurrent use, also beside other servers.
// Its methods start operations; all that is done under a lock is on locked.
type Service struct {
	policy *policy.Current
	db     *store.DB
	engine *engine.Engine
	inbox  *inbox.Inbox
}

// New returns the service. The engine must have been given Lock.
func New(current *policy.Current, db *store.DB, gate *engine.Engine, reads *inbox.Inbox) *Service {
	return &Service{current, db, gate, reads}
}

// MarkSeen notes that the actor has been shown a conversation as it was read. Only its requester's look counts.
func (s *Service) MarkSeen(ctx context.Context, a approval.Actor, read approval.Conversation) error {
	if !read.Unseen || a.ID() != read.Requester {
		return nil
	}
	return s.db.Tx(ctx, func(tx *store.Tx) error { return tx.MarkSeen(ctx, read) })
}

// MarkSeenNow takes the word of the requester, or of their application, that a conversation has been shown.
func (s *Service) MarkSeenNow(ctx context.Context, a approval.Actor, id string) (approval.Conversation, error) {
	c, err := s.inbox.Conversation(ctx, a, id)
	switch {
	case err != nil:
		return c, err
	case !c.OwnedBy(a):
		return approval.Conversation{}, approval.Errorf(approval.Forbidden, "Only the requester can do this.")
	case !c.Unseen:
		return c, nil
	}
	if err := s.db.Tx(ctx, func(tx *store.Tx) error { return tx.MarkSeen(ctx, c) }); err != nil {
		return c, err
	}
	return s.inbox.Conversation(ctx, a, id)
}

// RunJob drives a run until it answers, fails or pauses. The model loop works it.
type RunJob struct {
	RunID string `json:"run"`
}

// Kind implements river.JobArgs.
func (RunJob) Kind() string { return "run" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (RunJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueWork) }

// queueJob looks for room for a run that has just been queued.
type queueJob struct {
	RunID string `json:"run"`
}

func (queueJob) Kind() string                 { return "queue" }
func (queueJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueWork) }

// AddWorkers adds the worker of queued runs.
func (s *Service) AddWorkers(workers *river.Workers) {
	jobs.Add(workers, func(ctx context.Context, job queueJob) error {
		run, err := s.db.Run(ctx, job.RunID)
		if err != nil {
			return store.Missing(err, "run")
		}
		return s.StartQueued(ctx, run.Requester)
	})
}
