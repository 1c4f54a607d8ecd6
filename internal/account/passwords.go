package account

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/store"
)

func wrongPassword() *approval.Error {
	return approval.Errorf(approval.Unauthenticated, "The email or password is wrong.")
}

// SignIn checks a password and returns the secret of a new session. Its
// refusals are the same for unknown, disabled and real accounts.
func (s *Service) SignIn(ctx context.Context, email, password, clientAddr string) (secret string, err error) {
	logins, err := s.db.LoginsAnySpelling(ctx, emailKey(email))
	if err != nil {
		return "", err
	}
	checked, err := s.checkPassword(ctx, emailKey(email), logins, password, clientAddr)
	if err != nil {
		return "", err
	}
	err = s.change(ctx, func(tx *store.Tx) error {
		l, err := stillValid(ctx, tx, checked)
		if err == nil {
			secret, err = startSession(ctx, tx, l, "with a password", clientAddr)
		}
		return err
	})
	return secret, err
}

// checkPassword returns the one of the email's logins that the password opens. It asks
// the throttle again inside the slot, so that guesses sent together are counted one by one.
func (s *Service) checkPassword(ctx context.Context, email string, logins []store.Login, password, clientAddr string) (opened store.Login, err error) {
	if len(logins) == 0 {
		logins = []store.Login{{}} // so that an unknown email takes as long
	}
	g := guess{email: approval.ASCIIEmail(email), network: networkOf(clientAddr)}
	g.familiar = g.network != "" && g.network == logins[0].Network
	if err := s.guesses.admit(g, s.db.Now()); err != nil {
		return opened, err
	}
	err = s.withHashSlot(ctx, func() error {
		if err := s.guesses.admit(g, s.db.Now()); err != nil {
			return err
		}
		for _, l := range logins {
			if passwordMatches(l.PasswordHash, password) && !l.Disabled {
				opened = l
				return nil
			}
		}
		s.guesses.failed(g, s.db.Now())
		s.log.WarnContext(ctx, "password refused", "network", g.network)
		return wrongPassword()
	})
	return opened, err
}

// stillValid reads an account again, in case it changed while its password was being checked.
func stillValid(ctx context.Context, tx *store.Tx, checked store.Login) (store.Login, error) {
	l, err := tx.Login(ctx, checked.Email)
	if err == nil && (l.Disabled || l.PasswordHash != checked.PasswordHash) {
		return l, wrongPassword()
	}
	return l, err
}

// SetPassword sets anyone's password, from the command line, and ends their sessions.
func (s *Service) SetPassword(ctx context.Context, by approval.Actor, email, password string) error {
	if !trusted(by) {
		return approval.Errorf(approval.Forbidden, "A password can be reset only on the server's command line.")
	}
	hash, err := s.hashNewPassword(ctx, password)
	if err != nil {
		return err
	}
	return s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error {
		return setPassword(ctx, tx, by.Email, &l, hash, "Password set.")
	})
}

// ChangePassword changes the caller's own password. It ends all their
// sessions, and returns the secret of a new one.
func (s *Service) ChangePassword(ctx context.Context, by approval.Actor, current, password, clientAddr string) (secret string, err error) {
	own, err := self(ctx, s.db.Queries, by)
	if err != nil {
		return "", err
	}
	checked, err := s.checkPassword(ctx, by.Email, []store.Login{own}, current, clientAddr)
	if approval.CodeOf(err) == approval.Unauthenticated {
		return "", approval.Errorf(approval.BadRequest, "That is not your current password.").At("current")
	} else if err != nil {
		return "", err
	}
	hash, err := s.hashNewPassword(ctx, password)
	if err != nil {
		return "", err
	}
	err = s.change(ctx, func(tx *store.Tx) error {
		l, err := stillValid(ctx, tx, checked)
		if err != nil {
			return err
		}
		if err := setPassword(ctx, tx, by.Email, &l, hash, "Changed their own password."); err != nil {
			return err
		}
		secret, err = startSession(ctx, tx, l, "with a new password", clientAddr)
		return err
	})
	return secret, err
}

func setPassword(ctx context.Context, tx *store.Tx, by string, l *store.Login, hash, detail string) error {
	l.PasswordHash, l.Invited = hash, false
	if err := tx.UpdateLogin(ctx, *l); err != nil {
		return err
	}
	if err := endAccess(ctx, tx, l.Email); err != nil {
		return err
	}
	return record(tx, entry{approval.EventPasswordChanged, by, l.Email, detail, nil})
}
