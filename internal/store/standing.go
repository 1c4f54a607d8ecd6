package store

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/live"
)

const standingColumns = `id, giver, call_id, given_at, ends_at, up_to, uses, uses_left, ended_at, rule, reviewer_roles, agent, tool, team,
	currency, minor_units, decimals, currency_varies, requester, via, per, per_value, key, version`

func standingFields(s *approval.Standing) []any {
	return []any{&s.ID, &s.By, &s.CallID, micros{&s.GivenAt}, micros{&s.Until}, &s.UpTo, &s.Uses, &s.UsesLeft, micros{&s.EndedAt},
		&s.Rule, asJSON{&s.ReviewerRoles}, &s.Agent, &s.Tool, &s.Team, &s.Currency, &s.MinorUnits, &s.Decimals, &s.CurrencyVaries,
		&s.Requester, &s.Via, &s.Per, &s.Value, &s.Key, &s.Version}
}

// standingOpen is those that have neither run out of time nor been ended: $1 is the time.
const standingOpen = `ended_at IS NULL AND ends_at > $1`

// Standing returns one standing approval.
func (q Queries) Standing(ctx context.Context, id string) (approval.Standing, error) {
	return one(ctx, q, standingFields, `SELECT `+standingColumns+` FROM standing_approvals WHERE id = $1`, id)
}

// StandingGivenWith returns the standing approval that was given with a call.
func (q Queries) StandingGivenWith(ctx context.Context, c approval.Call) (approval.Standing, error) {
	return one(ctx, q, standingFields, `SELECT `+standingColumns+` FROM standing_approvals WHERE requester = $1 AND call_id = $2`, c.Requester, c.ID)
}

// UsableStanding returns those of a key that have a use left, the first to end first.
func (q Queries) UsableStanding(ctx context.Context, key string, now time.Time) ([]approval.Standing, error) {
	return all(ctx, q, standingFields, `
		SELECT `+standingColumns+` FROM standing_approvals WHERE `+standingOpen+` AND key = $2 AND uses_left > 0 ORDER BY ends_at, id`, at(now), key)
}

// OpenStanding returns all that have neither run out of time nor been ended.
func (q Queries) OpenStanding(ctx context.Context, now time.Time) ([]approval.Standing, error) {
	return all(ctx, q, standingFields, `SELECT `+standingColumns+` FROM standing_approvals WHERE `+standingOpen+` ORDER BY id`, at(now))
}

// StandingPage returns a page of the open ones that the reader gave or could have given.
func (q Queries) StandingPage(ctx context.Context, r approval.Reader, after string, limit int, now time.Time) (approval.StandingPage, error) {
	args, order := params{at(now)}, callOrder{column: "given_at", desc: true}
	where := standingOpen + " AND (" + q.givenOrGivable(r, &args) + ")"
	if after != "" {
		beyond, err := order.after(approval.Clean(after), &args)
		if err != nil {
			return approval.StandingPage{}, err
		}
		where += " AND " + beyond
	}
	found, err := all(ctx, q, standingFields, `
		SELECT `+standingColumns+` FROM (SELECT *, CAST(NULL AS TEXT) AS also_reviewer_roles FROM standing_approvals) s
		WHERE `+where+order.by()+` LIMIT `+args.add(limit+1), args...)
	page := approval.StandingPage{Standing: found}
	if len(found) > limit {
		last := found[limit-1]
		page.Standing, page.Next = found[:limit], cursor(last.GivenAt.UnixMicro(), last.ID)
	}
	return page, err
}

func (q Queries) givenOrGivable(r approval.Reader, args *params) string {
	switch {
	case r.All:
		return "TRUE"
	case !r.Reviews:
		return "FALSE"
	}
	me := args.add(r.Email)
	if len(r.Authority.Grants) == 0 {
		return "giver = " + me
	}
	return "giver = " + me + " OR requester <> " + me + " AND via <> " + me +
		" AND " + q.amongReviewers(r.Authority.Roles, args) + " AND " + granted(alike(r.Authority.Grants), noLead, args)
}

// InsertStanding adds a standing approval.
func (tx *Tx) InsertStanding(ctx context.Context, s approval.Standing) error {
	tx.Publish(live.Inbox)
	var args params
	values := args.row(append(standingFields(&s), countable(s.UpTo))...)
	return tx.exec(ctx, `INSERT INTO standing_approvals (`+standingColumns+`, countable) VALUES `+values, args...)
}

// UseStanding takes one use. It returns ErrChanged if none is left, or the approval was ended.
func (tx *Tx) UseStanding(ctx context.Context, id string) error {
	return tx.execIf(ctx, `UPDATE standing_approvals SET uses_left = uses_left - 1 WHERE id = $1 AND uses_left > 0 AND ended_at IS NULL`, id)
}

// EndStanding ends a standing approval as of now and logs that, unless it was already ended.
func (tx *Tx) EndStanding(ctx context.Context, id, actor, why string) error {
	s, err := one(ctx, tx.Queries, standingFields,
		`UPDATE standing_approvals SET ended_at = $2 WHERE id = $1 AND ended_at IS NULL RETURNING `+standingColumns, id, at(tx.Now))
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	tx.Publish(live.Inbox)
	return tx.LogStanding(s, approval.EventStandingEnded, actor, why)
}

// LogStanding logs the giving or the end of a standing approval. That outlives an erasure, so it leaves out whom it is for.
func (tx *Tx) LogStanding(s approval.Standing, kind approval.EventType, actor, detail string) error {
	s.Requester, s.Via, s.Value = "", "", ""
	data, err := approval.Marshal(s)
	if err == nil {
		_, err = tx.Log(approval.Event{Type: kind, Actor: actor, Subject: s.ID, Detail: detail, Data: data})
	}
	return err
}
