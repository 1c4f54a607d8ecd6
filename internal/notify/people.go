package notify

import (
	"context"
	"errors"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/engine"
	"countersign/internal/store"
)

// person is an enabled user, with the loans to them that are in force.
type person struct {
	approval.Actor
	emailOff, slackOff bool
}

// people returns those who meet a condition. A job reads them once, for all its channels.
func (n *notifier) people(ctx context.Context, meets func(person) bool) (found []person, err error) {
	if n.everyone == nil {
		if n.everyone, err = n.readEveryone(ctx); err != nil {
			return nil, err
		}
	}
	for _, p := range n.everyone {
		if meets(p) {
			found = append(found, p)
		}
	}
	return found, nil
}

// readEveryone takes two queries, however many people there are.
func (n *notifier) readEveryone(ctx context.Context) ([]person, error) {
	loans, err := n.DB.LoansInForce(ctx, n.DB.Now())
	if err != nil {
		return nil, err
	}
	loansTo := map[string][]approval.Loan{}
	for _, l := range loans {
		loansTo[l.To] = append(loansTo[l.To], l)
	}
	users, err := n.DB.Users(ctx)
	var everyone []person
	for _, u := range users {
		p := person{u.Actor(), u.EmailOff, u.SlackOff}
		if p.Loans = loansTo[u.Email]; !u.Disabled {
			everyone = append(everyone, p)
		}
	}
	return everyone, err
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

// recipient returns one person as they are now, and whether they take email.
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
