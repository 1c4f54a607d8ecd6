package api

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"countersign/internal/account"
	"countersign/internal/approval"
)

func (a api) startChatSession(r *request) error {
	n, err := a.readChatSession(r)
	if err != nil {
		_, overLimit := a.Accounts.Token(r.Context(), r.token) // it names no requester, so it counts against the application's limit
		return cmp.Or(overLimit, err)
	}
	token, err := a.Accounts.StartChatSession(r.Context(), r.application, n)
	if err != nil {
		return err
	}
	return r.write(http.StatusCreated, token)
}

func (a api) readChatSession(r *request) (n account.NewChatSession, err error) {
	if err := r.actor.Require(approval.ScopeUse); err != nil {
		return n, err
	}
	err = r.read(a.agent(&n.Agent), text("on_behalf_of", &n.OnBehalfOf), stringMap("profile", &n.Profile), expiresIn(&n.Lifetime))
	switch {
	case err != nil:
	case n.Agent == "":
		err = missing("agent")
	case strings.TrimSpace(n.OnBehalfOf) == "":
		err = missing("on_behalf_of")
	}
	return n, err
}

func expiresIn(into *time.Duration) field {
	const name, most = "expires_in", int(account.MaxChatLifetime / time.Second)
	return field{name, func(value []byte) error {
		var seconds int
		if integer(name, &seconds).read(value) != nil || seconds < 1 || seconds > most {
			return approval.Errorf(approval.BadRequest, "%s must be a whole number of seconds from 1 to %d.", name, most).At(name)
		}
		*into = time.Duration(seconds) * time.Second
		return nil
	}}
}
