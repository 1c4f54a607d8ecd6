package account_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
)

func (f *fixture) onlyToken(email string) account.Token {
	tokens, err := f.Tokens(f.t.Context(), account.CommandLine(), email)
	require.NoError(f.t, err)
	require.Len(f.t, tokens, 1)
	return tokens[0]
}

func TestATokenCarriesItsScopesUntilItExpires(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, user := t.Context(), f.add(ada, "manager")
		plain := f.token(ada)
		brief, err := f.CreateToken(ctx, user, account.NewToken{Email: ada, Scopes: []approval.Scope{"Audit", "decide", "audit"}, Lifetime: time.Hour})
		require.NoError(t, err)
		actor, err := f.Token(ctx, brief+"\r\n")
		require.NoError(t, err)
		assert.Equal(t, []approval.Scope{approval.ScopeDecide, approval.ScopeAudit}, actor.Scopes)
		assert.Contains(t, string(f.lastEvent(approval.EventTokenCreated).Data), `"scopes":["decide","audit"]`)

		f.advance(time.Hour)
		refused(t, approval.Unauthenticated, errOf(f.Token(ctx, brief)))
		actor, err = f.Token(ctx, plain)
		require.NoError(t, err)
		assert.Equal(t, []approval.Scope{approval.ScopeUse}, actor.Scopes)

		assert.ErrorContains(t, errOf(f.CreateToken(ctx, user, account.NewToken{Email: ada, Scopes: []approval.Scope{"admin"}})), "use, decide, audit")
		refused(t, approval.BadRequest, errOf(f.CreateToken(ctx, user, account.NewToken{Email: ada, Lifetime: -time.Hour})))
		refused(t, approval.NotFound, errOf(f.CreateToken(ctx, account.CommandLine(), account.NewToken{Email: root})))
	})
}

func TestLastUseIsWrittenOnceAMinute(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.add(ada)
		secret, first := f.token(ada), f.db.Now()
		assert.Zero(t, f.onlyToken(ada).UsedAt)
		for range 2 {
			require.NoError(t, errOf(f.Token(t.Context(), secret)))
			assert.Equal(t, first, f.onlyToken(ada).UsedAt)
			f.advance(31 * time.Second)
		}
		require.NoError(t, errOf(f.Token(t.Context(), secret)))
		assert.Equal(t, f.db.Now(), f.onlyToken(ada).UsedAt)
	})
}

func TestOnlyItsOwnerOrAnAdministratorRevokesAToken(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, stranger := t.Context(), f.add("eve@example.com", "manager")
		for _, by := range []approval.Actor{f.add(ada), f.add(root, "admin")} {
			secret := f.token(ada)
			id := f.onlyToken(ada).ID
			refused(t, approval.NotFound, f.RevokeToken(ctx, stranger, id))
			assert.NotContains(t, f.RevokeToken(ctx, by, secret).Error(), secret)
			require.NoError(t, errOf(f.Token(ctx, secret)))

			require.NoError(t, f.RevokeToken(ctx, by, id))
			refused(t, approval.Unauthenticated, errOf(f.Token(ctx, secret)))
			refused(t, approval.NotFound, f.RevokeToken(ctx, by, id))
			assert.Equal(t, by.Email, f.lastEvent(approval.EventTokenRevoked).Actor)
		}
	})
}
