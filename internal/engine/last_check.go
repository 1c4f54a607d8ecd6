package engine

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/tools"
)

// lastCheck returns the tool if all that let the call through still holds, and
// otherwise a refusal that says what changed.
func (s *step) lastCheck(ctx context.Context, c approval.Call) (*tools.Tool, error) {
	tool, err := s.availableTool(ctx, s.tx.Queries, c)
	if err != nil {
		return nil, err
	}
	if c.RequesterRoles, err = s.entitledRequester(ctx, c); err != nil {
		return nil, err
	}
	j, err := s.judge(ctx, s.tx.Queries, c, asJudged(c))
	if err != nil {
		return nil, err
	}
	if j.Verdict == approval.VerdictBlock {
		return nil, approval.Errorf(approval.IsBlocked, "%s", withReason("A rule now blocks this call.", j.Reason))
	}
	if c.Verdict == approval.VerdictReview {
		return tool, s.entitledApprovers(ctx, c)
	}
	// No reviewer has seen this call, so none has weighed a twin that went wrong since.
	twin, err := s.tx.TwinInDoubt(ctx, c, s.tx.Now)
	if err == nil && twin != "" && c.Attempts == 0 {
		return nil, approval.Errorf(approval.IsBlocked, "%s (%s); its outcome is unknown.", inDoubt, twin)
	}
	return tool, err
}

// entitledRequester returns the roles that the rules see.
func (s *step) entitledRequester(ctx context.Context, c approval.Call) ([]string, error) {
	requester, entitled, err := activeUser(ctx, s.tx.Queries, c.Requester)
	roles := requester.Roles
	if err == nil && c.Via != "" {
		app, active, appErr := activeUser(ctx, s.tx.Queries, c.Via)
		entitled = active && !requester.Disabled && s.policy.MayActForOthers(app.Roles)
		requester.Roles, roles, err = nil, app.Roles, appErr
	}
	if err != nil {
		return nil, err
	}
	if !entitled || !s.policy.MayUse(roles, c.Agent) {
		return nil, approval.Errorf(approval.Forbidden, "The requester may no longer use this agent.")
	}
	return requester.Roles, nil
}

func (s *step) entitledApprovers(ctx context.Context, c approval.Call) error {
	for _, r := range c.Approvals() {
		user, active, err := activeUser(ctx, s.tx.Queries, r.Reviewer)
		if err != nil {
			return err
		}
		if _, entitled := s.policy.Reviewer(user.Roles, c); !active || !entitled {
			return approval.Errorf(approval.Forbidden, "%s, who approved it, may no longer do so.", r.Reviewer)
		}
	}
	return nil
}
