package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/live"
)

// User is an account.
type User struct {
	Email     string
	Name      string
	Roles     []string
	Disabled  bool
	EmailOff  bool // wants no notifications by email
	SlackOff  bool // wants no direct messages in Slack
	CreatedAt time.Time
}

// Actor returns the user as one who could act, for asking what they may do by their own roles.
func (u User) Actor() approval.Actor {
	return approval.Actor{Email: u.Email, Name: u.Name, Roles: u.Roles, Scopes: approval.Scopes()}
}

const userColumns = `email, name, roles, disabled, email_off, slack_off, created_at`

func userFields(u *User) []any {
	return []any{&u.Email, &u.Name, asJSON{&u.Roles}, &u.Disabled, &u.EmailOff, &u.SlackOff, micros{&u.CreatedAt}}
}

// User returns the account with a lower-case email.
func (q Queries) User(ctx context.Context, email string) (User, error) {
	return one(ctx, q.reading("users"), userFields, `SELECT `+userColumns+` FROM users WHERE email = $1`, email)
}

// Person returns a PersonID as its account spells it, or unchanged if it has no account.
func (q Queries) Person(ctx context.Context, id string) (string, error) {
	if len(approval.Spellings(id)) == 1 {
		return id, nil
	}
	logins, err := q.LoginsAnySpelling(ctx, id)
	if len(logins) == 0 {
		return id, err
	}
	return logins[0].Email, err
}

// Users returns every account, by email.
func (q Queries) Users(ctx context.Context) ([]User, error) {
	return all(ctx, q, userFields, `SELECT `+userColumns+` FROM users ORDER BY email`)
}

// RoleSet is a set of roles, and one of the enabled users who have exactly those.
type RoleSet struct {
	Roles  []string
	Holder string
}

// RoleSets returns each set of roles that an enabled user has, by stepping through the index rather than the users.
func (q Queries) RoleSets(ctx context.Context) ([]RoleSet, error) {
	return all(ctx, q.reading("users"), func(s *RoleSet) []any { return []any{asJSON{&s.Roles}, &s.Holder} }, `
		WITH RECURSIVE sets (roles) AS (
			SELECT min(roles) FROM users WHERE NOT disabled
			UNION ALL
			SELECT (SELECT min(roles) FROM users WHERE NOT disabled AND roles > sets.roles) FROM sets WHERE roles IS NOT NULL)
		SELECT roles, (SELECT min(email) FROM users WHERE NOT disabled AND roles = sets.roles) FROM sets WHERE roles IS NOT NULL`)
}

// Holders returns the emails of some enabled users who have exactly these roles.
func (q Queries) Holders(ctx context.Context, roles []string, limit int) ([]string, error) {
	var emails []string
	err := q.list(ctx, &emails, `SELECT email FROM users WHERE NOT disabled AND roles = $1 ORDER BY email LIMIT $2`, asJSON{roles}, limit)
	return emails, err
}

