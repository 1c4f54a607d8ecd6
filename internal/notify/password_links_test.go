package notify_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

var anyLink = regexp.MustCompile(`https?://[^\s"<|\\]+`)

func linksIn(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values(anyLink.FindAllString(text, -1))))
}

// visitor follows redirects and keeps cookies.
type visitor struct {
	t *testing.T
	http.Client
}

func newVisitor(t *testing.T) *visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return &visitor{t, http.Client{Jar: jar}}
}

// arrive returns where a request ended, and the page there.
func (v *visitor) arrive(resp *http.Response, err error) (*url.URL, string) {
	v.t.Helper()
	require.NoError(v.t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	require.NoError(v.t, err)
	require.Equal(v.t, http.StatusOK, resp.StatusCode, resp.Request.URL)
	return resp.Request.URL, string(page)
}

func TestLinksLeadThroughSignInAndDecideNothing(t *testing.T) {
	t.Parallel()
	slack := newEndpoint(t, http.StatusOK)
	f := startWithMail(t, dbtest.SQLite(t), slackConfig(slack.URL))
	c := f.refund("customer", "5000")
	e := f.delivered()["manager"]
	page := f.URL + "/calls/" + c.ID
	links := linksIn(e.Text + e.HTML + string(slack.all()[0].Body))
	require.Equal(t, []string{f.URL + "/account", page}, links)

	manager := newVisitor(t)
	at, form := manager.arrive(manager.Get(page))
	require.Equal(t, "/login", at.Path)
	next := regexp.MustCompile(`name="next" value="(.*?)"`).FindStringSubmatch(form)[1]
	at, shown := manager.arrive(manager.PostForm(f.URL+"/login",
		url.Values{"email": {f.WithPassword("manager")}, "password": {apptest.Password}, "next": {next}}))
	assert.Equal(t, page, at.String())
	assert.Contains(t, shown, "5,000.00 EUR")

	for _, v := range []*visitor{newVisitor(t), manager} {
		for _, link := range links {
			v.arrive(v.Get(link))
			v.arrive(v.Head(link))
		}
	}
	assert.Equal(t, []approval.EventType{approval.EventProposed}, f.History(c.ID))
	assert.Empty(t, f.Shop.Ledger())
	f.refund("customer", "5000")
	assert.Contains(t, f.delivered(), "manager", "nor does a scanner turn email off")
}

func TestInvitationsGoByEmailUnseen(t *testing.T) {
	t.Parallel()
	f := startWithMail(t, dbtest.SQLite(t))
	admin, ada := f.Actor("admin"), apptest.Email("ada")
	require.NoError(t, f.Accounts.AddUser(t.Context(), admin, account.NewUser{Email: ada, Roles: []string{"manager"}}))
	invite := func() inboxes {
		path, err := f.Accounts.Invite(t.Context(), admin, ada)
		require.NoError(t, err)
		assert.Empty(t, path)
		f.runNow(`kind = 'invitation'`)
		return f.delivered()
	}
	codeIn := func(e email) string {
		links := linksIn(e.Text + e.HTML)
		require.Len(t, links, 1)
		scanner := newVisitor(t)
		scanner.arrive(scanner.Head(links[0]))
		at, _ := scanner.arrive(scanner.Get(links[0]))
		return at.Query().Get("code")
	}

	replaced := codeIn(invite()["ada"])
	f.smtp.refusing.Store("ada@")
	require.Empty(t, invite())
	f.smtp.refusing.Store("")
	code := codeIn(invite()["ada"]) // the failed one is void, and sends nothing
	_, err := f.Accounts.ReadLink(t.Context(), replaced)
	assert.Equal(t, approval.NotFound, approval.CodeOf(err))
	for _, args := range column[string](f.fixture, `SELECT json(args) FROM river_job`) {
		assert.NotContains(t, args, code)
	}

	v := newVisitor(t)
	at, _ := v.arrive(v.PostForm(f.URL+"/welcome", url.Values{"code": {code}, "password": {apptest.Password}, "again": {apptest.Password}}))
	assert.Equal(t, "/inbox", at.Path)
	user, err := f.Accounts.User(t.Context(), admin, ada)
	require.NoError(t, err)
	assert.Empty(t, user.LinkSeenBy)
}
