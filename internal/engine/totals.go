package engine

import (
	"context"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/rules"
	"countersign/internal/store"
)

// How many of a total's calls, and of its teams, are kept for the reviewer to see.
const (
	callsShown = 50
	teamsShown = 100
)

// window says which other calls count in a call's totals.
type window struct {
	end      time.Time                      // a total reaches back from here
	open     bool                           // also those after end, which had the total's lock first
	unstored map[string][]store.CountedCall // by key: earlier calls of the step being proposed
}

// upToNow is the window of arguments that are new.
func (tx *Tx) upToNow() window {
	return window{end: tx.Now, open: true, unstored: map[string][]store.CountedCall{}}
}

// asJudged is the window of the call's latest revision. Later calls have
// already been judged with this one in their totals.
func asJudged(c approval.Call) window {
	if edit, ok := c.LastReview(approval.Edit); ok {
		return window{end: edit.At}
	}
	return window{end: c.RequestedAt}
}

// add counts a call that is not stored yet.
func (w window) add(p *policy.Snapshot, c approval.Call) {
	counted := store.CountedCall{ID: c.ID, Amount: c.Amount, Currency: c.Currency, Team: c.Team}
	for _, total := range p.Rules.Totals(c) {
		if !slices.Contains(w.unstored[total.Key], counted) {
			w.unstored[total.Key] = append(w.unstored[total.Key], counted)
		}
	}
}

// totals is the other calls in each of a call's totals.
type totals struct {
	end   time.Time
	sums  []rules.Total
	parts []parts // of each of sums
}

// parts is what a total is made of, as far as a call keeps that.
type parts struct {
	latest     []string // ids, up to callsShown
	otherTeams []approval.TeamShare
}

// add notes a call of a team, and what it added to the total of a call of the own team.
func (p *parts) add(other store.CountedCall, added decimal.Decimal, own string) {
	listed := len(p.latest) < callsShown
	if listed {
		p.latest = append(p.latest, other.ID)
	}
	if other.Team == own {
		return
	}
	share := p.shareOf(other.Team)
	if *share = share.Plus(added); listed {
		share.Calls = append(share.Calls, other.ID)
	}
}

func (p *parts) shareOf(team string) *approval.TeamShare {
	if i := slices.IndexFunc(p.otherTeams, func(s approval.TeamShare) bool { return s.Team == team }); i >= 0 {
		return &p.otherTeams[i]
	}
	if len(p.otherTeams) >= teamsShown && team != "" {
		return p.shareOf("") // which fewest may see
	}
	p.otherTeams = append(p.otherTeams, approval.TeamShare{Team: team, Calls: []string{}})
	return &p.otherTeams[len(p.otherTeams)-1]
}

func (tx *Tx) totalsOf(ctx context.Context, c approval.Call, w window) (totals, error) {
	until := w.end
	if w.open {
		until = until.AddDate(100, 0, 0)
	}
	t := totals{end: w.end}
	for _, total := range tx.Policy.Rules.Totals(c) {
		others, err := tx.CallsInTotal(ctx, total.Key, w.end.Add(-total.Within), until, c.ID)
		if err != nil {
			return t, err
		}
		made := parts{latest: []string{}}
		for _, other := range slices.Concat(w.unstored[total.Key], others) {
			if other.ID == c.ID {
				continue
			}
			made.add(other, total.Adds(other.Amount, other.Currency), c.Team)
			total = total.Plus(other.Amount, other.Currency)
		}
		t.sums, t.parts = append(t.sums, total), append(t.parts, made)
	}
	return t, nil
}

// shown returns the total that a rule saw, as the call keeps it.
func (t totals) shown(total *rules.Total) *approval.Total {
	if total == nil {
		return nil
	}
	shown := &approval.Total{
		Per: total.Per, Value: total.Value, Since: t.end.Add(-total.Within),
		Amount: approval.Amount(total.Amount.String()), Count: total.Count, Calls: []string{},
	}
	if i := slices.IndexFunc(t.sums, total.Same); i >= 0 && i < len(t.parts) {
		shown.Calls, shown.OtherTeams = t.parts[i].latest, t.parts[i].otherTeams
	}
	return shown
}

// lockTotals makes other calls of the same totals wait for the transaction, so
// that two cannot slip under a limit together.
func (tx *Tx) lockTotals(ctx context.Context, calls []approval.Call) error {
	var keys []string
	for _, c := range calls {
		for _, total := range tx.Policy.Rules.Totals(c) {
			keys = append(keys, total.Key)
		}
	}
	return tx.Lock(ctx, keys...)
}

// addToTotals files the call under its totals. An edit counts from when it was made,
// or a call that had waited longer than a window could take any amount unseen.
func addToTotals(ctx context.Context, tx *store.Tx, p *policy.Snapshot, c approval.Call) error {
	for _, total := range p.Rules.Totals(c) {
		filing := store.Filing{Tool: c.Tool, Per: total.Per, Argument: p.AmountArgument(c.Tool)}
		if err := tx.AddToTotal(ctx, store.CountedCall{ID: c.ID, Amount: c.Amount}, filing, total.Key, asJudged(c).end); err != nil {
			return err
		}
	}
	return nil
}
