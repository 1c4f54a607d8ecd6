package account_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest/dbtest"
)

func TestASessionEndsAfterTwelveHoursOrAtSignOut(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		f.add(ada)
		kept, left := f.signIn(ada), f.signIn(ada)
		assert.Equal(t, "Signed in with a password from 192.0.2.1.", f.lastEvent(approval.EventSignedIn).Detail)
		require.NoError(t, f.SignOut(ctx, left))
		for _, secret := range []string{left, "", "\x00\xff", f.token(ada)} {
			refused(t, approval.Unauthenticated, errOf(f.Session(ctx, secret)))
		}
		refused(t, approval.Unauthenticated, errOf(f.Token(ctx, kept)))

		f.advance(12*time.Hour - time.Second)
		require.NoError(t, errOf(f.Session(ctx, kept)))
		f.advance(time.Second)
		refused(t, approval.Unauthenticated, errOf(f.Session(ctx, kept)))
	})
}

func TestANewPasswordEndsTheOldSessions(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, user := t.Context(), f.add(ada)
		old := f.signIn(ada)
		refused(t, approval.BadRequest, errOf(f.ChangePassword(ctx, user, "not the current one", "battery staple", home)))
		refused(t, approval.BadRequest, errOf(f.ChangePassword(ctx, user, password, "short", home)))
		require.NoError(t, errOf(f.Session(ctx, old)))

		fresh, err := f.ChangePassword(ctx, user, password, "battery staple", home)
		require.NoError(t, err)
		assert.Equal(t, ada, f.actor(fresh).Email)
		refused(t, approval.Unauthenticated, errOf(f.Session(ctx, old)))
		refused(t, approval.Unauthenticated, errOf(f.SignIn(ctx, ada, password, home)))
		require.NoError(t, errOf(f.SignIn(ctx, ada, "battery staple", home)))

		require.NoError(t, f.SetPassword(ctx, account.CommandLine(), ada, password))
		refused(t, approval.Unauthenticated, errOf(f.Session(ctx, fresh)))
		f.signIn(ada)
		assert.Equal(t, approval.CommandLine, f.lastEvent(approval.EventPasswordChanged).Actor)
	})
}

func TestRefusalsDoNotTellWhichEmailsExist(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		ctx, cli := t.Context(), account.CommandLine()
		f.add(ada)
		f.add(root)
		require.NoError(t, f.SetDisabled(ctx, cli, root, true))
		require.NoError(t, f.AddUser(ctx, cli, account.NewUser{Email: "no-password@example.com"}))
		answers := func(email string) (said []string) {
			for range 6 {
				said = append(said, errOf(f.SignIn(ctx, email, "", home)).Error())
			}
			return said
		}
		want := answers(ada)
		assert.Contains(t, want[4], "is wrong")
		assert.Contains(t, want[5], "Too many")
		for _, email := range []string{root, "no-password@example.com", "nobody\x00@example.com"} {
			assert.Equal(t, want, answers(email), email)
		}
	})
}

func TestGuessesSentTogetherAreCounted(t *testing.T) {
	t.Parallel()
	f := open(t, dbtest.SQLite(t), "")
	f.add(ada)
	results := together(40, func(i int) error {
		return errOf(f.SignIn(t.Context(), ada, "a guess", fmt.Sprintf("[2001:db8::%x]:443", i)))
	})
	assert.Contains(t, []int{5, 6}, results[approval.Unauthenticated], "two are hashed at once")
	assert.Equal(t, 40, results[approval.Unauthenticated]+results[approval.RateLimited])

	refused(t, approval.RateLimited, errOf(f.SignIn(t.Context(), ada, password, "2001:db8::ffff")))
	assert.Equal(t, map[approval.Code]int{"": 8}, together(8, func(int) error { return errOf(f.SignIn(t.Context(), ada, password, home)) }))
	f.advance(time.Minute + time.Second)
	require.NoError(t, errOf(f.SignIn(t.Context(), ada, password, "2001:db8::ffff")))
}

func TestGuessesFromManyPlacesDoNotShutTheOwnerOut(t *testing.T) {
	t.Parallel()
	f := open(t, dbtest.SQLite(t), "")
	f.add(ada)
	f.signIn(ada)
	for i := range 15 {
		refused(t, approval.Unauthenticated, errOf(f.SignIn(t.Context(), ada, "a guess", fmt.Sprintf("198.51.100.%d", i))))
	}
	refused(t, approval.RateLimited, errOf(f.SignIn(t.Context(), ada, password, "203.0.113.9")))
	f.signIn(ada)
	f.advance(31 * time.Second)
	require.NoError(t, errOf(f.SignIn(t.Context(), ada, password, "203.0.113.9")))
}

func TestOneAddressCannotTryManyAccounts(t *testing.T) {
	t.Parallel()
	f := open(t, dbtest.SQLite(t), "")
	for i := range 30 {
		refused(t, approval.Unauthenticated, errOf(f.SignIn(t.Context(), fmt.Sprintf("u%d@example.com", i), password, home)))
	}
	refused(t, approval.RateLimited, errOf(f.SignIn(t.Context(), ada, password, "::ffff:"+home)))
	refused(t, approval.Unauthenticated, errOf(f.SignIn(t.Context(), ada, password, "203.0.113.9")))
}

func TestRequestsAreLimitedForEachUser(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), open(t, dbtest.SQLite(t), "limits: {requests_per_minute: 2}")
	f.add(ada)
	f.add(root)
	session, token := f.signIn(ada), f.token(ada)
	require.NoError(t, errOf(f.Session(ctx, session)))
	require.NoError(t, errOf(f.Token(ctx, token)))
	refused(t, approval.RateLimited, errOf(f.Session(ctx, session)))
	refused(t, approval.RateLimited, errOf(f.Token(ctx, token)))
	require.NoError(t, errOf(f.CheckSession(ctx, session)))
	require.NoError(t, errOf(f.Token(ctx, f.token(root))))
	f.advance(31 * time.Second)
	require.NoError(t, errOf(f.Token(ctx, token)))

	unlimited := f.replica("limits: {requests_per_minute: 0}")
	for range 601 {
		require.NoError(t, errOf(unlimited.Token(ctx, token)))
	}
}

func TestAVouchedEmailIsMatchedAsAtSignIn(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		const eva = "eva@müller.example"
		f.add(eva, "manager")
		for _, email := range []string{eva, " Eva@MÜLLER.example ", "EVA@xn--mller-kva.example"} {
			actor, err := f.Vouched(t.Context(), email)
			require.NoError(t, err, email)
			assert.Equal(t, eva, actor.Email)
		}
		for _, email := range []string{"", "eva@muller.example", "eva", eva + "\x00", approval.CommandLine} {
			refused(t, approval.Unauthenticated, errOf(f.Vouched(t.Context(), email)))
		}
		require.NoError(t, f.SetDisabled(t.Context(), account.CommandLine(), eva, true))
		refused(t, approval.Unauthenticated, errOf(f.Vouched(t.Context(), eva)))
	})
}
