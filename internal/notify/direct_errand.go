package notify

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/internal/slack"
	"countersign/internal/store"
)

// lookupLifetime is how long a lookup by email is trusted, whatever it found. A press is always looked up afresh.
const lookupLifetime = 5 * time.Minute

func (n *notifier) remembers(to store.SlackRecipient) bool {
	return n.DB.Now().Sub(to.LookedUpAt) < lookupLifetime
}

// errand is one try at a task, with all that it needs from the database.
type errand struct {
	*notifier
	task    store.SlackTask
	to      store.SlackRecipient
	reader  person        // the zero person if they are disabled
	call    approval.Call // the zero call if it was erased
	asOf    time.Time     // of the call
	message store.SlackMessage

	final bool // the message is not to change again
}

func (n *notifier) newErrand(ctx context.Context, task store.SlackTask, to store.SlackRecipient) (e *errand, err error) {
	e = &errand{notifier: n, task: task, to: to, asOf: n.DB.Now()}
	if e.call, err = n.callWithWarnings(ctx, task.CallID); errors.Is(err, errErased) {
		e.call = approval.Call{}
	} else if err != nil {
		return nil, err
	}
	if e.reader, _, err = n.person(ctx, task.Email); err != nil {
		return nil, err
	}
	if e.message, err = n.DB.SlackMessage(ctx, task.CallID, task.Email); errors.Is(err, store.ErrNotFound) {
		return e, nil
	}
	return e, err
}

func (n *notifier) callWithWarnings(ctx context.Context, id string) (approval.Call, error) {
	c, err := n.call(ctx, id)
	if err != nil {
		return c, err
	}
	warned, err := inbox.WarnOfTwins(ctx, n.DB, c)
	return warned[0], err
}

func (e *errand) erased() bool { return e.call.ID == "" }

func (e *errand) hasMessage() bool { return e.message.TS != "" }

// needed is false for a task that time has overtaken.
func (e *errand) needed() bool {
	switch {
	case e.task.Kind == store.SlackUpdate:
		return e.hasMessage() && (e.erased() || e.directMessage(e.reader, e.call).Digest() != e.message.Digest)
	case e.reader.slackOff || !e.concerns(e.reader, e.task.Kind, e.call):
		return false
	case e.hasMessage():
		return e.task.At.After(e.message.AsOf)
	}
	knownAbsent := e.remembers(e.to) && e.to.Member == ""
	return !knownAbsent
}

// run returns Slack's failure.
func (e *errand) run(ctx context.Context) error {
	if err := e.lookUp(ctx); err != nil {
		return err
	}
	at := slack.Place{Channel: e.message.Channel, TS: e.message.TS}
	switch {
	case !e.hasMessage():
		return e.send(ctx)
	case e.erased():
		e.final = true
		return e.slack.Update(ctx, at, erasedMessage())
	case e.message.Member != e.to.Member: // that account is a guest's now, or has another email
		e.final = true
		return e.slack.Update(ctx, at, e.outOfReach(e.call))
	case e.task.Kind == store.SlackUpdate:
		return e.show(func(m slack.Message) error { return e.slack.Update(ctx, at, m) })
	}
	return e.slack.Reply(ctx, at, e.threadReply(e.task, e.call))
}

// lookUp leaves the recipient's Member empty if Slack has none.
func (e *errand) lookUp(ctx context.Context) error {
	if e.remembers(e.to) {
		return nil
	}
	member, err := e.slack.MemberWith(ctx, approval.ASCIIEmail(e.to.Email))
	if err != nil && !errors.Is(err, slack.ErrNotMember) {
		return err
	}
	e.to.Member, e.to.LookedUpAt = member, e.asOf
	return nil
}

func (e *errand) send(ctx context.Context) error {
	if e.to.Member == "" {
		return slack.ErrNotMember
	}
	return e.show(func(m slack.Message) error {
		at, err := e.slack.Send(ctx, e.to.Member, m)
		e.message = store.SlackMessage{CallID: e.call.ID, Email: e.to.Email, Member: e.to.Member, Channel: at.Channel, TS: at.TS, AsOf: e.asOf}
		return err
	})
}

// show hands put the call's message, and then only its link if Slack finds that too large.
func (e *errand) show(put func(slack.Message) error) error {
	m := e.directMessage(e.reader, e.call)
	err := put(m)
	if slack.TooLarge(err) {
		err = put(e.linkOnly(e.reader, e.call, slack.TooLong))
	}
	e.message.Digest = m.Digest()
	return err
}
