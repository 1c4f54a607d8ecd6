package api

import (
	"context"

	"countersign/internal/account"
	"countersign/internal/approval"
)

// callers says whose tokens a route takes.
type callers int

const (
	usersOnly     callers = iota
	guestsToo             // also a chat session's
	startsSession         // a user's; StartChatSession counts it against the requester's limit
)

// authenticate returns who is behind the request's token, and counts the request against their limit.
func (a api) authenticate(r *request, takes callers) (approval.Actor, error) {
	switch {
	case account.IsChatToken(r.token):
		guest, err := a.Accounts.Guest(r.Context(), r.token)
		if err == nil {
			err = a.checkOrigin(r, guest.Guest.Agent)
		}
		if err == nil && takes != guestsToo {
			return approval.Actor{}, approval.Errorf(approval.Forbidden, "A chat session's token cannot do this.")
		}
		return guest, err
	case takes == startsSession:
		var err error
		r.application, err = a.Accounts.Bearer(r.Context(), r.token)
		return r.application.Actor, err
	}
	return a.Accounts.Token(r.Context(), r.token)
}

// callerNow asks again, without counting: a request that waits may lose its token or a role.
func (a api) callerNow(ctx context.Context, r *request) (approval.Actor, error) {
	if r.actor.Guest != nil {
		return a.Accounts.CheckGuest(ctx, r.token)
	}
	return a.Accounts.CheckToken(ctx, r.token)
}
