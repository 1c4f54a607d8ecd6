package account

import (
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

const (
	maxFailedJobs = 100
	// UsageWindow is how far back Health counts model tokens and costs.
	UsageWindow = 30 * 24 * time.Hour
)

// FailedJob is a job whose last attempt failed.
type FailedJob = store.FailedJob

// Health is what an administrator sees of the server's background work.
type Health struct {
	FailedJobs []store.FailedJob
	Usage      []store.AgentUsage
	Costs      []store.DailyCost
	Backlog    store.Backlog
	Stranded   Stranded
	Now        time.Time
}

// Health returns the latest failed jobs, the counts of open calls, and each agent's use of models.
func (s *Service) Health(ctx context.Context, by approval.Actor) (h Health, err error) {
	if err := s.RequireAdmin(ctx, by); err != nil {
		return h, err
	}
	if h.FailedJobs, err = s.db.FailedJobs(ctx, maxFailedJobs); err != nil {
		return h, err
	}
	if h.Backlog, err = s.db.Backlog(ctx); err != nil {
		return h, err
	}
	if h.Stranded, err = s.Stranded(ctx, by); err != nil {
		return h, err
	}
	h.Now = s.db.Now()
	since := h.Now.Add(-UsageWindow)
	if h.Usage, err = s.db.UsageByAgent(ctx, since); err != nil {
		return h, err
	}
	h.Costs, err = s.db.DailyCosts(ctx, since)
	return h, err
}

// FailedJob returns one of Health's failed jobs.
func (s *Service) FailedJob(ctx context.Context, by approval.Actor, id int64) (store.FailedJob, error) {
	if err := s.RequireAdmin(ctx, by); err != nil {
		return store.FailedJob{}, err
	}
	failed, err := s.db.FailedJobs(ctx, maxFailedJobs)
	if err != nil {
		return store.FailedJob{}, err
	}
	i := slices.IndexFunc(failed, func(job store.FailedJob) bool { return job.ID == id })
	if i < 0 {
		return store.FailedJob{}, approval.Errorf(approval.Conflict, "That job is no longer among the failed ones: it has been tried again already.")
	}
	return failed[i], nil
}

// RetryJob runs a failed job again now. Any other is left alone: River would
// repeat a finished job, or run one ahead of its time.
func (s *Service) RetryJob(ctx context.Context, by approval.Actor, id int64) error {
	if _, err := s.FailedJob(ctx, by, id); err != nil {
		return err
	}
	s.log.InfoContext(ctx, "job retried by an administrator", "job_id", id)
	return s.db.RetryJob(ctx, id)
}
