package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/store"
)

// Need is why an erasure by age keeps a call, and with it its whole conversation.
type Need string

// The needs.
const (
	NotEnded     Need = "open"     // it waits, runs, is accepted or polled, or has an unknown outcome
	TwinInDoubt  Need = "twin"     // it was corrected to failed, so an identical call goes to review
	StandingOpen Need = "standing" // a standing approval in force was given with it, or let it through
	InTotal      Need = "total"    // a rolling total still counts it
)

// verdict is what becomes of a conversation or a call from outside.
type verdict struct {
	store.Holdings
	old  bool // it is there, and nothing has touched it
	need Need
}

func (v verdict) erasable() bool { return v.old && v.need == "" }

// needs judges what is old. The totals are those of the rules in force as the log has them,
// so that a command with another configuration file, or none, cannot empty one.
type needs struct {
	before  time.Time
	now     time.Time
	version int64                    // the id of the event that the rules are from
	totals  []config.Rule            // those that have one
	waiting map[string]store.Waiting // by the total's key
}

// refresh follows the clock and the rules.
func (n *needs) refresh(ctx context.Context, db *store.DB) error {
	n.now = db.Now()
	latest, _, err := db.LatestOfTypes(ctx, []approval.EventType{approval.EventConfigured}, Filter{}, "", 1)
	if err != nil || len(latest) == 0 || latest[0].ID == n.version {
		return err
	}
	event, ok := contentOf(latest[0])
	if !ok {
		return damaged(latest[0])
	}
	cfg, err := config.ReadPolicy(event.Data)
	if err != nil {
		return err
	}
	n.totals = slices.DeleteFunc(cfg.Rules, func(r config.Rule) bool { return r.Total == nil })
	n.version, n.waiting = latest[0].ID, nil
	var longest time.Duration
	for _, rule := range n.totals {
		longest = max(longest, rule.Total.Within)
	}
	if longest > 0 {
		n.waiting, err = db.WaitingInTotals(ctx, n.before.Add(longest))
	}
	return err
}

func (n *needs) ofConversation(ctx context.Context, q store.Queries, id string) (verdict, error) {
	if touched, err := q.ConversationTouched(ctx, id, n.before); err != nil || touched {
		return verdict{}, err
	}
	calls, err := q.AgedCalls(ctx, id, n.before, n.now)
	if err != nil {
		return verdict{}, err
	}
	v, err := n.ofCalls(ctx, q, calls)
	if err != nil {
		return v, err
	}
	v.Conversations = 1
	open, err := q.ConversationOpen(ctx, id)
	if open {
		v.need = NotEnded
	}
	return v, err
}

func (n *needs) ofOutsideCall(ctx context.Context, q store.Queries, id string) (verdict, error) {
	calls, err := q.AgedOutsideCall(ctx, id, n.before, n.now)
	if err != nil || len(calls) == 0 {
		return verdict{}, err
	}
	return n.ofCalls(ctx, q, calls)
}

func (n *needs) ofCalls(ctx context.Context, q store.Queries, calls []store.AgedCall) (verdict, error) {
	v := verdict{old: true, Holdings: store.Holdings{Calls: len(calls)}}
	for _, c := range calls {
		if c.Touched {
			return verdict{}, nil
		}
		need, err := n.ofCall(ctx, q, c)
		if err != nil {
			return verdict{}, err
		}
		v.need = cmp.Or(v.need, need)
	}
	return v, nil
}

func (n *needs) ofCall(ctx context.Context, q store.Queries, c store.AgedCall) (Need, error) {
	switch {
	case c.Open:
		return NotEnded, nil
	case c.InDoubt:
		return TwinInDoubt, nil
	case c.Standing:
		return StandingOpen, nil
	}
	if counted, err := n.inTotal(ctx, q, c); err != nil || !counted {
		return "", err
	}
	return InTotal, nil
}

// inTotal also holds for a failed call, which counts again if it is corrected. A call that
// waits is judged by the window that ended at its own time, so that window is kept too.
func (n *needs) inTotal(ctx context.Context, q store.Queries, c store.AgedCall) (bool, error) {
	var within time.Duration
	for _, rule := range n.totals {
		if approval.MatchAny(rule.Tools, c.Tool) {
			within = max(within, rule.Total.Within)
		}
	}
	if within == 0 || c.Outcome == approval.NotRun {
		return false, nil
	}
	judged := cmp.Or(c.JudgedAt, c.RequestedAt)
	leaves := judged.Add(within)
	if leaves.After(n.now) || len(n.waiting) == 0 {
		return leaves.After(n.now), nil
	}
	keys, err := q.TotalKeys(ctx, c.ID)
	for _, key := range keys {
		if w, ok := n.waiting[key]; ok && leaves.After(w.First) && !judged.After(w.Last) {
			return true, nil
		}
	}
	return false, err
}
