package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

const (
	// Heartbeat is how often a server calls Replica.Beat and Replica.CatchUp.
	Heartbeat = time.Second
	// A replica counts as live for this long after its last beat, and is forgotten much later.
	replicaLifetime = 15 * time.Second
	replicaMemory   = 7 * 24 * time.Hour
)

// Replica is this server among those of one database. One configuration is in
// force at a time, and a replica with another is behind.
type Replica struct {
	id     string
	db     *store.DB
	policy *policy.Current

	changing sync.Mutex // held while it works to put a configuration in force

	mu    sync.Mutex
	state replicaState
}

type replicaState struct {
	successor  string    // the fingerprint that it last reloaded to while it was not behind
	behind     bool      // as of the last beat
	lastBeat   time.Time // that reached the database
	beatsSince time.Time // the first beat after its last long silence
	mixedUntil time.Time // a call requested before this may have been judged by another configuration
}

func (r *Replica) known() replicaState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

func (r *Replica) update(change func(*replicaState)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.state)
}

// Beat records that the replica lives, and finds out whether it is behind.
func (r *Replica) Beat(ctx context.Context) error {
	p := r.policy.Snapshot()
	return r.db.Upkeep(ctx, func(tx *store.Tx) error {
		if err := tx.TouchReplica(ctx, r.id, p.Fingerprint); err != nil {
			return err
		}
		behind, err := r.isBehind(ctx, tx.Queries, p)
		if err != nil {
			return err
		}
		r.update(func(s *replicaState) {
			if tx.Now.Sub(s.lastBeat) > replicaLifetime/2 {
				s.beatsSince = tx.Now
			}
			s.behind, s.lastBeat = behind, tx.Now
		})
		return nil
	})
}

// Behind reports what the last beat found. The gate itself asks the database each time.
func (r *Replica) Behind() bool { return r.known().behind }

// Leave tells the others at once that this replica has stopped.
func (r *Replica) Leave(ctx context.Context) error {
	return r.db.Upkeep(ctx, func(tx *store.Tx) error { return tx.DeleteReplica(ctx, r.id) })
}

// live returns the live replicas, the last to start or reload first. While the database
// is away nobody can beat, so silence counts only once this one has been heard throughout.
func (r *Replica) live(ctx context.Context, q store.Queries) ([]store.Replica, error) {
	since := r.db.Now().Add(-replicaLifetime)
	if s := r.known(); s.beatsSince.After(since) || r.db.Now().Sub(s.lastBeat) > replicaLifetime/2 {
		since = r.db.Now().Add(-replicaMemory)
	}
	return q.Replicas(ctx, since)
}

// OthersLive reports whether another server is at work on the database. A
// restored one holds the beats of before, so it waits to see one move.
func (r *Replica) OthersLive(ctx context.Context) (bool, error) {
	since := r.db.Now().Add(-replicaLifetime)
	before, err := r.db.Replicas(ctx, since)
	if err != nil || len(before) == 0 {
		return false, err
	}
	time.Sleep(2 * Heartbeat)
	after, err := r.db.Replicas(ctx, since)
	return len(after) > 0 && !slices.Equal(before, after), err
}

// outdatedBy reports whether a snapshot is not the configuration in force. It is for work that no last check would put right.
func outdatedBy(inForce string, p *policy.Snapshot) bool {
	return inForce != "" && inForce != p.Fingerprint
}

// behindBy is outdatedBy, but false for an operation that this replica's own reload has overtaken.
func (r *Replica) behindBy(inForce string, p *policy.Snapshot) bool {
	return outdatedBy(inForce, p) && inForce != r.known().successor
}

func outdated(ctx context.Context, q store.Queries, p *policy.Snapshot) (bool, error) {
	inForce, err := q.Setting(ctx, store.FingerprintSetting)
	return outdatedBy(inForce, p), err
}

func (r *Replica) isBehind(ctx context.Context, q store.Queries, p *policy.Snapshot) (bool, error) {
	inForce, err := q.Setting(ctx, store.FingerprintSetting)
	return r.behindBy(inForce, p), err
}

// RequireCurrent refuses work that only the configuration in force can judge, if this replica is behind.
func (r *Replica) RequireCurrent(ctx context.Context, p *policy.Snapshot) error {
	return refuseBehind(r.isBehind(ctx, r.db.Queries, p))
}

func (tx *Tx) requireCurrent(ctx context.Context) error {
	return refuseBehind(tx.replica.isBehind(ctx, tx.Queries, tx.Policy))
}

// behindAt is for a transaction that has already read which configuration is in force.
func (tx *Tx) behindAt(present store.Present) bool {
	return tx.replica.behindBy(present.InForce, tx.Policy)
}

func refuseBehind(behind bool, err error) error {
	if err != nil || !behind {
		return err
	}
	return approval.Errorf(approval.Unavailable,
		"This server is behind: another has a newer configuration, and only that one can do this. Nothing was changed. Try again in a moment.")
}
