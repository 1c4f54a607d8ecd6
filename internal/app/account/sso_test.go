package account_test

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

// signOn returns the page on which a new browser ends up, or that refuses it.
func signOn(t *testing.T, s *apptest.Stack, p *issuer, person claims) (*pagetest.Client, pagetest.Reply) {
	t.Helper()
	p.signsIn(person)
	c := pagetest.Anonymous(t, s)
	c.Base = ""
	page := c.Get(c.Follow(c.Get(s.URL + "/login/sso")).Link("back"))
	c.Base = s.URL
	return c, page
}

func verified(name string, more claims) claims {
	person := claims{"sub": name, "email": apptest.Email(name), "email_verified": true}
	maps.Copy(person, more)
	return person
}

func lastEvent(s *apptest.Stack, kind approval.EventType) (last approval.Event) {
	for _, e := range s.Events() {
		if e.Type == kind {
			last = e
		}
	}
	return last
}

func entraID() manner {
	return manner{
		path: "/tenant/v2.0", scopes: []string{"openid", "profile", "email", "offline_access"},
		needs:    map[string]string{"email": "email", "name": "profile", "preferred_username": "profile"},
		userinfo: []string{"sub", "name", "email"},
	}
}

const leadsID = "11111111-1111-1111-1111-111111111111"

func overage(name string) claims {
	return claims{
		"sub": name, "email": apptest.Email(name),
		"_claim_names": claims{"groups": "src1"}, "_claim_sources": claims{"src1": claims{"endpoint": "https://graph.invalid/getMemberObjects"}},
	}
}

// recipeFor points a recipe of the manual at a mock.
func recipeFor(t *testing.T, name string, p *issuer) string {
	recipe := pagetest.SignOnRecipes(t, "../../../docs/sso.md")[name]
	for key, value := range map[string]string{"issuer": p.URL, "client_id": clientID, "client_secret": clientSecret} {
		recipe = regexp.MustCompile(key+": .*").ReplaceAllString(recipe, key+": "+value)
	}
	return recipe
}

func TestEachRecipeJoinsAnAccountMadeBeforehand(t *testing.T) {
	t.Parallel()
	standard := []string{"openid", "email", "profile"}
	for name, c := range map[string]struct {
		manner manner
		person claims
		roles  []string
	}{
		"Entra ID": {entraID(), claims{"sub": "1", "email": "Customer@example.com", "groups": []string{leadsID}}, []string{"customer", "manager"}},
		"Google":   {manner{scopes: standard}, verified("customer", claims{"hd": "example.com"}), []string{"customer"}},
		"Okta": {
			manner{scopes: append(slices.Clone(standard), "groups"), needs: map[string]string{"groups": "groups"}, notInID: []string{"email_verified"}},
			verified("customer", claims{"groups": []string{"Everyone", "Support leads"}}), []string{"customer", "manager"},
		},
		"Keycloak": {
			manner{path: "/realms/staff", scopes: standard},
			verified("customer", claims{"groups": []string{"/finance", "/other/leads"}}), []string{"auditor", "customer"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newIssuer(t, c.manner)
			s := apptest.New(t, dbtest.SQLite(t), recipeFor(t, name, p))
			client, page := signOn(t, s, p, c.person)
			require.True(t, client.IsSignedIn(), page.Text())
			assert.Equal(t, c.roles, s.Actor("customer").Roles)
			assert.Equal(t, apptest.Email("customer"), lastEvent(s, approval.EventUserJoined).Subject)
		})
	}
}

