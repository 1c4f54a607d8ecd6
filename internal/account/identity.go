package account

import (
	"context"
	"errors"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/store"
)

// singleSignOn is the actor, in the log, of changes that follow from the provider's word.
const singleSignOn = "single sign-on"

// SignOn is a single sign-on that succeeded.
type SignOn struct {
	Secret string   // of the new session
	Lost   []string // the roles that the groups no longer give
}

func (s *Service) signInAs(ctx context.Context, cfg *config.OIDC, id identity, clientAddr string) (done SignOn, err error) {
	if err := requireDomain(cfg, emailKey(id.Email)); err != nil {
		return done, err
	}
	if id.Overage && id.Groups == nil && len(cfg.Roles) > 0 {
		return done, s.refuseOverage(ctx, id)
	}
	err = s.change(ctx, func(tx *store.Tx) error {
		l, err := tx.LoginByIdentity(ctx, id.Issuer, id.Subject)
		if errors.Is(err, store.ErrNotFound) {
			l, err = s.firstSignOn(ctx, tx, cfg, id)
		}
		if err != nil {
			return err
		}
		// Tools act in the name of the account's email, which may not be the one claimed today.
		if err := requireDomain(cfg, l.Email); err != nil {
			return err
		}
		held := l.Roles
		if err := s.followGroups(ctx, tx, cfg, &l, id.Groups); err != nil {
			return err
		}
		done.Lost = Without(held, l.Roles)
		if err := s.endSetup(ctx, tx, l.Roles); err != nil {
			return err
		}
		done.Secret, err = startSession(ctx, tx, l, "by single sign-on", clientAddr)
		return err
	})
	return done, err
}

func requireDomain(cfg *config.OIDC, email string) error {
	switch {
	case cfg.Admits(email):
		return nil
	case email == "":
		return noEmail(cfg)
	}
	return approval.Errorf(approval.Forbidden, "%s cannot sign on here, because its domain is not one that this server admits.", email)
}

func noEmail(cfg *config.OIDC) error {
	return approval.Errorf(approval.Forbidden, "The identity provider gave no usable email address for you in the claim %q.", cfg.EmailClaim)
}

// refuseOverage turns away someone whose groups are unknown. Letting them in would
// either take away roles that they still have, or confirm ones that they have lost.
func (s *Service) refuseOverage(ctx context.Context, id identity) error {
	const cause = "the identity provider left out the groups because they are too many"
	s.log.WarnContext(ctx, "single sign-on refused: "+cause+"; have it send only those assigned to this application", "subject", id.Subject)
	err := s.db.Tx(ctx, func(tx *store.Tx) error {
		l, err := tx.LoginByIdentity(ctx, id.Issuer, id.Subject)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		detail := fmt.Sprintf("Not signed in: %s. The roles could not be checked, and stay: %s.", cause, inWords(l.Roles))
		return record(tx, entry{approval.EventSignOnRefused, singleSignOn, l.Email, detail, nil})
	})
	if err != nil {
		return err
	}
	return approval.Errorf(approval.Forbidden,
		"You are in too many groups for the identity provider to send them, so your roles cannot be checked. The sign-on is refused, "+
			"and no role has changed. Ask your administrator to have it send only the groups assigned to this application.")
}

// firstSignOn returns the account for an identity that has none yet.
func (s *Service) firstSignOn(ctx context.Context, tx *store.Tx, cfg *config.OIDC, id identity) (store.Login, error) {
	email, err := checkEmail(id.Email)
	if err != nil {
		return store.Login{}, noEmail(cfg)
	}
	l, err := findLogin(ctx, tx.Queries, email)
	isNew := isNotFound(err)
	switch {
	case err != nil && !isNew:
		return l, err
	case id.Verified != nil && !*id.Verified:
		return l, approval.Errorf(approval.Forbidden, "The identity provider has not verified that %s is yours.", email)
	case isNew:
		// Some providers never say whether an email is verified, but no account is taken over.
		l = store.Login{Issuer: id.Issuer, Subject: id.Subject}
		l.Email, l.Name, l.Roles = email, approval.Clean(approval.Prefix(tidy(id.Name), maxName)), rolesOfGroups(cfg, id.Groups)
		return l, s.insertLogin(ctx, tx, singleSignOn, l, "Added at their first sign-in")
	case id.Verified == nil && !cfg.TrustEmail:
		return l, approval.Errorf(approval.Forbidden, "There is an account for %s, but the identity provider has not verified that the address is yours. "+
			"If it never says so, whoever runs this server can set oidc.trust_email.", email)
	case l.Issuer == id.Issuer:
		return l, approval.Errorf(approval.Forbidden, "The account %s belongs to another user of the identity provider.", email)
	}
	err = join(ctx, tx, &l, id)
	return l, err
}

// join hands an existing account to its verified owner. An administrator who
// saw its link may hold its credentials, and must not gain the owner's groups.
func join(ctx context.Context, tx *store.Tx, l *store.Login, id identity) error {
	l.Issuer, l.Subject = id.Issuer, id.Subject
	detail := "Joined to a user of " + l.Issuer + " by verified email."
	if id.Verified == nil {
		detail = "Joined to a user of " + l.Issuer + " by email, under oidc.trust_email."
	}
	if l.LinkSeenBy != "" {
		detail += " Its password, sessions and tokens were removed, because its link had been shown to " + l.LinkSeenBy + "."
		l.PasswordHash, l.LinkSeenBy = "", ""
		if err := revokeAll(ctx, tx, singleSignOn, l.Email); err != nil {
			return err
		}
	}
	return record(tx, entry{approval.EventUserJoined, singleSignOn, l.Email, detail, nil})
}

func revokeAll(ctx context.Context, tx *store.Tx, by, email string) error {
	tokens, err := tx.Tokens(ctx, email)
	if err != nil {
		return err
	}
	for _, t := range tokens {
		if err := revoke(ctx, tx, by, t); err != nil {
			return err
		}
	}
	return endAccess(ctx, tx, email)
}
