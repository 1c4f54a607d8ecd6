package account_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/live"
)

func TestUsersAreAddedAsPeopleTypeThem(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, cli := t.Context(), account.CommandLine()
		require.NoError(t, f.AddUser(ctx, cli, account.NewUser{
			Email: "\uFEFF Ada@Example.COM\r\n", Name: " Ada \t Lovelace\x00", Password: "cafe\u0301 au lait", Roles: []string{"Manager ", "auditor", "manager"},
		}))
		session, err := f.SignIn(ctx, "ADA@example.com ", "caf\u00e9 au lait", home)
		require.NoError(t, err)
		assert.Equal(t, approval.Actor{Email: ada, Name: "Ada Lovelace\uFFFD", Roles: []string{"auditor", "manager"}, Scopes: approval.Scopes(), Channel: approval.ChannelPage}, f.actor(session))
		refused(t, approval.Conflict, f.AddUser(ctx, cli, account.NewUser{Email: "ada@EXAMPLE.com"}))
	})
}

func TestBadUsersAreRefusedWithTheCause(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		for _, bad := range []struct {
			user account.NewUser
			says string
		}{
			{account.NewUser{}, "not an email"},
			{account.NewUser{Email: approval.CommandLine}, "not an email"},
			{account.NewUser{Email: "Ada <ada@example.com>"}, "not an email"},
			{account.NewUser{Email: "a\u200bda@example.com"}, "not an email"},
			{account.NewUser{Email: "a\x00@example.com"}, "not an email"},
			{account.NewUser{Email: "a@" + strings.Repeat("b", 400)}, "not an email"},
			{account.NewUser{Email: ada, Name: strings.Repeat("n", 101)}, "at most 100"},
			{account.NewUser{Email: ada, Password: "short"}, "8 to 256"},
			{account.NewUser{Email: ada, Roles: []string{"boss"}}, `no role "boss". The configuration has: a-boss, admin, auditor, customer, manager.`},
		} {
			err := f.AddUser(t.Context(), account.CommandLine(), bad.user)
			refused(t, approval.BadRequest, err)
			assert.ErrorContains(t, err, bad.says)
		}
		assert.Empty(t, f.events(approval.EventUserAdded))
	})
}

func TestOnlyACurrentAdministratorManagesUsers(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, cli := t.Context(), account.CommandLine()
		f.add(ada, "customer")
		former := f.add(root, "admin")
		require.NoError(t, f.SetRoles(ctx, cli, root, []string{"manager", "auditor"}))

		for _, err := range []error{
			f.AddUser(ctx, former, account.NewUser{Email: "new@example.com"}),
			f.SetRoles(ctx, former, ada, nil),
			f.SetDisabled(ctx, former, ada, true),
			f.RetryJob(ctx, former, 1),
			errOf(f.Users(ctx, former)),
			errOf(f.User(ctx, former, ada)),
			errOf(f.User(ctx, former, "nobody@example.com")),
			errOf(f.Tokens(ctx, former, ada)),
			errOf(f.Tokens(ctx, former, "")),
			errOf(f.Invite(ctx, former, ada)),
			errOf(f.Health(ctx, former)),
		} {
			refused(t, approval.Forbidden, err)
		}
	})
}

func TestAnAdministratorGainsNeitherRolesNorCredentials(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, admin := t.Context(), f.add(root, "admin")
		f.add(ada, "manager")
		refused(t, approval.Forbidden, f.SetRoles(ctx, admin, " ROOT@example.com", []string{"admin", "manager"}))
		refused(t, approval.Forbidden, f.SetDisabled(ctx, admin, root, true))
		refused(t, approval.Forbidden, f.SetPassword(ctx, admin, ada, "one that I know"))
		refused(t, approval.Forbidden, errOf(f.CreateToken(ctx, admin, account.NewToken{Email: ada})))
		refused(t, approval.Forbidden, errOf(f.Invite(ctx, admin, ada)))
		refused(t, approval.Forbidden, f.AddUser(ctx, admin, account.NewUser{Email: "new@example.com", Password: password}))
		assert.Equal(t, []string{"admin"}, f.user(root).Roles)
	})
}