func TestEachSignOnSettingDoesWhatItSays(t *testing.T) {
	t.Parallel()
	p := newIssuer(t, manner{scopes: []string{"openid", "email", "profile", "teams"}, needs: map[string]string{"https://a.test/teams": "teams"}})
	s := apptest.New(t, dbtest.SQLite(t))
	admits := func(person claims) {
		t.Helper()
		_, page := signOn(t, s, p, person)
		require.Equal(t, http.StatusSeeOther, page.Status, page.Text())
	}
	refuses := func(person claims, words string) {
		t.Helper()
		c, page := signOn(t, s, p, person)
		assert.Contains(t, page.Text(), words)
		assert.False(t, c.IsSignedIn())
	}
	use := func(keys string) {
		s.Reload(p.config("roles: {leads: [manager]}, groups_claim: groups, email_claim: email, trust_email: false, scopes: []"), "oidc: {"+keys+"}")
	}

	use(`groups_claim: "https://a.test/teams"`)
	lead := verified("ada", claims{"https://a.test/teams": "leads", "groups": []string{"leads"}})
	admits(lead)
	assert.Empty(t, s.Actor("ada").Roles, "the claim needs a scope")
	use(`groups_claim: "https://a.test/teams", scopes: "email teams"`)
	admits(lead)
	assert.Equal(t, []string{"manager"}, s.Actor("ada").Roles)
	refuses(verified("ada", claims{"https://a.test/teams": 7}), "Single sign-on did not work")
	assert.Equal(t, []string{"manager"}, s.Actor("ada").Roles)
	c, _ := signOn(t, s, p, verified("ada", nil))
	assert.Contains(t, c.Get("/account").Text(), "so they were removed: manager.")
	assert.Contains(t, lastEvent(s, approval.EventRolesChanged).Detail, `sent no claim "https://a.test/teams". Before: manager. Now: none.`)
	use("scopes: [unknown]")
	refuses(lead, "did not sign you in")

	use("")
	silent := claims{"sub": "a", "email": apptest.Email("auditor")}
	refuses(silent, "oidc.trust_email")
	use("trust_email: true")
	refuses(verified("auditor", claims{"email_verified": false}), "has not verified")
	admits(silent)
	assert.Contains(t, lastEvent(s, approval.EventUserJoined).Detail, "under oidc.trust_email")
	refuses(claims{"sub": "b", "email": apptest.Email("auditor")}, "belongs to another user")

	use("email_claim: upn")
	refuses(verified("bob", nil), `in the claim "upn"`)
	refuses(verified("bob", claims{"upn": apptest.Email("director")}), "has not verified")
	admits(verified("bob", claims{"upn": apptest.Email("robert")}))
	assert.Equal(t, apptest.Email("robert"), lastEvent(s, approval.EventSignedIn).Subject)

	use(`domains: ["@Müller.de"]`)
	admits(verified("eva", claims{"email": "Eva@xn--mller-kva.de"}))
	admits(verified("eva", claims{"email": "eva@müller.de"}))
	for _, email := range []string{"a@example.com", "a@sub.müller.de", "a@müller.de.example.com", "müller.de"} {
		refuses(verified("new", claims{"email": email}), "its domain is not one")
		refuses(verified("eva", claims{"email": email}), "its domain is not one")
	}
	refuses(verified("ada", claims{"email": "ada@müller.de"}), "ada@example.com cannot sign on")
	admin := pagetest.SignedIn(t, s, "admin")
	assert.Contains(t, admin.Follow(admin.Post("/admin/users", "email", "new@example.com")).Text(), "does not admit their domain")
}

func TestAnOverageMattersOnlyWhereGroupsDo(t *testing.T) {
	t.Parallel()
	p := newIssuer(t, entraID())
	s := apptest.New(t, dbtest.SQLite(t), p.config(""))
	c, _ := signOn(t, s, p, overage("ada"))
	assert.True(t, c.IsSignedIn())

	s.Reload(p.config("roles: {leads: [manager]}"))
	for _, person := range []claims{overage("new"), {"sub": "new", "email": apptest.Email("new"), "hasgroups": true}} {
		_, page := signOn(t, s, p, person)
		assert.Contains(t, page.Text(), "too many groups")
	}
	assert.Equal(t, apptest.Email("ada"), lastEvent(s, approval.EventUserAdded).Subject)

	s.Reload("oidc: {groups_claim: roles}")
	c, _ = signOn(t, s, p, overage("ada"))
	assert.True(t, c.IsSignedIn())
}

func TestAbandonedSignOnsDoNotPileUp(t *testing.T) {
	t.Parallel()
	p := newIssuer(t, plainManner())
	s := apptest.New(t, dbtest.SQLite(t), p.config(""))
	p.signsIn(verified("ada", nil))
	c := pagetest.Anonymous(t, s)
	c.Base = ""
	var callbacks []string
	for range 30 {
		callbacks = append(callbacks, c.Follow(c.Get(s.URL+"/login/sso")).Link("back"))
	}
	site, err := url.Parse(s.URL)
	require.NoError(t, err)
	assert.Less(t, len(c.HTTP.Jar.Cookies(site)), 10)
	for _, callback := range callbacks[25:] {
		assert.Equal(t, http.StatusSeeOther, c.Get(callback).Status)
	}
}

func TestTheSetupLinkLastsUntilSomeoneAdministers(t *testing.T) {
	t.Parallel()
	p := newIssuer(t, plainManner())
	s, link := withoutUsers(t, p.config("roles: {it: [admin]}"))
	signOn(t, s, p, verified("ada", nil))
	c := pagetest.Anonymous(t, s)
	assert.Contains(t, c.UseLink(link, apptest.Email("ada"), apptest.Password, apptest.Password).Text(), "sign on in this browser")
	assert.Equal(t, http.StatusUnauthorized, c.SignInWith(apptest.Email("ada"), apptest.Password).Status)
	next, err := s.Accounts.SetupLink(t.Context())
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, c.Get(next).Status, "a restart logs another")

	signOn(t, s, p, verified("bob", claims{"groups": "it"}))
	assert.Equal(t, http.StatusNotFound, c.Get(link).Status)
	signOn(t, s, p, verified("bob", nil))
	assert.Equal(t, http.StatusNotFound, c.Get(link).Status, "and it stays spent")

	link, err = s.Accounts.SetupLink(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "/admin", c.Follow(c.UseLink(link, apptest.Email("root"), apptest.Password, apptest.Password)).Location)
}

