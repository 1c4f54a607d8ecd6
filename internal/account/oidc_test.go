package account_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest/dbtest"
)

type ssoFixture struct {
	*fixture
	provider *mockoidc.MockOIDC
}

func eachWithSSO(t *testing.T, test func(*testing.T, ssoFixture)) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		provider, err := mockoidc.Run()
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, provider.Shutdown()) })
		test(t, ssoFixture{open(t, database, oidcConfig(provider, provider.ClientSecret, "{leads: [manager], staff: [customer]}")), provider})
	})
}

func oidcConfig(provider *mockoidc.MockOIDC, secret, groups string) string {
	return fmt.Sprintf("oidc: {issuer: %q, client_id: %q, client_secret: %q, roles: %s}", provider.Issuer(), provider.ClientID, secret, groups)
}

func person(subject, email string, groups ...string) *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: subject, Email: email, EmailVerified: true, Groups: groups}
}

// visit goes to the provider as a browser would, and returns what it sends back.
func (f ssoFixture) visit(u mockoidc.User) (account.Attempt, url.Values) {
	f.provider.QueueUser(u)
	to, attempt, err := f.BeginSSO(f.t.Context(), "http://127.0.0.1/callback")
	require.NoError(f.t, err)
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Get(to)
	require.NoError(f.t, err)
	defer response.Body.Close()
	back, err := response.Location()
	require.NoError(f.t, err)
	return attempt, back.Query()
}

func (f ssoFixture) finish(a account.Attempt, back url.Values) (string, error) {
	done, err := f.FinishSSO(f.t.Context(), a, back, home)
	return done.Secret, err
}

func (f ssoFixture) signOn(u mockoidc.User) approval.Actor {
	session, err := f.finish(f.visit(u))
	require.NoError(f.t, err)
	return f.actor(session)
}

func TestGroupsDecideTheirRolesAtEverySignOn(t *testing.T) {
	eachWithSSO(t, func(t *testing.T, f ssoFixture) {
		actor := f.signOn(person("1", "Ada@Example.com", "leads", "unmapped"))
		assert.Equal(t, ada, actor.Email)
		assert.Equal(t, []string{"manager"}, actor.Roles)

		require.NoError(t, f.SetRoles(t.Context(), account.CommandLine(), ada, []string{"auditor", "customer", "manager"}))
		assert.Equal(t, []string{"auditor"}, f.signOn(person("1", ada)).Roles)
		assert.JSONEq(t, `{"roles": ["auditor"], "before": ["auditor", "customer", "manager"]}`, string(f.lastEvent(approval.EventRolesChanged).Data))
		assert.Equal(t, []string{"auditor", "manager"}, f.signOn(person("1", ada, "leads")).Roles)

		f.Service = f.replica(oidcConfig(f.provider, f.provider.ClientSecret, "{staff: [customer]}"))
		assert.Equal(t, []string{"auditor"}, f.signOn(person("1", ada, "leads")).Roles, "the group no longer maps to it")
	})
}

func TestAnAccountIsKeyedBySubjectAndJoinedOnlyByVerifiedEmail(t *testing.T) {
	eachWithSSO(t, func(t *testing.T, f ssoFixture) {
		f.add(ada, "admin")
		refused(t, approval.Forbidden, errOf(f.finish(f.visit(&mockoidc.MockUser{Subject: "1", Email: ada}))))
		refused(t, approval.Forbidden, errOf(f.finish(f.visit(&mockoidc.MockUser{Subject: "1"}))))
		assert.False(t, f.user(ada).SSO)

		assert.Equal(t, []string{"admin"}, f.signOn(person("1", ada)).Roles)
		assert.Equal(t, ada, f.lastEvent(approval.EventUserJoined).Subject)
		f.signIn(ada)
		assert.Equal(t, ada, f.signOn(person("1", "renamed@example.com")).Email)
		refused(t, approval.Forbidden, errOf(f.finish(f.visit(person("2", ada)))))

		require.NoError(t, f.SetDisabled(t.Context(), account.CommandLine(), ada, true))
		refused(t, approval.Forbidden, errOf(f.finish(f.visit(person("1", ada, "leads")))))
		assert.Equal(t, []string{"admin"}, f.user(ada).Roles)
	})
}

