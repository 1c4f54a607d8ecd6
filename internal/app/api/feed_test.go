package api_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/live"
)

func feedPage(t *testing.T, c apptest.Client, query string) audit.FeedPage {
	t.Helper()
	return bodyOf[audit.FeedPage](t, http.StatusOK, do(t, c, "GET /audit/events?"+query, ""))
}

// restOfFeed seals the log, and reads it from a cursor to its end.
func (d door) restOfFeed(t *testing.T, c apptest.Client, after string) audit.FeedPage {
	t.Helper()
	require.NoError(t, d.Audit.Seal(t.Context()))
	all := audit.FeedPage{Next: after}
	for {
		page := feedPage(t, c, "after="+all.Next)
		if all.Events, all.Next = append(all.Events, page.Events...), page.Next; len(page.Events) == 0 {
			return all
		}
	}
}

// packEvents returns the lines of a pack of the whole log, without what only a pack can know.
func packEvents(t *testing.T, c apptest.Client) (lines []proof.Line) {
	pack := ok(c.Export(t.Context(), url.Values{"format": {"pack"}}))(t)
	archive := ok(zip.NewReader(bytes.NewReader(pack), int64(len(pack))))(t)
	for text := range bytes.Lines(ok(fs.ReadFile(archive, proof.EventsFile))(t)) {
		var line proof.Line
		require.NoError(t, json.Unmarshal(text, &line))
		line.Last = false
		lines = append(lines, line)
	}
	return lines
}

func TestFeedOfTwoBusyReplicasIsThePacksEvents(t *testing.T) {
	t.Parallel()
	one := door{apptest.New(t, dbtest.Postgres(t))}
	two := door{one.Replica()}
	readers := []apptest.Client{one.as("auditor"), two.as("auditor")}
	const writers, rounds = 6, 8
	var writing sync.WaitGroup
	for i := range writers {
		agent, director := []door{one, two}[i%2].as("customer"), []door{two, one}[i%2].as("director")
		writing.Go(func() {
			for round := range rounds {
				c, err := agent.Propose(t.Context(), wire(strconv.Itoa(1+i*rounds+round)))
				assert.NoError(t, err)
				_, err = director.Decide(t.Context(), c.ID, apptest.Approve())
				assert.NoError(t, err)
				assert.NoError(t, []door{one, two}[round%2].Audit.Seal(t.Context()))
			}
		})
	}
	var fed audit.FeedPage
	for turn, reviews := 0, 0; reviews < writers*rounds && !t.Failed(); turn++ {
		page := feedPage(t, readers[turn%2], "wait&limit=7&after="+fed.Next)
		require.NotEmpty(t, page.Events)
		fed.Events, fed.Next = append(fed.Events, page.Events...), page.Next
		for _, e := range page.Events {
			if e.Type == approval.EventReviewed {
				reviews++
			}
		}
	}
	writing.Wait()
	two.Restart()
	want := packEvents(t, readers[0])
	assert.Equal(t, want, append(fed.Events, two.restOfFeed(t, readers[1], fed.Next).Events...))
}

func TestFeedHasAnEventThatCommitsAfterALaterOne(t *testing.T) {
	t.Parallel()
	d := door{apptest.New(t, dbtest.Postgres(t))}
	auditor := d.as("auditor")
	slow := ok(d.Database.Raw(t).BeginTx(t.Context(), nil))(t)
	ok(slow.Exec(`
		INSERT INTO audit_events (type, at, call_id, agent, tool, rule, decision, outcome, reviewer, content_sha256)
		SELECT type, at, call_id, agent, tool, rule, decision, outcome, reviewer, content_sha256 FROM audit_events ORDER BY id LIMIT 1`))(t)
	d.Propose("customer", "send_wire", `{"amount":1}`)
	before := d.restOfFeed(t, auditor, "")
	require.NoError(t, slow.Commit())

	late := d.restOfFeed(t, auditor, before.Next).Events
	require.Len(t, late, 1)
	assert.Less(t, late[0].ID, before.Events[len(before.Events)-1].ID)
}

func TestFeedPages(t *testing.T) {
	onBoth(t, "", func(t *testing.T, d door) {
		auditor := d.as("auditor")
		erased := d.Finished(d.Propose("customer2", "issue_refund", apptest.RefundOf("5")).ID)
		ok(d.Audit.Erase(t.Context(), apptest.Email("customer2")))(t)
		all := d.restOfFeed(t, auditor, "")
		for i, e := range all.Events {
			assert.EqualValues(t, i, e.Seq)
			if e.CallID == erased.ID {
				assert.Empty(t, e.Salt+e.Content)
			} else {
				assert.Equal(t, e.ContentSHA256, approval.Hash(e.Salt, e.Content))
			}
		}
		assert.Equal(t, all.Events[:2], feedPage(t, auditor, "limit=2").Events)
		assert.Equal(t, all.Events[:2], feedPage(t, auditor, "limit=2&after=-1").Events)
		assert.Equal(t, all.Events[1:3], feedPage(t, auditor, "limit=2&after=0").Events)

		end := audit.FeedPage{Events: []proof.Line{}, Next: all.Next}
		for _, after := range []string{all.Next, "+" + strings.ToUpper(all.Next) + "%0D%0A", strconv.Itoa(len(all.Events) - 1), all.Next + "&wait=0.01"} {
			assert.Equal(t, end, feedPage(t, auditor, "after="+after), after)
		}
		assert.Empty(t, d.restOfFeed(t, auditor, all.Next).Events, "reading is not logged")

		for query, status := range map[string]int{
			"after=x": 400, "after=-2": 400, "after=1.5": 400, "after=99999999999999999999": 400, "after=" + all.Next[:len(all.Next)-1]: 400,
			"limit=0": 400, "wait=61": 400, "from=2026-01-01": 400, "after=" + strconv.Itoa(len(all.Events)): 409,
		} {
			name, _, _ := strings.Cut(query, "=")
			assert.Contains(t, bodyOf[apptest.Problem](t, status, do(t, auditor, "GET /audit/events?"+query, "")).Detail, name)
		}
	})
}

