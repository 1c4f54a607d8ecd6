package notify

import (
	"context"
	"errors"
	"slices"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/engine"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

// audience returns who gets an email about the news, and of what kind.
func (n *notifier) audience(ctx context.Context, news engine.News, event approval.Event) (store.NoticeKind, []string, error) {
	c := *event.Call
	switch {
	case n.mailer == nil:
	case news == engine.NewsPending:
		emails, err := n.deciders(ctx, c)
		return store.NoticeWaiting, emails, err
	case news == engine.NewsEscalated:
		people, err := n.people(ctx, func(p person) bool { return n.holdsAny(p, c.EscalatedTo) && n.waitsFor(p, c) })
		return store.NoticeWaiting, mailable(people), err
	case news == engine.NewsCommented && c.AwaitsAnswer():
		return store.NoticeComment, []string{c.Requester}, nil
	case news == engine.NewsCommented:
		emails, err := n.askers(ctx, c)
		return store.NoticeComment, emails, err
	case news == engine.NewsDecided && c.Decision != approval.Withdrawn && !c.BelongsTo(event.Actor):
		// Nobody needs telling what they did themselves.
		return store.NoticeDecided, []string{c.Requester}, nil
	}
	return "", nil, nil
}

// person is an enabled user, with the loans to them that are in force.
type person struct {
	approval.Actor
	emailOff, slackOff bool
}

// people returns those who meet a condition, in two queries however many there are.
func (n *notifier) people(ctx context.Context, meets func(person) bool) ([]person, error) {
	loans, err := n.DB.LoansInForce(ctx, n.DB.Now())
	if err != nil {
		return nil, err
	}
	loansTo := map[string][]approval.Loan{}
	for _, l := range loans {
		loansTo[l.To] = append(loansTo[l.To], l)
	}
	users, err := n.DB.Users(ctx)
	var found []person
	for _, u := range users {
		p := person{u.Actor(), u.EmailOff, u.SlackOff}
		if p.Loans = loansTo[u.Email]; !u.Disabled && meets(p) {
			found = append(found, p)
		}
	}
	return found, err
}

func mailable(people []person) (emails []string) {
	for _, p := range people {
		if !p.emailOff {
			emails = append(emails, p.Email)
		}
	}
	return emails
}

// person returns one person as they are now, and whether they are an enabled user.
func (n *notifier) person(ctx context.Context, email string) (p person, enabled bool, err error) {
	u, err := n.DB.User(ctx, email)
	if errors.Is(err, store.ErrNotFound) {
		return p, false, nil // an application's own user has no account, and never asked for mail
	} else if err != nil || u.Disabled {
		return p, false, err
	}
	actor, err := engine.WithLoans(ctx, n.DB.Queries, n.policy, u.Actor(), n.DB.Now())
	return person{actor, u.EmailOff, u.SlackOff}, err == nil, err
}

// recipient is person for email.
func (n *notifier) recipient(ctx context.Context, email string) (p person, takesEmail bool, err error) {
	p, enabled, err := n.person(ctx, email)
	return p, enabled && !p.emailOff, err
}

func (n *notifier) deciders(ctx context.Context, c approval.Call) ([]string, error) {
	people, err := n.people(ctx, func(p person) bool { return n.waitsFor(p, c) })
	return mailable(people), err
}

// waitsFor reports whether the call is one that the person could decide now.
func (n *notifier) waitsFor(p person, c approval.Call) bool {
	_, waits := n.grantToDecide(p, c)
	return waits
}

// grantToDecide is waitsFor with the grant that they would use.
func (n *notifier) grantToDecide(p person, c approval.Call) (approval.Grant, bool) {
	if !n.stillWaits(c) || c.Verdict == approval.VerdictConfirm && p.Email != c.Requester {
		return approval.Grant{}, false // an application may confirm for its user, but reads no mail
	}
	grant, err := n.policy.Roles.Check(p.Actor, authz.Decide, c)
	return grant, err == nil && c.CountsOnce(p.Email, grant.For) == nil
}

// holdsAny reports whether the person has one of the roles, or has it on loan.
func (n *notifier) holdsAny(p person, wanted []string) bool {
	roles := n.policy.Roles
	lends := func(l approval.Loan) bool { return roles.HoldsAny(roles.Lent(l.Roles, p.Roles), wanted) }
	return roles.HoldsAny(p.Roles, wanted) || slices.ContainsFunc(p.Loans, lends)
}

// reminderJob runs when three quarters of a call's lifetime have passed.
type reminderJob struct {
	CallID string `json:"call"`
}

func (reminderJob) Kind() string                 { return "reminder" }
func (reminderJob) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: jobs.QueueNotify} }

func (n *notifier) remind(ctx context.Context, job reminderJob) error {
	c, err := n.call(ctx, job.CallID)
	if err != nil || !n.tellsPeople() || !n.stillWaits(c) {
		return err
	}
	people, err := n.people(ctx, func(p person) bool { return n.waitsFor(p, c) })
	if err != nil {
		return err
	}
	return n.DB.Tx(ctx, func(tx *store.Tx) error { return n.tell(ctx, tx, people, c, store.NoticeReminder, store.SlackReminder) })
}

// tellsPeople reports whether any channel reaches reviewers one by one.
func (n *notifier) tellsPeople() bool { return n.mailer != nil || n.slack != nil }

// tell has people told of a call that waits for them, in each way that they take.
func (n *notifier) tell(ctx context.Context, tx *store.Tx, people []person, c approval.Call, byEmail store.NoticeKind, inSlack store.SlackTaskKind) error {
	if n.mailer != nil {
		if err := gather(ctx, tx, noticeOf(byEmail, c, tx.Now), mailable(people)); err != nil {
			return err
		}
	}
	// A message that they have may be from when the call did not wait for them.
	return assign(ctx, tx, append(n.slackTasks(people, store.SlackUpdate, c, tx.Now), n.slackTasks(people, inSlack, c, tx.Now)...))
}