func TestTwoAdministratorsCannotDisableEachOther(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		admins := []approval.Actor{f.add(root, "admin"), f.add(ada, "admin")}
		results := together(2, func(i int) error { return f.SetDisabled(t.Context(), admins[i], admins[1-i].Email, true) })
		assert.Equal(t, map[approval.Code]int{"": 1, approval.Unauthenticated: 1}, results)
	})
}

func TestRolesAndDisablingHoldAtOnceOnEveryReplica(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, admin, other := t.Context(), f.add(root, "admin"), f.replica("")
		assert.Equal(t, f.CookieKey(), other.CookieKey())
		f.add(ada, "manager")
		session, token := f.signIn(ada), f.token(ada)
		stream := f.db.Hub.Subscribe(live.Users)
		defer stream.Close()

		require.NoError(t, other.SetRoles(ctx, admin, ada, []string{"customer"}))
		assert.Len(t, stream.C, 1)
		assert.Equal(t, []string{"customer"}, f.actor(session).Roles)
		bearer, err := f.Token(ctx, token)
		require.NoError(t, err)
		assert.Equal(t, []string{"customer"}, bearer.Roles)
		change := f.lastEvent(approval.EventRolesChanged)
		assert.Equal(t, []string{root, ada}, []string{change.Actor, change.Subject})
		assert.JSONEq(t, `{"roles": ["customer"], "before": ["manager"]}`, string(change.Data))

		require.NoError(t, other.SetDisabled(ctx, admin, ada, true))
		refused(t, approval.Unauthenticated, errOf(f.Session(ctx, session)))
		refused(t, approval.Unauthenticated, errOf(f.Token(ctx, token)))
		refused(t, approval.Unauthenticated, errOf(f.SignIn(ctx, ada, password, home)))
		refused(t, approval.Forbidden, errOf(f.StartSession(ctx, ada)))

		require.NoError(t, other.SetDisabled(ctx, admin, ada, false))
		refused(t, approval.Unauthenticated, errOf(f.Session(ctx, session)))
		require.NoError(t, errOf(f.Token(ctx, token)))
		assert.Equal(t, root, f.lastEvent(approval.EventUserDisabled).Actor)
		assert.Equal(t, ada, f.lastEvent(approval.EventUserEnabled).Subject)
	})
}

func TestNothingChangesWhenTheLogCannotBeWritten(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, cli := t.Context(), account.CommandLine()
		f.add(ada, "customer")
		_, err := f.database.Raw(t).Exec(`ALTER TABLE audit_contents RENAME TO audit_elsewhere`)
		require.NoError(t, err)

		assert.ErrorContains(t, f.SetRoles(ctx, cli, ada, []string{"manager"}), "audit log")
		assert.ErrorContains(t, errOf(f.CreateToken(ctx, cli, account.NewToken{Email: ada})), "audit log")
		session, err := f.SignIn(ctx, ada, password, home)
		assert.ErrorContains(t, err, "audit log")
		refused(t, approval.Unauthenticated, errOf(f.Session(ctx, session)))
		assert.Equal(t, []string{"customer"}, f.user(ada).Roles)
		tokens, err := f.Tokens(ctx, cli, "")
		require.NoError(t, err)
		assert.Empty(t, tokens)
	})
}

func TestNoSecretIsStoredOrLogged(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		admin := f.add(root, "admin")
		secrets := []string{password, f.signIn(root), f.token(root), f.invite(admin, ada)}
		// People do type their password into the email field.
		refused(t, approval.Unauthenticated, errOf(f.SignIn(t.Context(), password, password, home)))

		kept, raw := f.logged.String(), f.database.Raw(t)
		for _, table := range []string{"users", "sessions", "tokens", "links", "audit_contents"} {
			kept += dump(t, raw, table)
		}
		assert.Contains(t, kept, "$argon2id$")
		for _, secret := range secrets {
			assert.NotContains(t, kept, secret)
		}
	})
}

func dump(t *testing.T, db *sql.DB, table string) (text string) {
	rows, err := db.Query(`SELECT * FROM ` + table)
	require.NoError(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(t, err)
	for rows.Next() {
		cells := make([]any, len(columns))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		require.NoError(t, rows.Scan(cells...))
		text += fmt.Sprintln(cells...)
	}
	require.NoError(t, rows.Err())
	require.NotEmpty(t, text, table)
	return text
}
