package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// NewStanding asks that an approval also stand for later calls.
type NewStanding struct {
	For  string          `json:"for"`             // a duration
	UpTo approval.Amount `json:"up_to,omitempty"` // by default the call's own amount
	Uses *int            `json:"uses,omitempty"`
}

var plainAmount = regexp.MustCompile(`^(0|[1-9]\d{0,39})(\.\d{1,40})?([eE][+-]?\d{1,2})?$`)

// within returns the offered standing approval on the terms that were asked for.
func (n NewStanding) within(s approval.Standing, longest time.Duration) (approval.Standing, error) {
	lasts, err := config.ParseDuration(n.For)
	s.Uses = *cmp.Or(n.Uses, new(approval.DefaultUses))
	switch {
	case err != nil || lasts == 0:
		return s, badStanding("for", "A standing approval needs for: how long it lasts, such as 24h.")
	case lasts > longest:
		return s, badStanding("for", "Under this rule a standing approval lasts at most %s.", config.SpellDuration(longest))
	case s.Uses < 1 || s.Uses > approval.MaxUses:
		return s, badStanding("uses", "A standing approval has from 1 to %d uses.", approval.MaxUses)
	case n.UpTo != "" && s.UpTo == "":
		return s, badStanding("up_to", "This tool has no amount, so its standing approval takes no up_to.")
	case n.UpTo != "" && !plainAmount.MatchString(string(n.UpTo)):
		return s, badStanding("up_to", "up_to must be an amount, zero or more.")
	}
	s.Until, s.UpTo, s.UsesLeft = s.GivenAt.Add(lasts).Truncate(time.Microsecond), cmp.Or(n.UpTo, s.UpTo), s.Uses
	return s, nil
}

func badStanding(field, format string, args ...any) error {
	return approval.Errorf(approval.InvalidDecisions, format, args...).At(field)
}

// giveStanding records a standing approval of calls like one that the actor has just approved, and returns it as that event's data.
func (tx *Tx) giveStanding(ctx context.Context, a approval.Actor, c approval.Call, asked NewStanding) (json.RawMessage, error) {
	if err := tx.Lock(ctx, versionSetting); err != nil { // or it could outlive a change of its rule
		return nil, err
	}
	if err := tx.requireCurrent(ctx); err != nil {
		return nil, err
	}
	s, err := tx.draftStanding(ctx, a, c, asked)
	if err != nil {
		return nil, err
	}
	if err := tx.InsertStanding(ctx, s); err != nil {
		return nil, err
	}
	detail := fmt.Sprintf("Gave a standing approval of %s under the rule %q. Uses: %d. Until: %s.", s.Tool, s.Rule, s.Uses, s.Until.UTC().Format(time.RFC3339))
	if s.UpTo != "" {
		detail += fmt.Sprintf(" Each up to: %s.", money.Of(c).Format(s.UpTo))
	}
	if err := tx.LogStanding(s, approval.EventStandingGiven, a.Email, detail); err != nil {
		return nil, err
	}
	return approval.Marshal(s)
}

func (tx *Tx) draftStanding(ctx context.Context, a approval.Actor, c approval.Call, asked NewStanding) (approval.Standing, error) {
	s, longest, err := tx.Policy.Rules.Standing(c)
	if err != nil {
		return s, err
	}
	switch today, err := tx.need(ctx, c, asJudged(c)); {
	case err != nil:
		return s, err
	case today.failed:
		return s, badStanding("standing", "This call is held because a rule failed, so it can have no standing approval.")
	case today.rule != c.Rule:
		return s, badStanding("standing", "Another rule applies to this call by now, so it can have no standing approval.")
	}
	if !tx.Policy.Roles.MayGive(a, s) {
		return s, approval.Errorf(approval.Forbidden, "A standing approval takes authority of your own, not that of a loan or an escalation.").At("standing")
	}
	s.ID, s.By, s.GivenAt = approval.NewID("standing"), a.Email, tx.Now
	if s, err = asked.within(s, longest); err == nil && !tx.Policy.Roles.MayGive(a, s) {
		err = approval.Errorf(approval.Forbidden, "That amount is beyond the limit of your own authority to approve.").At("up_to")
	}
	return s, err
}

// Revoke ends a standing approval, for its giver or anyone who could have given it. One that is over stays as it is.
func (e *Engine) Revoke(ctx context.Context, a approval.Actor, id string) (s approval.Standing, err error) {
	err = e.Act(ctx, e.policy.Snapshot(), a, approval.ScopeDecide, func(tx *Tx, a approval.Actor) error {
		switch s, err = tx.Standing(ctx, approval.Name(id)); {
		case err != nil:
			return store.Missing(err, "standing approval")
		case !tx.Policy.Roles.MayRevoke(a, s) && tx.Policy.Roles.Audits(a):
			return approval.Errorf(approval.Forbidden, "Only someone who could have given this standing approval can revoke it.")
		case !tx.Policy.Roles.MayRevoke(a, s):
			return approval.ErrNoSuch("standing approval")
		case s.Over(tx.Now):
			return nil
		}
		if err := tx.EndStanding(ctx, s.ID, a.Email, "Revoked a standing approval."); err != nil {
			return err
		}
		s, err = tx.Standing(ctx, s.ID)
		return err
	})
	if err != nil {
		return approval.Standing{}, err
	}
	return s, nil
}

// endChangedStanding ends for good the standing approvals whose rule is no longer what it was.
func endChangedStanding(ctx context.Context, tx *store.Tx, p *policy.Snapshot) error {
	open, err := tx.OpenStanding(ctx, tx.Now)
	for _, s := range open {
		if err == nil && s.Version != p.Rules.StandingVersion(s.Rule, s.Tool) {
			err = tx.EndStanding(ctx, s.ID, "", "A standing approval ended, because its rule or its tool's amount changed.")
		}
	}
	return err
}
