// Package audit is the decision log as an auditor uses it: sealed, verified,
// exported, searched and, on request, erased.
package audit

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Log is the audit log of one database. It is safe for concurrent use.
type Log struct {
	db     *store.DB
	policy *policy.Current
	log    *slog.Logger

	key     atomic.Pointer[signingKey]
	sealing sync.Mutex                       // taken before a sealing transaction begins
	signed  atomic.Pointer[proof.Checkpoint] // the latest that this process has seen

	versions versionCache
	erasures erasures // for pages; an export and verify read their own

	caughtUp atomic.Pointer[time.Time]     // when KeepSealed last left nothing to seal
	replaced atomic.Pointer[ReplacedError] // while KeepSealed lacks the key in force
}

// New returns the log. Sealing, packs and erasure also need UseKey.
func New(current *policy.Current, db *store.DB, log *slog.Logger) *Log {
	l := &Log{policy: current, db: db, log: log}
	l.erasures.log = l
	return l
}

// Progress hears how many events or calls have been dealt with. It may be nil.
type Progress func(done int64)

// counter returns a function to call after each.
func (p Progress) counter() func() {
	var done int64
	return func() {
		if done++; p != nil {
			p(done)
		}
	}
}

// Authorize refuses anyone but an auditor and the server's command line.
func (l *Log) Authorize(by approval.Actor) error {
	if by.Email == approval.CommandLine {
		return nil
	}
	if err := by.Require(approval.ScopeAudit); err != nil {
		return err
	}
	if !l.policy.Snapshot().Roles.MayAudit(by.Roles) {
		return approval.Errorf(approval.Forbidden, "Only an auditor may read the decision log.")
	}
	return nil
}
