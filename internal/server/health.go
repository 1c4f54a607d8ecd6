package server

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"countersign/internal/store"
)

// probePause keeps /readyz, which anyone may ask, from taking the database's time.
const probePause = 100 * time.Millisecond

// check is one part of a server's health. Its value labels a metric.
type check string

const (
	checkDatabase check = "database"
	checkJobs     check = "jobs"
	checkSeal     check = "seal"
)

// finding is the result of a check.
type finding struct {
	check   check
	trouble string // empty if there is none; anyone may read it
	detail  error  // only for the log
}

// health finds out whether the server can do its work.
type health struct {
	core *Core
	log  *slog.Logger
	ctx  context.Context // ends when the server stops
	stop context.CancelFunc

	probes   singleflight.Group
	probedAt time.Time // used by one probe at a time

	mu       sync.Mutex
	troubles map[check]string // as last found
}

func newHealth(core *Core, log *slog.Logger) *health {
	ctx, stop := context.WithCancel(context.Background())
	return &health{core: core, log: log, ctx: ctx, stop: stop, troubles: map[check]string{}}
}

// watch keeps checking, so that the log and the metrics tell of trouble also
// when nobody asks /readyz.
func (h *health) watch() (stop func() error) {
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-h.ctx.Done():
				return
			case <-time.After(h.core.DB.Patience() / 4):
				h.examine(h.ctx)
			}
		}
	})
	return func() error { h.stop(); watching.Wait(); return nil }
}

// Ready returns what keeps the server from working, in words without secrets.
func (h *health) Ready(ctx context.Context) error {
	if troubles := h.examine(ctx); len(troubles) > 0 {
		return errors.New(strings.Join(troubles, "; "))
	}
	return nil
}

func (h *health) examine(ctx context.Context) (troubles []string) {
	findings := []finding{h.database(ctx), {check: checkJobs}, {check: checkSeal}}
	// Long enough for either to get over one silent connection by itself.
	tooLong := 2 * h.core.DB.Patience()
	if h.core.Jobs.Stall() > tooLong {
		findings[1].trouble = "the workers are stuck, and start no jobs"
	}
	if err := h.core.Audit.KeyReplaced(); err != nil {
		findings[2].trouble, findings[2].detail = "the audit key was replaced, and this server lacks the new one", err
	} else if h.core.Audit.SealLag() > tooLong {
		findings[2].trouble = "the sealing of the audit log lags"
	}
	for _, f := range findings {
		if ctx.Err() == nil && h.ctx.Err() == nil {
			h.record(f)
		}
		if f.trouble != "" {
			troubles = append(troubles, f.trouble)
		}
	}
	return troubles
}

func (h *health) database(ctx context.Context) finding {
	var err error
	select {
	case result := <-h.probes.DoChan("", h.probe):
		err = result.Err
	case <-time.After(h.core.DB.Patience() * 3 / 10):
		err = store.ErrNoAnswer
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		return finding{check: checkDatabase}
	}
	for _, reason := range []error{store.ErrDiskFull, store.ErrDiskFailed, store.ErrReadOnly, store.ErrNoAnswer} {
		if errors.Is(err, reason) {
			return finding{checkDatabase, reason.Error(), err}
		}
	}
	return finding{checkDatabase, "the database cannot be written", err}
}

func (h *health) probe() (any, error) {
	time.Sleep(probePause - time.Since(h.probedAt))
	defer func() { h.probedAt = time.Now() }()
	return nil, h.core.DB.Probe(h.ctx)
}

// record logs a trouble when it starts and when it ends.
func (h *health) record(f finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch was := h.troubles[f.check]; {
	case f.trouble == was:
	case f.trouble == "":
		h.log.Info("recovered", "check", f.check, "from", was)
	case f.detail == nil:
		h.log.Error("not ready", "check", f.check, "cause", f.trouble)
	default:
		h.log.Error("not ready", "check", f.check, "cause", f.trouble, "error", f.detail)
	}
	h.troubles[f.check] = f.trouble
}

func (h *health) passes(c check) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.troubles[c] == ""
}
