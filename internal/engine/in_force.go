package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// longestOperation is how long one may still be at work under the snapshot that it took.
const longestOperation = time.Minute

// versionSetting holds the version of the rules and roles in force.
const versionSetting = "config_sha256"

// PutInForce makes the snapshot this replica's, and the configuration in force.
func (r *Replica) PutInForce(ctx context.Context, p *policy.Snapshot) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	err := r.putInForce(ctx, p, func(tx *store.Tx) (bool, error) {
		r.update(func(s *replicaState) { s.successor = "" })
		if behind, err := r.isBehind(ctx, tx.Queries, r.policy.Snapshot()); err != nil {
			return false, err
		} else if !behind {
			r.update(func(s *replicaState) { s.successor = p.Fingerprint })
		}
		if err := tx.ForgetReplicas(ctx, tx.Now.Add(-replicaMemory)); err != nil {
			return false, err
		}
		return true, tx.PutReplicaFirst(ctx, r.id, p.Fingerprint)
	})
	if err != nil {
		r.update(func(s *replicaState) { s.successor = "" })
		return err
	}
	r.policy.Replace(p)
	return nil
}

// CatchUp does what replicas with different configurations leave to do. The one in force
// adds the others' calls to its totals. If it has gone, the next in line takes its place.
func (r *Replica) CatchUp(ctx context.Context) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	p := r.policy.Snapshot()
	if r.Behind() {
		return r.takeOver(ctx, p)
	}
	now := r.db.Now()
	live, err := r.db.Replicas(ctx, now.Add(-replicaLifetime))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(live, func(other store.Replica) bool { return other.Fingerprint != p.Fingerprint }) {
		r.update(func(s *replicaState) { s.mixedUntil = now.Add(longestOperation) })
	}
	if now.After(r.known().mixedUntil) {
		return nil
	}
	return completeTotals(ctx, r.db, p, now.Add(-longestOperation))
}

func (r *Replica) takeOver(ctx context.Context, p *policy.Snapshot) error {
	nextInLine := func(q store.Queries) (bool, error) {
		live, err := r.live(ctx, q)
		return len(live) > 0 && live[0].ID == r.id, err
	}
	if next, err := nextInLine(r.db.Queries); err != nil || !next {
		return err
	}
	return r.putInForce(ctx, p, func(tx *store.Tx) (bool, error) { return nextInLine(tx.Queries) })
}

// putInForce adds earlier calls to the snapshot's totals. Then, if it still has the turn, it is put in force and logged.
func (r *Replica) putInForce(ctx context.Context, p *policy.Snapshot, hasTurn func(*store.Tx) (bool, error)) error {
	// The second pass is for the calls that came during the first.
	for _, since := range []time.Time{{}, r.db.Now().Add(-longestOperation)} {
		if err := completeTotals(ctx, r.db, p, since); err != nil {
			return fmt.Errorf("add earlier calls to totals: %w", err)
		}
	}
	err := r.db.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, versionSetting); err != nil {
			return err
		}
		if turn, err := hasTurn(tx); err != nil || !turn {
			return err
		}
		if before, err := tx.Setting(ctx, store.FingerprintSetting); err != nil {
			return err
		} else if before != p.Fingerprint && before != "" {
			r.update(func(s *replicaState) { s.mixedUntil = tx.Now.Add(longestOperation) })
		}
		if err := tx.SetSetting(ctx, store.FingerprintSetting, p.Fingerprint); err != nil {
			return err
		}
		if err := logVersion(ctx, tx, p); err != nil {
			return err
		}
		return followVersion(ctx, tx, p)
	})
	if err != nil {
		return fmt.Errorf("put the configuration in force: %w", err)
	}
	return nil
}

// followVersion ends what the configuration no longer permits, and has the pending calls looked at under it.
func followVersion(ctx context.Context, tx *store.Tx, p *policy.Snapshot) error {
	if err := endChangedStanding(ctx, tx, p); err != nil {
		return err
	}
	if err := endLapsedLoans(ctx, tx, p, ""); err != nil {
		return err
	}
	return reviewersChanged(ctx, tx)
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
