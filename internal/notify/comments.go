package notify

import (
	"context"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
)

// askers returns who hears of the requester's comment: the reviewers who asked
// something and may still see the call or, if there are none, those who may decide it.
func (n *notifier) askers(ctx context.Context, c approval.Call) ([]string, error) {
	askers, err := n.people(ctx, func(p person) bool { return n.asked(p, c) })
	if err != nil || len(askers) > 0 || c.Verdict == approval.VerdictConfirm {
		return mailable(askers), err
	}
	return n.deciders(ctx, c)
}

func (n *notifier) asked(p person, c approval.Call) bool {
	commented := slices.ContainsFunc(c.Comments, func(m approval.Comment) bool { return m.By == p.Email })
	return commented && !c.BelongsTo(p.Email) && n.policy.Roles.May(p.Actor, authz.Oversee, c)
}

func (n *notifier) commentItem(p person, c approval.Call) *item {
	switch own := c.BelongsTo(p.Email); {
	case !n.stillWaits(c):
	case own && c.AwaitsAnswer():
		return new(n.questionItem(c))
	case !own && n.policy.Roles.May(p.Actor, authz.Oversee, c):
		return new(n.answerItem(c))
	}
	return nil
}

// questionItem is for the requester.
func (n *notifier) questionItem(c approval.Call) item {
	it := n.itemOf(c, "A question about your request", "Answer")
	for _, m := range lastQuestions(c) {
		it.add("Question", m.Text)
		it.add("Asked by", m.By)
	}
	it.add("Your request expires", n.expiry(c))
	return it
}

// answerItem leaves out what the requester wrote, as other mail does their arguments: a mail client would make links of it.
func (n *notifier) answerItem(c approval.Call) item {
	it := n.itemOf(c, "The requester answered", "Open the call")
	if len(lastQuestions(c)) == 0 {
		it.Status = "The requester commented"
	}
	it.add("For", c.Requester)
	it.add("Expires", n.expiry(c))
	return it
}

// lastQuestions returns the latest unbroken run of the reviewers' comments.
func lastQuestions(c approval.Call) (run []approval.Comment) {
	for _, m := range slices.Backward(c.Comments) {
		if !c.BelongsTo(m.By) {
			run = append(run, m)
		} else if len(run) > 0 {
			break
		}
	}
	slices.Reverse(run)
	return run
}