func TestBrowserSignsOnAtANewServer(t *testing.T) {
	t.Parallel()
	p := newIssuer(t, entraID())
	s, link := withoutUsers(t, recipeFor(t, "Entra ID", p))
	first := browser.New(t, s.URL)
	second := first.Beside()
	begin := func(tab *browser.Tab, path string) {
		tab.Front()
		tab.Open(path)
		tab.ClickText("Continue with single sign-on")
		tab.WaitText("Yes, it is me")
	}
	finish := func(tab *browser.Tab, words string) {
		tab.Front()
		tab.ClickText("Yes, it is me")
		tab.WaitText(words)
	}

	p.signsIn(claims{"sub": "ada", "email": apptest.Email("ada"), "groups": leadsID})
	first.Latency(200 * time.Millisecond)
	begin(first, "/account")
	begin(second, "/stops")
	finish(first, "Your account")
	finish(second, "Stops")
	assert.Equal(t, []string{"/account", "/stops"}, []string{first.Path(), second.Path()})
	assert.Equal(t, []string{"manager"}, s.Actor("ada").Roles, "from one group as a string")

	second.Open(link)
	second.Type("#email", apptest.Email("ada"))
	second.Type("#password", apptest.Password)
	second.Type("#again", apptest.Password)
	second.ClickText("Save and sign in")
	second.WaitText("Admin")
	assert.Equal(t, []string{"admin", "manager"}, s.Actor("ada").Roles)

	require.NoError(t, s.Accounts.AddUser(t.Context(), s.Actor("ada"), account.NewUser{Email: apptest.Email("bob"), Roles: []string{"customer"}}))
	p.signsIn(claims{"sub": "bob", "email": apptest.Email("bob"), "groups": []string{leadsID}})
	bob := first.Another()
	begin(bob, "/account")
	finish(bob, "Your account")

	p.signsIn(overage("bob"))
	begin(bob, "/login")
	finish(bob, "too many groups")
	pagetest.Inspect(bob, "overage", "no role has changed")
	assert.Equal(t, []string{"customer", "manager"}, s.Actor("bob").Roles)
	assert.Contains(t, lastEvent(s, approval.EventSignOnRefused).Detail, "could not be checked, and stay: customer, manager")
}

func TestASignOnSparesTheOnlyAdministrator(t *testing.T) {
	t.Parallel()
	p := newIssuer(t, plainManner())
	s := apptest.New(t, dbtest.SQLite(t), p.config("roles: {it: [admin], leads: [manager]}"))
	rolesAfter := func(groups ...string) []string {
		signOn(t, s, p, verified("admin", claims{"groups": groups}))
		return s.Actor("admin").Roles
	}
	s.SetRoles("admin", "admin", "manager")
	s.SetRoles("director", "admin")
	require.NoError(t, s.Accounts.SetDisabled(t.Context(), account.CommandLine(), apptest.Email("director"), true))
	assert.Equal(t, []string{"admin"}, rolesAfter())
	assert.Equal(t, []string{"admin"}, rolesAfter("it"))
	assert.Empty(t, rolesAfter(), "what the groups gave, they take away")

	s.SetRoles("admin", "admin")
	s.SetRoles("auditor", "admin")
	assert.Empty(t, rolesAfter(), "someone else administers")
}

func TestBrowserSignsOnWithOtherClaims(t *testing.T) {
	t.Parallel()
	p := newIssuer(t, manner{scopes: []string{"openid", "email", "profile", "teams"}, needs: map[string]string{"teams": "teams"}})
	s := apptest.New(t, dbtest.SQLite(t),
		p.config("roles: {leads: [manager]}, groups_claim: teams, email_claim: upn, scopes: [teams], domains: [example.com]"))
	tab := browser.New(t, s.URL)
	tab.Open("/login")
	signOnAs := func(email, words string) {
		p.signsIn(claims{"sub": email, "upn": email, "teams": "leads"})
		tab.ClickText("Continue with single sign-on")
		tab.ClickText("Yes, it is me")
		tab.WaitText(words)
	}
	signOnAs("ada@example.org", "its domain is not one that this server admits")
	signOnAs("ada@example.com", "Nothing is waiting for you")
	assert.Equal(t, []string{"manager"}, s.Actor("ada").Roles)

	tab.Back()
	tab.ClickText("Yes, it is me")
	pagetest.Inspect(tab, "signed-on-twice", "You are still signed in as ada@example.com")
	tab.ClickText("Go to your main page")
	tab.WaitText("Nothing is waiting for you")
}
