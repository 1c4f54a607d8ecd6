package account_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
)

func TestSetupLinksCreateOneAdministrator(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		var codes []string
		for range 2 {
			path, err := f.SetupLink(ctx)
			require.NoError(t, err)
			codes = append(codes, codeOf(t, path))
		}
		refused(t, approval.BadRequest, errOf(f.UseLink(ctx, account.Welcome{Code: codes[0], Email: "root", Password: password}, home)))
		refused(t, approval.NotFound, errOf(f.UseLink(ctx, account.Welcome{Email: root, Password: password}, home)))

		results := together(4, func(i int) error {
			return errOf(f.UseLink(ctx, account.Welcome{Code: codes[i%2], Email: fmt.Sprintf("u%d@example.com", i), Password: password}, home))
		})
		assert.Equal(t, map[approval.Code]int{"": 1, approval.NotFound: 3}, results)
		users, err := f.Users(ctx, account.CommandLine())
		require.NoError(t, err)
		require.Len(t, users, 1)
		assert.Equal(t, []string{"admin"}, f.actor(f.signIn(users[0].Email)).Roles, "not the role that also approves")
		path, err := f.SetupLink(ctx)
		require.NoError(t, err)
		assert.Empty(t, path)
	})
}

func TestASetupLinkDiesWithTheFirstUser(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		path, err := f.SetupLink(t.Context())
		require.NoError(t, err)
		f.add(ada)
		refused(t, approval.NotFound, errOf(f.ReadLink(t.Context(), codeOf(t, path))))
	})
}

func TestALinkWorksOnceAndTheLogSaysWhoSawIt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, admin := t.Context(), f.add(root, "admin")
		code := f.invite(admin, ada, "manager")
		link, err := f.ReadLink(ctx, code)
		require.NoError(t, err)
		assert.Equal(t, ada, link.Email)
		refused(t, approval.BadRequest, errOf(f.UseLink(ctx, account.Welcome{Code: code}, home)))

		session, err := f.UseLink(ctx, account.Welcome{Code: code, Email: root, Password: password}, home)
		require.NoError(t, err)
		assert.Equal(t, ada, f.actor(session).Email)
		f.signIn(ada)
		refused(t, approval.NotFound, errOf(f.useLink(code)))
		refused(t, approval.Forbidden, errOf(f.Invite(ctx, admin, ada)))

		assert.Contains(t, f.lastEvent(approval.EventLinkIssued).Detail, "shown to root@example.com. Roles: manager.")
		assert.Contains(t, f.lastEvent(approval.EventPasswordChanged).Detail, "shown to root@example.com")
		require.NoError(t, f.SetRoles(ctx, admin, ada, []string{"a-boss"}))
		assert.Contains(t, f.lastEvent(approval.EventRolesChanged).Detail, "was shown this account's link")
	})
}

func TestALinkIsVoidedByWhateverComesFirst(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, cli, admin := t.Context(), account.CommandLine(), f.add(root, "admin")
		for name, event := range map[string]func(email string) error{
			"replaced": func(email string) error { return errOf(f.Invite(ctx, admin, email)) },
			"expired":  func(string) error { f.advance(account.LinkLifetime); return nil }, //nolint:unparam // the table fixes the signature
			"password": func(email string) error { return f.SetPassword(ctx, cli, email, password) },
			"session":  func(email string) error { return errOf(f.StartSession(ctx, email)) },
			"token":    func(email string) error { f.token(email); return f.RevokeToken(ctx, cli, f.onlyToken(email).ID) },
			"disabled": func(email string) error {
				require.NoError(t, f.SetDisabled(ctx, admin, email, true))
				refused(t, approval.Conflict, errOf(f.Invite(ctx, admin, email)))
				return f.SetDisabled(ctx, admin, email, false)
			},
		} {
			email := name + "@example.com"
			code := f.invite(admin, email)
			require.NoError(t, event(email), name)
			refused(t, approval.NotFound, errOf(f.useLink(code)))
		}
		require.NoError(t, f.AddUser(ctx, cli, account.NewUser{Email: "unused@example.com", Roles: []string{"manager"}}))
		for _, name := range []string{"password", "session", "token", "unused"} {
			refused(t, approval.Forbidden, errOf(f.Invite(ctx, admin, name+"@example.com")))
		}
	})
}

func TestASecondAccountCannotPromoteWhoeverSawItsLink(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		by := f.add(root, "admin")
		for _, email := range []string{"second@example.com", "third@example.com"} {
			session, err := f.useLink(f.invite(by, email, "admin"))
			require.NoError(t, err)
			by = f.actor(session)
			refused(t, approval.Forbidden, f.SetRoles(t.Context(), by, root, []string{"admin", "manager"}))
		}
		require.NoError(t, f.SetRoles(t.Context(), f.add(ada, "admin"), root, []string{"admin", "manager"}))
	})
}
