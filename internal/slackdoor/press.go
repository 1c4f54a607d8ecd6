package slackdoor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/engine"
	"countersign/internal/slack"
)

// checkTime leaves the rest of Slack's three seconds for opening the dialog.
const checkTime = 1500 * time.Millisecond

// answer does what a press asks, and tells whoever pressed what came of it.
func (l listener) answer(ctx context.Context, p slack.Press) {
	do, unsaid := l.decide, ""
	if p.NeedsReason {
		do = l.askReason
	}
	text, err := do(ctx, p)
	if err != nil {
		text, unsaid = l.explain(ctx, p, err), p.Reason
	}
	if text != "" {
		if err := l.slack.Answer(ctx, p, text, unsaid); err != nil {
			l.Log.WarnContext(ctx, "a press in Slack was not answered", "error", err)
		}
	}
	if approval.CodeOf(err) != "" { // the message may be out of date
		if err := l.Notify.UpdateSlack(ctx, p.CallID); err != nil {
			l.Log.WarnContext(ctx, "the messages in Slack were not updated", "call_id", p.CallID, "error", err)
		}
	}
}

func (l listener) decide(ctx context.Context, p slack.Press) (string, error) {
	a, err := l.presser(ctx, p)
	if err != nil {
		return "", err
	}
	c, err := l.Engine.Decide(ctx, a, p.CallID, engine.NewReview{Action: p.Action, Revision: p.Revision, Reason: p.Reason, Shows: slack.Shows})
	switch {
	case err != nil:
		return "", err
	case c.Decision == approval.Rejected:
		return "You rejected " + l.title(c) + ".", nil
	case c.Decision == approval.Pending:
		return "You approved " + l.title(c) + ". It needs someone else's approval too.", nil
	}
	return "You approved " + l.title(c) + ".", nil
}

// askReason spares people from writing a reason in vain, if it can tell in time. The rejection itself is checked anyway.
func (l listener) askReason(ctx context.Context, p slack.Press) (string, error) {
	checking, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	title := "The call will not run."
	if c, err := l.rejectable(checking, p); err == nil {
		title = l.title(c)
	} else if checking.Err() == nil {
		return "", err
	}
	return "", l.slack.AskReason(ctx, p, title)
}

func (l listener) rejectable(ctx context.Context, p slack.Press) (c approval.Call, err error) {
	a, err := l.presser(ctx, p)
	if err != nil {
		return c, err
	}
	if c, err = l.Inbox.Call(ctx, a, p.CallID); err != nil {
		return c, err
	}
	snapshot := l.Policy.Snapshot()
	_, refusal := snapshot.Roles.Check(a, authz.Decide, c)
	return c, cmp.Or(refusal, c.StillOpen(p.Revision, l.Inbox.Now()), slack.Shows(snapshot, c))
}

// presser returns whoever pressed, as Slack and the gate know them at this moment. It refuses a press that has come before.
func (l listener) presser(ctx context.Context, p slack.Press) (a approval.Actor, err error) {
	if seen, err := l.Engine.SeenBefore(ctx, p.CallID, p.Delivery); err != nil {
		return a, err
	} else if seen {
		return a, approval.Errorf(approval.Conflict, "Slack sent it twice, and only the first counts.")
	}
	email, err := l.slack.EmailOf(ctx, p.Member)
	if errors.Is(err, slack.ErrNotMember) {
		return a, approval.Errorf(approval.Unauthenticated, "Only a full member of this Slack workspace can decide here.")
	} else if err != nil {
		return a, err
	}
	a, err = l.Accounts.Vouched(ctx, email)
	a.Channel = approval.ChannelSlack
	return a, err
}

func (l listener) title(c approval.Call) string {
	return approval.Prefix(l.Policy.Snapshot().CallTitle(c), approval.MaxName)
}

func (l listener) explain(ctx context.Context, p slack.Press, err error) string {
	if refusal, ok := errors.AsType[*approval.Error](err); ok && refusal.Code != approval.Unavailable {
		l.Log.InfoContext(ctx, "a press in Slack was refused", "member", p.Member, "call_id", p.CallID, "code", refusal.Code)
		return "This press decided nothing. " + refusal.Message
	}
	l.Log.WarnContext(ctx, "a press in Slack failed", "error", err)
	if _, ok := errors.AsType[*slack.Error](err); ok {
		return "This press decided nothing, because Slack did not answer us. Press again, or open the call."
	}
	return "Something went wrong. Open the call to see whether it was decided, or press again: it never counts twice."
}
