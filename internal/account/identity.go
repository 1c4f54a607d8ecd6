package account

import (
	"context"
	"errors"
	"maps"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/store"
)

// singleSignOn is the actor, in the log, of changes that follow from the provider's word.
const singleSignOn = "single sign-on"

// identity is what the provider says of a person.
type identity struct {
	Issuer   string     `json:"-"`
	Subject  string     `json:"-"`
	Email    string     `json:"email"`
	Verified *claimBool `json:"email_verified"` // nil where the provider does not say
	Name     string     `json:"name"`
	Groups   []string   `json:"groups"`
}

// claimBool is true or "true": some providers quote it.
type claimBool bool

func (b *claimBool) UnmarshalJSON(data []byte) error {
	*b = string(data) == `true` || string(data) == `"true"`
	return nil
}

func (s *Service) signInAs(ctx context.Context, cfg *config.OIDC, id identity, clientAddr string) (secret string, err error) {
	err = s.change(ctx, func(tx *store.Tx) error {
		l, err := tx.LoginByIdentity(ctx, id.Issuer, id.Subject)
		if errors.Is(err, store.ErrNotFound) {
			l, err = firstSignOn(ctx, tx, id, rolesOfGroups(cfg, id.Groups))
		}
		if err != nil {
			return err
		}
		if err := followGroups(ctx, tx, cfg, &l, id.Groups); err != nil {
			return err
		}
		secret, err = startSession(ctx, tx, l, "by single sign-on", clientAddr)
		return err
	})
	return secret, err
}

// firstSignOn returns the account for an identity that has none yet.
func firstSignOn(ctx context.Context, tx *store.Tx, id identity, roles []string) (store.Login, error) {
	email, err := checkEmail(id.Email)
	if err != nil {
		return store.Login{}, approval.Errorf(approval.Forbidden, "The identity provider gave no usable email address for you.")
	}
	l, err := findLogin(ctx, tx.Queries, email)
	isNew := missing(err)
	switch {
	case err != nil && !isNew:
		return l, err
	case isNew && id.Verified == nil:
		// Some providers never say. That is no ground to take over an account, but none is taken.
	case id.Verified == nil || !bool(*id.Verified):
		return l, approval.Errorf(approval.Forbidden, "The identity provider has not verified that %s is yours.", email)
	case l.Issuer == id.Issuer:
		return l, approval.Errorf(approval.Forbidden, "The account %s belongs to another user of the identity provider.", email)
	}
	l.Issuer, l.Subject = id.Issuer, id.Subject
	if !isNew {
		return l, join(ctx, tx, &l)
	}
	l.Email, l.Name, l.Roles = email, approval.Clean(approval.Prefix(tidy(id.Name), maxName)), roles
	return l, insertLogin(ctx, tx, singleSignOn, l, "Added at their first sign-in")
}

// join hands an existing account to its verified owner. An administrator who
// saw its link may hold its credentials, and must not gain the owner's groups.
func join(ctx context.Context, tx *store.Tx, l *store.Login) error {
	detail := "Joined to a user of " + l.Issuer + " by verified email."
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

// followGroups makes the provider the judge of each role that a group maps to,
// or did at the last sign-in. Other roles stay as they were given.
func followGroups(ctx context.Context, tx *store.Tx, cfg *config.OIDC, l *store.Login, groups []string) error {
	judged := append(groupRoles(cfg), l.SSORoles...)
	kept := slices.DeleteFunc(slices.Clone(l.Roles), func(role string) bool { return slices.Contains(judged, role) })
	l.SSORoles = rolesOfGroups(cfg, groups)
	return setRoles(ctx, tx, singleSignOn, l.User, sortedSet(append(kept, l.SSORoles...)), "Roles follow the provider's groups")
}

// GroupRoles returns the roles that single sign-on gives and takes away.
func (s *Service) GroupRoles() []string {
	return groupRoles(s.policy.Snapshot().Config.OIDC)
}

func groupRoles(cfg *config.OIDC) []string {
	if cfg == nil {
		return nil
	}
	return rolesOfGroups(cfg, slices.Collect(maps.Keys(cfg.Roles)))
}

func rolesOfGroups(cfg *config.OIDC, groups []string) []string {
	var roles []string
	for _, group := range groups {
		roles = append(roles, cfg.Roles[group]...)
	}
	return sortedSet(roles)
}
