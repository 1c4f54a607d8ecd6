package engine

import (
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/rules"
	"countersign/internal/store"
)

// teamsShown is how many of a total's teams are kept for the reviewer to see.
const teamsShown = 100

// window says which other calls count in a call's totals.
type window struct {
	end      time.Time                  // a total reaches back from here
	open     bool                       // also those after end, which had the total's lock first
	unstored map[string][]approval.Call // by key: earlier calls of the step being proposed
}

// upToNow is the window of arguments that are new.
func (tx *Tx) upToNow() window {
	return window{end: tx.Now, open: true, unstored: map[string][]approval.Call{}}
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
	for _, total := range p.Rules.Totals(c) {
		if !slices.ContainsFunc(w.unstored[total.Key], func(other approval.Call) bool { return other.ID == c.ID }) {
			w.unstored[total.Key] = append(w.unstored[total.Key], c)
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
	latest     []string // ids, up to approval.LatestShown
	otherTeams []approval.TeamShare
}

// partsOf returns what the other calls add to the total of a call of the own team.
func partsOf(total rules.Total, others approval.Sum, own string) parts {
	p := parts{latest: []string{}}
	for _, other := range others.Shares {
		if other.Team != own {
			share := p.shareOf(other.Team)
			*share = share.Plus(total.Adds(other), other.Count)
		}
	}
	for _, other := range others.Latest {
		p.latest = append(p.latest, other.ID)
		if other.Team != own {
			share := p.shareOf(other.Team)
			share.Calls = append(share.Calls, other.ID)
		}
	}
	return p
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
		stored, err := tx.SumOfTotal(ctx, store.Window{Tool: c.Tool, Key: total.Key, Since: w.end.Add(-total.Within), Until: until, Call: c.ID})
		if err != nil {
			return t, err
		}
		var others approval.Sum
		for _, other := range w.unstored[total.Key] {
			others.AddCall(other.ID, other.Team, other.Currency, other.Amount)
		}
		others.Add(stored)
		for _, share := range others.Shares {
			total = total.PlusShare(share)
		}
		t.sums, t.parts = append(t.sums, total), append(t.parts, partsOf(total, others, c.Team))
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
		if err := tx.AddToTotal(ctx, c, filing, total.Key, asJudged(c).end); err != nil {
			return err
		}
	}
	return nil
}
