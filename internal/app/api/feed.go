package api

import (
	"context"

	"countersign/internal/audit"
)

func (a api) feed(r *request) error {
	limit, err := readLimit(r.query)
	if err != nil {
		return err
	}
	page, err := a.Audit.Feed(r.Context(), r.actor, audit.FeedQuery{After: r.query.Get("after"), Limit: limit, Wait: r.wait})
	if err == nil && r.wait > 0 {
		err = a.stillAuditor(r)
	}
	return r.reply(page, err)
}

// stillAuditor asks again after any wait, however short: the loss of a token or a role is itself an event, and ends the wait.
func (a api) stillAuditor(r *request) error {
	actor, err := a.callerNow(context.WithoutCancel(r.Context()), r) // a shutdown ends the wait, not the answer
	if err != nil {
		return err
	}
	return a.Audit.Authorize(actor)
}
