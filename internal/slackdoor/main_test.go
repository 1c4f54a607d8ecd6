package slackdoor_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/slack/slacktest"
)

func TestMain(m *testing.M) { dbtest.Main(m, browser.Close) }

// fixture is a server with the app, and a Slack in which some of its users are members.
type fixture struct {
	*apptest.Stack
	slack *slacktest.Server
	ids   map[string]string // in Slack, by name
}

// start has the managers and the customer in Slack, and leaves the directors out.
func start(t *testing.T, db dbtest.Database, overlays ...string) fixture {
	f := newSlack(t, "manager", "manager2", "customer")
	f.Stack = apptest.New(t, db, append([]string{appAt(f.slack)}, overlays...)...)
	return f
}

func startTeams(t *testing.T, db dbtest.Database) fixture {
	f := newSlack(t, "eu", "eu2", "us", "deputy", "director")
	f.Stack = apptest.NewTeams(t, db, appAt(f.slack))
	return f
}

// newSlack grants the scopes of the manual's manifest, and no more.
func newSlack(t *testing.T, members ...string) fixture {
	manual, err := os.ReadFile("../../docs/slack.md")
	require.NoError(t, err)
	var manifest struct {
		OAuth struct{ Scopes struct{ Bot []string } } `yaml:"oauth_config"`
	}
	require.NoError(t, yaml.Unmarshal(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(manual)[1], &manifest))
	require.NotEmpty(t, manifest.OAuth.Scopes.Bot)
	f := fixture{slack: slacktest.New(t, manifest.OAuth.Scopes.Bot...), ids: map[string]string{}}
	for _, name := range members {
		f.ids[name] = f.slack.AddUser(slacktest.User{Email: apptest.Email(name)}).ID
	}
	return f
}

func appAt(s *slacktest.Server) string {
	return fmt.Sprintf("notify: {slack: {bot_token: %s, app_token: %s, api_url: %q}}", slacktest.BotToken, slacktest.AppToken, s.URL)
}

func (f fixture) refund(amount string) approval.Call {
	f.T.Helper()
	return f.Propose("customer", "issue_refund", apptest.RefundOf(amount))
}

// message waits until the person's nth message, counted from 0, has the words.
func (f fixture) message(name string, n int, words string) (m slacktest.Message) {
	f.T.Helper()
	apptest.Eventually(f.T, fmt.Sprintf("message %d of %s says %q", n, name, words), func() bool {
		if all := f.slack.Messages(f.ids[name]); len(all) > n {
			m = all[n]
		}
		return m.TS != "" && strings.Contains(m.Text(), words)
	})
	return m
}

func (f fixture) reply(m slacktest.Message, words string) (reply slacktest.Message) {
	f.T.Helper()
	apptest.Eventually(f.T, "the thread says "+words, func() bool {
		thread := f.slack.Thread(m)
		i := slices.IndexFunc(thread, func(r slacktest.Message) bool { return strings.Contains(r.Text(), words) })
		if i >= 0 {
			reply = thread[i]
		}
		return i >= 0
	})
	return reply
}

// answerTo returns what the person is told after doing something.
func (f fixture) answerTo(name string, do func()) string {
	f.T.Helper()
	before := len(f.slack.Answers(f.ids[name]))
	do()
	apptest.Eventually(f.T, name+" gets an answer", func() bool { return len(f.slack.Answers(f.ids[name])) > before })
	answer := f.slack.Ephemerals(f.ids[name])[before]
	require.Empty(f.T, answer.Markup())
	return answer.Text()
}

func (f fixture) press(name string, m slacktest.Message, button string) (answer string) {
	f.T.Helper()
	return f.answerTo(name, func() { f.slack.Press(f.ids[name], m, button) })
}

func (f fixture) openDialog(name string, m slacktest.Message) slacktest.Dialog {
	f.T.Helper()
	f.slack.Press(f.ids[name], m, "reject")
	apptest.Eventually(f.T, "the dialog opens", func() bool { return len(f.slack.Dialogs(f.ids[name])) > 0 })
	return f.slack.Dialogs(f.ids[name])[0]
}

func (f fixture) submit(name string, d slacktest.Dialog, reason string) (answer string) {
	f.T.Helper()
	return f.answerTo(name, func() { f.slack.Submit(f.ids[name], d, reason) })
}

func (f fixture) connections(n int) {
	f.T.Helper()
	apptest.Eventually(f.T, fmt.Sprint(n, " sockets are open"), func() bool { return f.slack.Connections() == n })
}

// settle waits until all that there is to send has been sent.
func (f fixture) settle() {
	f.T.Helper()
	raw := f.Database.Raw(f.T)
	apptest.Eventually(f.T, "nothing is left to send", func() bool {
		var left int
		require.NoError(f.T, raw.QueryRow(`SELECT count(*) FROM river_job WHERE finalized_at IS NULL AND state <> 'scheduled'
			AND kind IN ('announce', 'reminder', 'loan', 'handover', 'slack_direct')`).Scan(&left))
		return left == 0
	})
}

// remind has every call's reminder come due.
func (f fixture) remind() {
	f.T.Helper()
	f.settle()
	_, err := f.Database.Raw(f.T).Exec(`UPDATE river_job SET state = 'available', scheduled_at = created_at WHERE kind = 'reminder'`)
	require.NoError(f.T, err)
}

func (f fixture) requireUndecided(c approval.Call) {
	f.T.Helper()
	require.Empty(f.T, f.Call(c.ID).Reviews)
	require.Empty(f.T, f.Shop.Ledger())
}

func buttons(m slacktest.Message) (ids []string) {
	for _, b := range m.Buttons {
		ids = append(ids, b.ActionID)
	}
	return ids
}

var (
	deciding = []string{"approve", "reject", "open"}
	onlyOpen = []string{"open"}
)

// foreignMarkup leaves out the deadline, which is ours.
func foreignMarkup(m slacktest.Message) []string {
	return slices.DeleteFunc(m.Markup(), func(piece string) bool { return strings.HasPrefix(piece, "<!date^") })
}
