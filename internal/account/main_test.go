package account_test

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/config"
	"countersign/internal/jobs"
	"countersign/internal/policy"
	"countersign/internal/store"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

const (
	password = "correct horse"
	home     = "192.0.2.1"
	root     = "root@example.com"
	ada      = "ada@example.com"

	roles = `
tools:
  refund: {parameters: {type: object}, external: true}
agents:
  billing: {tools: [refund]}
roles:
  customer: {use: [billing]}
  manager: {approve: [{tools: [refund]}]}
  auditor: {audit: true}
  admin: {admin: true}
  a-boss: {inherits: [admin, manager]}
`
)

// fixture is the service on a real database, with a clock that moves only when told.
type fixture struct {
	*account.Service
	t        *testing.T
	database dbtest.Database
	db       *store.DB
	elapsed  atomic.Int64
	logged   lockedText
}

type lockedText struct {
	sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (l *lockedText) String() string {
	l.Lock()
	defer l.Unlock()
	return l.text.String()
}

func each(t *testing.T, test func(*testing.T, *fixture)) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) { test(t, open(t, database, "")) })
}

func open(t *testing.T, database dbtest.Database, moreConfig string) *fixture {
	f, start := &fixture{t: t, database: database}, time.Now()
	var err error
	f.db, err = store.Open(t.Context(), store.Options{
		Dir: database.Dir, URL: database.URL, Queue: jobs.NewQueue(dbtest.Log(t)), Log: dbtest.Log(t),
		Now: func() time.Time { return start.Add(time.Duration(f.elapsed.Load())) },
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.db.Close()) })
	f.Service = f.replica(moreConfig)
	return f
}

// replica returns another service on the same database.
func (f *fixture) replica(moreConfig string) *account.Service {
	cfg, err := config.Parse([]byte(roles+moreConfig), func(string) (string, bool) { return "", false })
	require.NoError(f.t, err)
	log := slog.New(slog.NewTextHandler(&f.logged, nil))
	snapshot, err := policy.New(cfg, log)
	require.NoError(f.t, err)
	service, err := account.New(f.t.Context(), policy.NewCurrent(snapshot), f.db, log)
	require.NoError(f.t, err)
	return service
}

func (f *fixture) advance(d time.Duration) { f.elapsed.Add(int64(d)) }

// add adds a user with a password, from the command line.
func (f *fixture) add(email string, roles ...string) approval.Actor {
	require.NoError(f.t, f.AddUser(f.t.Context(), account.CommandLine(), account.NewUser{Email: email, Password: password, Roles: roles}))
	return approval.Actor{Email: email, Roles: roles, Scopes: approval.Scopes()}
}

func (f *fixture) signIn(email string) string {
	secret, err := f.SignIn(f.t.Context(), email, password, home)
	require.NoError(f.t, err)
	return secret
}

func (f *fixture) token(email string) string {
	secret, err := f.CreateToken(f.t.Context(), account.CommandLine(), account.NewToken{Email: email})
	require.NoError(f.t, err)
	return secret
}

func (f *fixture) actor(session string) approval.Actor {
	actor, err := f.CheckSession(f.t.Context(), session)
	require.NoError(f.t, err)
	return actor
}

func (f *fixture) user(email string) account.User {
	u, err := f.User(f.t.Context(), account.CommandLine(), email)
	require.NoError(f.t, err)
	return u
}

// invite has an administrator add a user, and returns the code of their link.
func (f *fixture) invite(by approval.Actor, email string, roles ...string) string {
	require.NoError(f.t, f.AddUser(f.t.Context(), by, account.NewUser{Email: email, Roles: roles}))
	path, err := f.Invite(f.t.Context(), by, email)
	require.NoError(f.t, err)
	return codeOf(f.t, path)
}

func (f *fixture) useLink(code string) (string, error) {
	return f.UseLink(f.t.Context(), account.Welcome{Code: code, Password: password}, home)
}

func codeOf(t *testing.T, link string) string {
	u, err := url.Parse(link)
	require.NoError(t, err)
	require.Equal(t, account.LinkPath, u.Path)
	return u.Query().Get("code")
}

// events returns the logged events of one type, oldest first.
func (f *fixture) events(kind approval.EventType) []approval.Event {
	rows, err := f.database.Raw(f.t).Query(`
		SELECT c.body FROM audit_events e JOIN audit_contents c ON c.sha256 = e.content_sha256 WHERE e.type = $1 ORDER BY e.id`, kind)
	require.NoError(f.t, err)
	defer rows.Close()
	var events []approval.Event
	for rows.Next() {
		var body []byte
		var e approval.Event
		require.NoError(f.t, rows.Scan(&body))
		require.NoError(f.t, json.Unmarshal(body, &e))
		events = append(events, e)
	}
	require.NoError(f.t, rows.Err())
	return events
}

func (f *fixture) lastEvent(kind approval.EventType) approval.Event {
	events := f.events(kind)
	require.NotEmpty(f.t, events)
	return events[len(events)-1]
}

func refused(t *testing.T, code approval.Code, err error) {
	t.Helper()
	require.Equal(t, code, approval.CodeOf(err), "error: %v", err)
}

func errOf[T any](_ T, err error) error { return err }

// together runs n calls at once, and counts their results by code.
func together(n int, call func(i int) error) map[approval.Code]int {
	codes := make([]approval.Code, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			if err := call(i); err != nil {
				codes[i] = cmp.Or(approval.CodeOf(err), approval.Code(err.Error()))
			}
		})
	}
	wg.Wait()
	counts := map[approval.Code]int{}
	for _, code := range codes {
		counts[code]++
	}
	return counts
}
