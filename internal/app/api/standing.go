package api

import (
	"countersign/internal/approval"
	"countersign/internal/engine"
)

func standing(into **engine.NewStanding) field {
	return field{"standing", func(object []byte) error {
		s := &engine.NewStanding{}
		*into = s
		return shape{"standing", approval.InvalidDecisions}.read(object,
			text("for", &s.For), typed("up_to", &s.UpTo, "a number"), typed("uses", &s.Uses, "a whole number"))
	}}
}

func (a api) listStanding(r *request) error {
	limit, err := readLimit(r.query)
	if err != nil {
		return err
	}
	page, err := a.Inbox.StandingApprovals(r.Context(), r.actor, r.query.Get("after"), limit)
	return r.reply(page, err)
}

func (a api) revokeStanding(r *request) error {
	if err := r.read(); err != nil {
		return err
	}
	return r.reply(a.Engine.Revoke(r.Context(), r.actor, r.id()))
}
