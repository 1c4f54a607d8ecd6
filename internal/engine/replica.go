package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

const (
	// Heartbeat is how often a server calls Replica.Beat.
	Heartbeat = time.Second
	// A replica counts as live for this long after its last beat, and is forgotten much later.
	replicaLifetime = 15 * time.Second
	replicaMemory   = 7 * 24 * time.Hour
	// An operation may still be at work under its snapshot for this long.
	longestOperation = time.Minute

	versionSetting = "config_sha256"
)

// Replica is this server among those of one database. The configuration in force
// is that of the live replica which last put one in force; one with another is behind.
type Replica struct {
	id     string
	db     *store.DB
	policy *policy.Current

	reporting sync.Mutex // or a beat could report a configuration that has just been replaced
	mixedAt   time.Time  // when calls were last being taken under two configurations
}

// PutInForce makes the snapshot the configuration in force: it adds earlier
// calls to totals that are new, and logs a new version.
func (r *Replica) PutInForce(ctx context.Context, p *policy.Snapshot) error {
	began := r.db.Now()
	if err := completeTotals(ctx, r.db, p, time.Time{}); err != nil {
		return fmt.Errorf("add earlier calls to totals: %w", err)
	}
	// Those that came meanwhile.
	if err := completeTotals(ctx, r.db, p, began.Add(-longestOperation)); err != nil {
		return fmt.Errorf("add the latest calls to totals: %w", err)
	}
	r.reporting.Lock()
	defer r.reporting.Unlock()
	err := r.db.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, versionSetting); err != nil {
			return err
		}
		if err := tx.ForgetReplicas(ctx, r.id, tx.Now.Add(-replicaMemory)); err != nil {
			return err
		}
		if err := tx.PutReplicaFirst(ctx, r.id, p.Fingerprint); err != nil {
			return err
		}
		return logVersion(ctx, tx, p)
	})
	if err != nil {
		return fmt.Errorf("put the configuration in force: %w", err)
	}
	if r.policy.Snapshot() != p {
		r.policy.Replace(p)
		r.mixedAt = r.db.Now()
	}
	return nil
}

func logVersion(ctx context.Context, tx *store.Tx, p *policy.Snapshot) error {
	if last, err := tx.Setting(ctx, versionSetting); err != nil || last == p.Version {
		return err
	}
	_, err := tx.Log(approval.Event{
		Type: approval.EventConfigured, Actor: approval.CommandLine, Subject: p.Version,
		Detail: "A new version of the rules and roles came into force.", Data: p.Logged,
	})
	if err != nil {
		return err
	}
	return tx.SetSetting(ctx, versionSetting, p.Version)
}

// Standing is how a replica's configuration compares with those of the other live ones.
type Standing int

// The standings.
const (
	Agreed Standing = iota // all have the same
	Ahead                  // its own is in force, and some have another
	Behind                 // another is in force
)

// Beat records that the replica lives, and returns its standing. If those
// that were ahead of it have gone, the log learns that its version is back.
func (r *Replica) Beat(ctx context.Context) (standing Standing, err error) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	p := r.policy.Snapshot()
	err = r.db.Upkeep(ctx, func(tx *store.Tx) error {
		if err := tx.TouchReplica(ctx, r.id, p.Fingerprint); err != nil {
			return err
		}
		if standing, err = standingOf(ctx, tx.Queries, tx.Now, r.id, p); err != nil || standing == Behind {
			return err
		}
		if logged, err := tx.Setting(ctx, versionSetting); err != nil || logged == p.Version {
			return err
		}
		if err := tx.Lock(ctx, versionSetting); err != nil {
			return err
		}
		if standing, err = standingOf(ctx, tx.Queries, tx.Now, r.id, p); err != nil || standing == Behind {
			return err
		}
		return logVersion(ctx, tx, p)
	})
	if standing != Agreed {
		r.mixedAt = r.db.Now()
	}
	return standing, err
}

// CatchUp adds to the totals the latest calls that were taken under another
// configuration: on a replica that is behind, or here during a reload.
func (r *Replica) CatchUp(ctx context.Context) error {
	r.reporting.Lock()
	mixedAt := r.mixedAt
	r.reporting.Unlock()
	since := r.db.Now().Add(-longestOperation)
	if mixedAt.Before(since) {
		return nil
	}
	return completeTotals(ctx, r.db, r.policy.Snapshot(), since)
}

// Leave tells the others at once that this replica has stopped.
func (r *Replica) Leave(ctx context.Context) error {
	return r.db.Upkeep(ctx, func(tx *store.Tx) error { return tx.ForgetReplicas(ctx, r.id, tx.Now.Add(-replicaMemory)) })
}

// OthersLive reports whether another server is at work on the database. A
// restored one holds the beats of before, so it waits to see one move.
func (r *Replica) OthersLive(ctx context.Context) (bool, error) {
	since := r.db.Now().Add(-replicaLifetime)
	before, err := r.db.Replicas(ctx, "", since)
	if err != nil || len(before) == 0 {
		return false, err
	}
	time.Sleep(2 * Heartbeat)
	after, err := r.db.Replicas(ctx, "", since)
	return len(after) > 0 && !slices.Equal(before, after), err
}

func standingOf(ctx context.Context, q store.Queries, now time.Time, id string, p *policy.Snapshot) (Standing, error) {
	live, err := q.Replicas(ctx, id, now.Add(-replicaLifetime))
	differs := func(other store.Replica) bool { return other.ID != id && other.Fingerprint != p.Fingerprint }
	switch slices.IndexFunc(live, differs) {
	case -1:
		return Agreed, err
	case 0:
		return Behind, err
	}
	return Ahead, err
}

// RequireCurrent refuses work that only the configuration in force can judge, if this replica is behind.
func (r *Replica) RequireCurrent(ctx context.Context, p *policy.Snapshot) error {
	return refuseBehind(standingOf(ctx, r.db.Queries, r.db.Now(), r.id, p))
}

func (tx *Tx) requireCurrent(ctx context.Context) error { return refuseBehind(tx.standing(ctx)) }

func (tx *Tx) standing(ctx context.Context) (Standing, error) {
	return standingOf(ctx, tx.Queries, tx.Now, tx.replica, tx.Policy)
}

func refuseBehind(standing Standing, err error) error {
	if err != nil || standing != Behind {
		return err
	}
	return approval.Errorf(approval.Unavailable,
		"This server is behind: another has a newer configuration, and only that one can do this. Nothing was changed. Try again in a moment.")
}
