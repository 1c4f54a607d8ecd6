package chat

import (
	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/engine"
)

// decide confirms or declines the requester's own call.
func (h Pages) decide(c *app.Context, call approval.Call) error {
	review := engine.NewReview{Action: approval.Action(c.Posted("action")), Revision: view.Revision(c.Posted("revision")), Reason: c.Posted("reason")}
	var err error
	if review.Action != approval.Reject && view.MissesWarning(call, c.Posted("warning")) {
		err = view.ErrWarningMissed()
	} else {
		_, err = h.Engine.Decide(c.Ctx(), c.Actor, call.ID, review)
	}
	return h.afterChange(c, err, func(now approval.Call) bool {
		return now.HasReview(c.Actor.ID(), review.Action, review.Revision)
	})
}

// withdraw takes back a call from outside, or the pause that a run's call is part of.
func (h Pages) withdraw(c *app.Context) error {
	ctx, actor := c.Ctx(), c.Actor
	call, err := h.ownCall(c)
	switch {
	case err != nil:
		return err
	case !call.Withdrawable():
		err = approval.Errorf(approval.Conflict, "It is too late to withdraw this request: it is already %s.", call.Decision)
	case call.RunID == "":
		_, err = h.Engine.Withdraw(ctx, actor, call.ID)
	default:
		_, err = h.Conversations.Dismiss(ctx, actor, call.RunID)
	}
	return h.afterChange(c, err, engine.WasWithdrawn)
}

// ownCall returns the brief of the call in the address, to its requester only.
func (h Pages) ownCall(c *app.Context) (approval.Call, error) {
	call, err := h.Inbox.Brief(c.Ctx(), c.Actor, c.Param("id"))
	if err == nil && !call.OwnedBy(c.Actor) {
		return approval.Call{}, approval.Errorf(approval.Forbidden, "Only the requester can do this.")
	}
	return call, err
}

// afterChange leads back to where a change was made, or shows why it was refused.
// If the record shows the change as done, the form was only sent twice, and the refusal is not shown.
func (h Pages) afterChange(c *app.Context, result error, done func(approval.Call) bool) error {
	refusal, status := app.RefusalOf(result)
	if refusal == nil && result != nil {
		return result
	}
	switch call, err := h.Inbox.Brief(c.Ctx(), c.Actor, c.Param("id")); {
	case err != nil:
		return err
	case refusal != nil && !done(call):
		return h.ShowRequest(c, status, refusal)
	case cameFromChat(c) && call.ConversationID != "":
		return c.GoTo(view.ChatPath(call.ConversationID))
	default:
		return c.GoTo(view.CallPath(call.ID))
	}
}
