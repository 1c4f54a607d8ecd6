package inbox

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/authz"
)

// PreviewEdit returns a call as an edit by the actor would leave it: with the facts,
// amount, currency and request of the new arguments. The rules are not asked.
func (b *Inbox) PreviewEdit(ctx context.Context, a approval.Actor, id string, args approval.Arguments) (approval.Call, error) {
	p := b.policy.Snapshot()
	c, err := allowed(ctx, p, a, authz.Decide, b.db.Call, id)
	if err != nil {
		return c, err
	}
	tool, err := p.ToolOf(c)
	if err != nil {
		return approval.Call{}, err
	}
	if c, err = tool.Edited(ctx, c, string(args)); err != nil {
		return approval.Call{}, err
	}
	if c, err = tool.Prepare(c); err != nil {
		return approval.Call{}, err
	}
	team := c.Team
	if c.Team = p.Tools.TeamOf(c); c.Team != team && !p.Roles.May(a, authz.Decide, c) {
		return approval.Call{}, approval.ErrAnotherTeam()
	}
	return p.Roles.Shown(a, c), nil
}