// InsertUser adds an account.
func (tx *Tx) InsertUser(ctx context.Context, u User) error {
	tx.Publish(live.Users)
	return tx.exec(ctx, `INSERT INTO users (`+userColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7)`, userFields(&u)...)
}

// UpdateUser stores a changed account.
func (tx *Tx) UpdateUser(ctx context.Context, u User) error {
	tx.Publish(live.Users)
	return tx.execOne(ctx, `UPDATE users SET name = $2, roles = $3, disabled = $4, email_off = $5, slack_off = $6 WHERE email = $1`,
		u.Email, u.Name, asJSON{u.Roles}, u.Disabled, u.EmailOff, u.SlackOff)
}

// SetUserDisabled disables an account as of now, or enables it.
func (tx *Tx) SetUserDisabled(ctx context.Context, email string, disabled bool) error {
	var since time.Time
	if disabled {
		since = tx.Now
	}
	tx.Publish(live.Users)
	return tx.execOne(ctx, `UPDATE users SET disabled = $2, disabled_at = $3 WHERE email = $1`, email, disabled, micros{&since})
}

// DeleteUser removes an account.
func (tx *Tx) DeleteUser(ctx context.Context, email string) error {
	tx.Publish(live.Users)
	return tx.execOne(ctx, `DELETE FROM users WHERE email = $1`, email)
}

// HasUsersWithoutSSO reports whether any account is not joined to an identity provider.
func (q Queries) HasUsersWithoutSSO(ctx context.Context) (bool, error) {
	var found bool
	err := q.get(ctx, &found, `SELECT EXISTS (SELECT 1 FROM users WHERE sso_subject = '')`)
	return found, err
}

// HasUsers reports whether any account exists.
func (q Queries) HasUsers(ctx context.Context) (bool, error) {
	var found bool
	err := q.get(ctx, &found, `SELECT EXISTS (SELECT 1 FROM users)`)
	return found, err
}

// Login is a user together with their ways of signing in.
type Login struct {
	User
	PasswordHash string
	Invited      bool   // added by an administrator, and has never had a credential
	LinkSeenBy   string // the administrator who was shown the link that set the password
	Issuer       string
	Subject      string
	SSORoles     []string // what the groups gave at the last single sign-on
	SignedInAt   time.Time
	Network      string    // of the last sign-in
	DisabledAt   time.Time // set only by SetUserDisabled
}

const selectLogins = `SELECT ` + userColumns + `,
	password_hash, invited, link_seen_by, sso_issuer, sso_subject, sso_roles, signed_in_at, network, disabled_at FROM users `

func loginFields(l *Login) []any {
	return slices.Concat(userFields(&l.User), credentialFields(l), []any{micros{&l.DisabledAt}})
}

func credentialFields(l *Login) []any {
	return []any{&l.PasswordHash, &l.Invited, &l.LinkSeenBy, &l.Issuer, &l.Subject, asJSON{&l.SSORoles}, micros{&l.SignedInAt}, &l.Network}
}

// Login returns the login with a lower-case email.
func (q Queries) Login(ctx context.Context, email string) (Login, error) {
	return one(ctx, q, loginFields, selectLogins+`WHERE email = $1`, email)
}

// LoginsAnySpelling returns the login with a lower-case email, however its domain is spelled.
// The first release could add one for each spelling; the given one then comes first.
func (q Queries) LoginsAnySpelling(ctx context.Context, email string) (logins []Login, err error) {
	for _, spelling := range approval.Spellings(email) {
		if l, err := q.Login(ctx, spelling); err == nil {
			logins = append(logins, l)
		} else if !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	return logins, nil
}

// LoginByIdentity returns the login that is joined to an identity provider's user.
func (q Queries) LoginByIdentity(ctx context.Context, issuer, subject string) (Login, error) {
	return one(ctx, q, loginFields, selectLogins+`WHERE sso_issuer = $1 AND sso_subject = $2 AND sso_subject <> ''`, issuer, subject)
}

// Logins returns every login, by email.
func (q Queries) Logins(ctx context.Context) ([]Login, error) {
	return all(ctx, q, loginFields, selectLogins+`ORDER BY email`)
}

// UpdateLogin stores what a Login adds to its User.
func (tx *Tx) UpdateLogin(ctx context.Context, l Login) error {
	return tx.execOne(ctx, `
		UPDATE users SET password_hash = $2, invited = $3, link_seen_by = $4, sso_issuer = $5, sso_subject = $6,
			sso_roles = $7, signed_in_at = $8, network = $9
		WHERE email = $1`, append([]any{l.Email}, credentialFields(&l)...)...)
}

// spellings returns a row of every way in which a PersonID may be stored.
func (p *params) spellings(person string) string {
	var values []any
	for _, spelling := range approval.Spellings(person) {
		values = append(values, spelling)
	}
	return p.row(values...)
}