func TestFeedPagesAreBounded(t *testing.T) {
	d := newDoor(t)
	auditor := d.as("auditor")
	for range 200 {
		d.Propose("customer", "no_such_tool", "{}")
	}
	small := d.restOfFeed(t, auditor, "")
	assert.Len(t, feedPage(t, auditor, "").Events, 50)
	assert.Len(t, feedPage(t, auditor, "limit=1000").Events, 200)

	const large = 5 // of 400 kB each, since a call has its arguments twice
	for i := range large {
		d.Propose("customer", "send_email", `{"body":"`+strings.Repeat(strconv.Itoa(i), 200_000)+`"}`)
	}
	assert.Len(t, d.restOfFeed(t, auditor, small.Next).Events, large)
	assert.Len(t, feedPage(t, auditor, "after="+small.Next).Events, 3)
}

func TestASealWakesEveryReplica(t *testing.T) {
	t.Parallel()
	one := door{apptest.New(t, dbtest.Postgres(t))}
	two := one.Replica()
	sealed := two.DB.Hub.Subscribe(live.Sealed)
	defer sealed.Close()
	apptest.Eventually(t, "the other replica hears of a seal", func() bool {
		one.Propose("customer", "no_such_tool", "{}")
		require.NoError(t, one.Audit.Seal(t.Context()))
		return len(sealed.C) > 0
	})
}

// It is not parallel, so that the only request that waits is its own.
func TestWhatEndsAWaitForTheFeed(t *testing.T) {
	waitingFeed := regexp.MustCompile(`\[select\]:\n.*live\.Wait.*\n.*\n.*\(\*Log\)\.Feed`)
	for name, tc := range map[string]struct {
		happen func(door)
		status int
		holds  string
	}{
		"an event":     {func(d door) { d.Propose("customer", "send_wire", `{"amount":1}`) }, 200, "call.proposed"},
		"a shutdown":   {func(d door) { require.NoError(d.T, d.Stop()) }, 200, `"events":[]`},
		"a lost role":  {func(d door) { d.SetRoles("auditor", "customer") }, 403, "Only an auditor"},
		"a lost token": {func(d door) { d.Disable("auditor") }, 401, "unauthenticated"},
	} {
		t.Run(name, func(t *testing.T) {
			d := door{apptest.New(t, dbtest.SQLite(t))}
			auditor := d.as("auditor")
			end := d.restOfFeed(t, auditor, "").Next
			answer := later(func() (apptest.Reply, error) {
				return auditor.Do(t.Context(), http.MethodGet, "/audit/events?wait&after="+end, nil)
			})
			apptest.Eventually(t, "the request waits", func() bool {
				var stacks strings.Builder
				require.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
				return waitingFeed.MatchString(stacks.String())
			})
			tc.happen(d)
			reply := ok(answer())(t)
			assert.Equal(t, tc.status, reply.Status)
			assert.Contains(t, string(reply.Body), tc.holds)
		})
	}
}

func TestFeedAfterARestoreSaysHowToGoOn(t *testing.T) {
	onBoth(t, "", func(t *testing.T, d door) {
		auditor := d.as("auditor")
		kept := d.restOfFeed(t, auditor, "")
		require.NoError(t, d.Stop())
		backup := d.Database.Copy(t)
		d.Restart()
		for range 5 {
			d.Propose("customer", "no_such_tool", "{}")
		}
		lost := d.restOfFeed(t, auditor, kept.Next)
		require.NoError(t, d.Stop())
		d.Database = backup
		d.Restart()
		ok(d.Restored(t.Context()))(t)

		for _, state := range []string{"while the log is shorter", "once the seq is taken again"} {
			problem := bodyOf[apptest.Problem](t, http.StatusConflict, do(t, auditor, "GET /audit/events?wait=1&after="+lost.Next, ""))
			assert.Equal(t, "after", problem.Field, state)
			assert.Equal(t, "after="+kept.Next, regexp.MustCompile(`after=[\w-]+`).FindString(problem.Detail), state)
			for range 6 {
				d.Propose("customer", "no_such_tool", "{}")
			}
			require.NoError(t, d.Audit.Seal(t.Context()))
		}
		want := packEvents(t, auditor)
		assert.Equal(t, want, append(kept.Events, d.restOfFeed(t, auditor, kept.Next).Events...))
	})
}
