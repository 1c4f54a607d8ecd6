package notify

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/slack"
	"countersign/internal/store"
)

// How long a lookup by email is trusted. A press is always looked up afresh.
const (
	rememberMember  = 5 * time.Minute
	rememberAbsence = 30 * time.Second
)

// errand is one try at a task, and what came of it.
type errand struct {
	*notifier
	task store.SlackTask
	to   store.SlackRecipient

	message    store.SlackMessage // without a TS if there is none
	askedSlack bool
	failure    error // Slack's
}

// run returns only the database's errors.
func (e *errand) run(ctx context.Context) error {
	asOf := e.DB.Now()
	c, err := e.callWithWarnings(ctx, e.task.CallID)
	if errors.Is(err, errErased) {
		return nil
	} else if err != nil {
		return err
	}
	p, enabled, err := e.person(ctx, e.task.Email)
	if err != nil {
		return err
	}
	if e.message, err = e.DB.SlackMessage(ctx, c.ID, e.task.Email); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	switch sent := e.message.TS != ""; {
	case e.task.Kind == store.SlackUpdate && sent:
		e.failure = e.update(ctx, p, c)
	case e.task.Kind == store.SlackUpdate || !enabled || p.slackOff || !e.concerns(p, e.task.Kind, c):
	case !sent:
		e.failure = e.send(ctx, p, c, asOf)
	case e.task.Kind != store.SlackWaiting && e.task.At.After(e.message.AsOf):
		e.askedSlack, e.failure = true, e.slack.Reply(ctx, e.place(), e.threadReply(e.task, c))
	}
	if e.failure != nil {
		return ctx.Err() // a shutdown is not Slack's failure
	}
	return nil
}

// callWithWarnings adds the warning of an identical call that has come into doubt since the proposal, as the page does.
func (n *notifier) callWithWarnings(ctx context.Context, id string) (approval.Call, error) {
	c, err := n.call(ctx, id)
	if err != nil || c.Decision != approval.Pending {
		return c, err
	}
	twin, err := n.DB.TwinInDoubt(ctx, c, n.DB.Now())
	if twin.ID != "" {
		c.Reason = approval.WithWarning(c.Reason, twin.Warning())
	}
	return c, err
}

func (e *errand) place() slack.Place {
	return slack.Place{Channel: e.message.Channel, TS: e.message.TS}
}

func (e *errand) send(ctx context.Context, p person, c approval.Call, asOf time.Time) error {
	if err := e.lookUp(ctx); err != nil {
		return err
	}
	return e.show(p, c, func(m slack.Message) error {
		at, err := e.slack.Send(ctx, e.to.Member, m)
		e.message = store.SlackMessage{CallID: c.ID, Email: p.Email, Channel: at.Channel, TS: at.TS, AsOf: asOf}
		return err
	})
}

func (e *errand) update(ctx context.Context, p person, c approval.Call) error {
	return e.show(p, c, func(m slack.Message) error { return e.slack.Update(ctx, e.place(), m) })
}

// show hands the message to put, unless Slack shows just that already.
func (e *errand) show(p person, c approval.Call, put func(slack.Message) error) error {
	m := e.directMessage(p, c)
	if m.Digest() == e.message.Digest {
		return nil
	}
	err := put(m)
	if slack.TooLarge(err) {
		err = put(e.linkOnly(p, c, slack.TooLong))
	}
	e.askedSlack, e.message.Digest = true, m.Digest()
	return err
}

func (e *errand) lookUp(ctx context.Context) (err error) {
	switch age := e.DB.Now().Sub(e.to.LookedUpAt); {
	case e.to.Member != "" && age < rememberMember:
		return nil
	case e.to.Member == "" && age < rememberAbsence:
		return slack.ErrNotMember
	}
	e.askedSlack = true
	member, err := e.slack.MemberWith(ctx, approval.ASCIIEmail(e.to.Email))
	if err == nil || errors.Is(err, slack.ErrNotMember) {
		e.to.Member, e.to.LookedUpAt = member, e.DB.Now()
	}
	return err
}
