package api

import (
	"net/http"
	"strings"
	"time"

	"countersign/internal/account"
	"countersign/internal/approval"
)

func (a api) startChatSession(r *request) error {
	var n account.NewChatSession
	err := r.read(a.agent(&n.Agent), text("on_behalf_of", &n.OnBehalfOf), stringMap("profile", &n.Profile), expiresIn(&n.Lifetime))
	switch {
	case err != nil:
		return err
	case n.Agent == "":
		return missing("agent")
	case strings.TrimSpace(n.OnBehalfOf) == "":
		return missing("on_behalf_of")
	}
	token, err := a.Accounts.StartChatSession(r.Context(), r.token, n)
	if err != nil {
		return err
	}
	return r.write(http.StatusCreated, token)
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
