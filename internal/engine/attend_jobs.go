package engine

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/jobs"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// These jobs go by the rules, so they are on the queue that a replica which is behind leaves alone.

// escalationJob attends to a call when its rule's time is up, or for a replica that is behind.
type escalationJob struct {
	CallID string    `json:"call"`
	At     time.Time `json:"at"`
}

func (escalationJob) Kind() string                 { return "escalation" }
func (escalationJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueWork) }

// reviewersJob attends to every pending call, after a change of who can review.
type reviewersJob struct {
	Change string `json:"change"`
}

func (reviewersJob) Kind() string                 { return "reviewers" }
func (reviewersJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueWork) }

// reviewersSetting names the latest such change. Only its jobs go through the calls.
const reviewersSetting = "reviewers_change"

func reviewersChanged(ctx context.Context, tx *store.Tx) error {
	change := approval.NewID("change")
	tx.Enqueue(reviewersJob{change}, time.Time{})
	tx.Enqueue(reviewersJob{change}, tx.Now.Add(longestOperation)) // for the calls that were being proposed meanwhile
	return tx.SetSetting(ctx, reviewersSetting, change)
}

// Attend escalates a call if that is due, and notes whether anybody can approve it.
func (e *Engine) Attend(ctx context.Context, callID string) error {
	seen, err := e.db.Brief(ctx, callID)
	if err != nil || seen.Decision != approval.Pending {
		return store.Missing(err, "call")
	}
	return e.Tx(ctx, e.policy.Snapshot(), func(tx *Tx) error {
		_, c, err := tx.lockCall(ctx, seen)
		if err != nil {
			return err
		}
		staff, err := currentRoster(ctx, tx.Queries, tx.Policy)
		if err != nil {
			return err
		}
		return tx.attend(ctx, staff, c)
	})
}

// currentRoster refuses a snapshot that is not in force.
func currentRoster(ctx context.Context, q store.Queries, p *policy.Snapshot) (roster, error) {
	if err := refuseBehind(outdated(ctx, q, p)); err != nil {
		return roster{}, err
	}
	sets, err := q.RoleSets(ctx)
	return roster{q: q, policy: p, sets: sets}, err
}

// attendAll locks only the calls that need a change.
func (e *Engine) attendAll(ctx context.Context, job reviewersJob) error {
	superseded := func() (bool, error) {
		latest, err := e.db.Setting(ctx, reviewersSetting)
		return latest != job.Change, err
	}
	if stop, err := superseded(); stop || err != nil {
		return err
	}
	staff, err := currentRoster(ctx, e.db.Queries, e.policy.Snapshot())
	if err != nil {
		return err
	}
	for after := (approval.Call{}); ; {
		calls, err := e.db.AwaitingReview(ctx, after, batchSize)
		if err != nil || len(calls) == 0 {
			return err
		}
		for _, c := range calls {
			a, err := staff.attention(ctx, c, e.db.Now())
			if err == nil && a.changes(c) {
				err = e.Attend(ctx, c.ID)
			}
			if err != nil {
				return err
			}
		}
		if stop, err := superseded(); stop || err != nil { // or each of a burst of changes would go through them all
			return err
		}
		after = calls[len(calls)-1]
	}
}
