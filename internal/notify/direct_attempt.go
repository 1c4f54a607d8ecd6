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

func (n *notifier) hasFreshLookup(to store.SlackRecipient) bool {
	return n.DB.Now().Sub(to.LookedUpAt) < lookupLifetime
}

// attempt is one try at a task, with all that it needs from the database.
type attempt struct {
	*notifier
	task    store.SlackTask
	to      store.SlackRecipient
	reader  person        // the zero person if they are disabled
	call    approval.Call // the zero call if it was erased
	asOf    time.Time     // of the call
	message store.SlackMessage

	final bool // the message is not to change again
}

func (n *notifier) newAttempt(ctx context.Context, task store.SlackTask, to store.SlackRecipient) (a *attempt, err error) {
	a = &attempt{notifier: n, task: task, to: to, asOf: n.DB.Now()}
	if a.call, err = n.callWithWarnings(ctx, task.CallID); errors.Is(err, errErased) {
		a.call = approval.Call{}
	} else if err != nil {
		return nil, err
	}
	if a.reader, _, err = n.person(ctx, task.Email); err != nil {
		return nil, err
	}
	if a.message, err = n.DB.SlackMessage(ctx, task.CallID, task.Email); errors.Is(err, store.ErrNotFound) {
		return a, nil
	}
	return a, err
}

func (n *notifier) callWithWarnings(ctx context.Context, id string) (approval.Call, error) {
	c, err := n.call(ctx, id)
	if err != nil {
		return c, err
	}
	warned, err := inbox.WarnOfTwins(ctx, n.DB, c)
	return warned[0], err
}

func (a *attempt) erased() bool { return a.call.ID == "" }

func (a *attempt) hasMessage() bool { return a.message.TS != "" }

// needed is false for a task that would no longer tell its recipient anything.
func (a *attempt) needed() bool {
	switch {
	case a.task.Kind == store.SlackUpdate:
		return a.hasMessage() && (a.erased() || a.directMessage(a.reader, a.call).Digest() != a.message.Digest)
	case a.reader.slackOff || !a.concerns(a.reader, a.task.Kind, a.call):
		return false
	case a.hasMessage():
		return a.task.At.After(a.message.AsOf)
	}
	knownAbsent := a.hasFreshLookup(a.to) && a.to.Member == ""
	return !knownAbsent
}

// run returns Slack's failure.
func (a *attempt) run(ctx context.Context) error {
	if err := a.lookUp(ctx); err != nil {
		return err
	}
	at := slack.Place{Channel: a.message.Channel, TS: a.message.TS}
	switch {
	case !a.hasMessage():
		return a.send(ctx)
	case a.erased():
		a.final = true
		return a.slack.Update(ctx, at, erasedMessage())
	case a.message.Member != a.to.Member: // that account is a guest's now, or has another email
		a.final = true
		return a.slack.Update(ctx, at, a.noLongerWaitsMessage(a.call))
	case a.task.Kind == store.SlackUpdate:
		return a.show(func(m slack.Message) error { return a.slack.Update(ctx, at, m) })
	}
	return a.slack.Reply(ctx, at, a.threadReply(a.task, a.call))
}

// lookUp leaves the recipient's Member empty if Slack has none.
func (a *attempt) lookUp(ctx context.Context) error {
	if a.hasFreshLookup(a.to) {
		return nil
	}
	member, err := a.slack.MemberWith(ctx, approval.ASCIIEmail(a.to.Email))
	if err != nil && !errors.Is(err, slack.ErrNotMember) {
		return err
	}
	a.to.Member, a.to.LookedUpAt = member, a.asOf
	return nil
}

func (a *attempt) send(ctx context.Context) error {
	if a.to.Member == "" {
		return slack.ErrNotMember
	}
	return a.show(func(m slack.Message) error {
		at, err := a.slack.Send(ctx, a.to.Member, m)
		a.message = store.SlackMessage{CallID: a.call.ID, Email: a.to.Email, Member: a.to.Member, Channel: at.Channel, TS: at.TS, AsOf: a.asOf}
		return err
	})
}

// show sends the call's message with put. If Slack finds that too large, it sends only the link.
func (a *attempt) show(put func(slack.Message) error) error {
	m := a.directMessage(a.reader, a.call)
	err := put(m)
	if slack.TooLarge(err) {
		err = put(a.linkOnly(a.reader, a.call, slack.TooLong))
	}
	a.message.Digest = m.Digest()
	return err
}