// terse has only a subject in its ID token, and the rest at the userinfo endpoint.
type terse struct {
	*mockoidc.MockUser
	info string
}

func (u terse) Userinfo([]string) ([]byte, error) { return []byte(u.info), nil }

func TestClaimsMissingFromTheIDTokenAreFetched(t *testing.T) {
	eachWithSSO(t, func(t *testing.T, f ssoFixture) {
		one := &mockoidc.MockUser{Subject: "1"}
		refused(t, approval.Unauthenticated, errOf(f.finish(f.visit(terse{one, `{"sub": "2", "email": "ada@example.com"}`}))))
		refused(t, approval.Forbidden, errOf(f.finish(f.visit(terse{one, `{"sub": "1", "email": "ada@example.com", "email_verified": false}`}))))
		actor := f.signOn(terse{one, `{"sub": "1", "email": "ada@example.com", "email_verified": "true", "name": "Ada", "groups": ["staff"]}`})
		assert.Equal(t, approval.Actor{Email: ada, Name: "Ada", Roles: []string{"customer"}, Scopes: approval.Scopes(), Channel: approval.ChannelPage}, actor)
	})
}

func TestAnAdministratorCannotLieInWaitForSomeonesGroups(t *testing.T) {
	eachWithSSO(t, func(t *testing.T, f ssoFixture) {
		ctx := t.Context()
		session, err := f.useLink(f.invite(f.add(root, "admin"), ada))
		require.NoError(t, err)
		token, err := f.CreateToken(ctx, f.actor(session), account.NewToken{Email: ada, Scopes: approval.Scopes()})
		require.NoError(t, err)

		assert.Equal(t, []string{"manager"}, f.signOn(person("1", ada, "leads")).Roles)
		refused(t, approval.Unauthenticated, errOf(f.Session(ctx, session)))
		refused(t, approval.Unauthenticated, errOf(f.Token(ctx, token)))
		refused(t, approval.Unauthenticated, errOf(f.SignIn(ctx, ada, password, home)))
	})
}

func TestASignOnIsBoundToTheBrowserThatBeganIt(t *testing.T) {
	eachWithSSO(t, func(t *testing.T, f ssoFixture) {
		for name, spoil := range map[string]func(*account.Attempt, url.Values){
			"state":     func(_ *account.Attempt, back url.Values) { back.Set("state", "other") },
			"no cookie": func(a *account.Attempt, back url.Values) { a.State = ""; back.Del("state") },
			"nonce":     func(a *account.Attempt, _ url.Values) { a.Nonce = "other" },
			"verifier":  func(a *account.Attempt, _ url.Values) { a.Verifier = "other" },
			"declined":  func(_ *account.Attempt, back url.Values) { back.Del("code") },
		} {
			attempt, back := f.visit(person("1", ada))
			spoil(&attempt, back)
			assert.Equal(t, approval.Unauthenticated, approval.CodeOf(errOf(f.finish(attempt, back))), name)
		}
		assert.Empty(t, f.events(approval.EventSignedIn))

		attempt, back := f.visit(person("1", ada))
		require.NoError(t, errOf(f.finish(attempt, back)))
		refused(t, approval.Unauthenticated, errOf(f.finish(attempt, back)))
	})
}

func TestProviderTroubleIsLoggedWithoutTheClientSecret(t *testing.T) {
	eachWithSSO(t, func(t *testing.T, f ssoFixture) {
		f.provider.QueueError(&mockoidc.ServerError{Code: http.StatusServiceUnavailable, Error: "down"})
		f.Service = f.replica(oidcConfig(f.provider, "a-mistyped-secret", "{}"))
		_, _, err := f.BeginSSO(t.Context(), "http://127.0.0.1/callback")
		refused(t, approval.Unauthenticated, err)
		assert.Contains(t, f.logged.String(), "503")

		refused(t, approval.Unauthenticated, errOf(f.finish(f.visit(person("1", ada)))))
		assert.Contains(t, f.logged.String(), "invalid_client")
		assert.NotContains(t, f.logged.String(), "a-mistyped-secret")
	})
}
