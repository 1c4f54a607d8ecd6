//go:build unix

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/program"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

var (
	stormCycles = flag.Int("storm.cycles", 150, "approval cycles in the storm")
	stormWave   = flag.Int("storm.wave", 25, "cycles between two faults of a server or the database")
	stormSeed   = flag.Uint64("storm.seed", 1, "seed of the storm's requests and faults")
)

const (
	stormClients = 48
	unattended   = 9000 // an amount that no reviewer answers
	// stormConfig takes the amount above which a refund is large.
	stormConfig = `
providers: {main: {timeout: 3s}}
tools:
  issue_refund:
    timeout: 2s
    http:
      outcome:
        failed: response.body.status == "failed"
        accepted: response.body.status == "pending"
        poll: {url: "${SHOP_URL}/facts/{{ response.body.id }}", every: 1s, for: 1d}
rules:
  - {name: unattended, tools: [issue_refund], when: args.amount == 9000, then: review, ttl: 2s}
  - {name: large, tools: [issue_refund], when: total > %d, total: {per: args.order, within: 1h}, then: review}
  - {name: routine, tools: [issue_refund], then: allow}`
)

// storm is approval cycles with racing reviewers, while the model and the tool
// misbehave, and the faults of storm_faults_test.go strike.
type storm struct {
	*installation
	postgres *dbtest.Server // nil on SQLite
	proxy    *dbtest.Proxy  // between it and the servers
	log      *serverLog
	reloads  int
	servers  []*program.Server
	urls     []string

	mu       sync.Mutex
	dice     *rand.Rand
	receipts map[string][]approval.Review // by call: the decisions that were acknowledged
	refunds  map[string]stormRefund       // by call
	kills    int
	figures  map[string]int
}

func TestStorm(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		(&storm{installation: install(t, dbtest.SQLite(t), stormRules(0))}).run(t, 1)
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		dbtest.NeedPostgres(t)
		postgres, err := dbtest.StartServer()
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, postgres.Close()) })
		url, err := postgres.NewDatabase()
		require.NoError(t, err)
		s := &storm{installation: install(t, dbtest.Database{Dir: t.TempDir(), URL: url}, stormRules(0)), postgres: postgres}
		s.proxy = s.Database.Proxy(t)
		s.site.Database = s.proxy.URL
		s.run(t, 2)
	})
}

func (s *storm) run(t *testing.T, replicas int) {
	s.dice, s.figures = rand.New(rand.NewPCG(*stormSeed, 0)), map[string]int{}
	s.receipts, s.refunds = map[string][]approval.Review{}, map[string]stormRefund{}
	s.keepLog(t)
	s.Model.Respond(s.model)
	s.Shop.Handle("issue_refund", s.tool)
	s.Shop.Handle("facts", s.poll) // the path that stays off the ledger
	for range replicas {
		server := s.serve("")
		s.servers, s.urls = append(s.servers, server), append(s.urls, server.URL)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute+time.Duration(*stormCycles)*time.Second)
	defer cancel()
	clients, ctx := errgroup.WithContext(ctx)
	clients.SetLimit(stormClients)
	faults := s.faults()
	for first := 0; first < *stormCycles && ctx.Err() == nil; first += *stormWave {
		wave := min(*stormWave, *stormCycles-first)
		finished := make(chan struct{}, wave)
		for n := first + 1; n <= first+wave; n++ {
			clients.Go(func() error {
				defer func() { finished <- struct{}{} }()
				if err := s.cycle(ctx, int64(n)); err != nil {
					return fmt.Errorf("cycle %d: %w", n, err)
				}
				return nil
			})
		}
		<-finished // the rest of the wave is now at every stage
		faults[first / *stormWave % len(faults)]()
	}
	require.NoError(t, clients.Wait())
	s.finishPolls(t)
	for _, server := range s.servers {
		require.NoError(t, server.Terminate())
	}
	s.check(t)
	t.Logf("seed %d, %d cycles: %v", *stormSeed, *stormCycles, s.figures)
}

// keepLog shows the end of the servers' log, and only if the test fails.
func (s *storm) keepLog(t *testing.T) {
	s.log = &serverLog{}
	s.site.Log = s.log
	t.Cleanup(func() {
		if text := s.log.String(); t.Failed() {
			t.Log(text[max(len(text)-16<<10, 0):])
		}
	})
}

func (s *storm) roll(sides int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dice.IntN(sides)
}

func (s *storm) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.figures[what]++
}

// model asks for the refund whose arguments are the message.
func (s *storm) model(r llmtest.Request) llmtest.Step {
	step := llmtest.Step{Text: "All done."}
	if r.Last().Role == "user" && strings.HasPrefix(r.Last().Text, "{") { // and not the gate's update on an accepted call
		step.Calls = []llmtest.Call{{Name: "issue_refund", Arguments: r.Last().Text}}
	}
	switch s.roll(30) {
	case 0:
		step.Status = http.StatusInternalServerError
	case 1:
		step.CutOff = true
	case 2:
		step.Wait = make(chan struct{})
	default:
		return step
	}
	s.count("model faults")
	return step
}

// insist repeats a request, at any server, until it is accepted or refused.
func insist[T any](ctx context.Context, s *storm, name string, request func(apptest.Client) (T, error)) (T, error) {
	for {
		v, err := request(apptest.Client{URL: s.urls[s.roll(len(s.urls))], Token: s.tokens[name]})
		if problem, ok := errors.AsType[*apptest.Problem](err); err == nil || ok && problem.Status < http.StatusInternalServerError {
			return v, err
		}
		select {
		case <-ctx.Done():
			return v, errors.Join(ctx.Err(), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func refundOf(cycle int64, amount int) string {
	return fmt.Sprintf(`{"order":"N%d","amount":%d}`, cycle, amount)
}

// cycle takes one refund to its end, through the chat agent or from outside.
func (s *storm) cycle(ctx context.Context, n int64) error {
	dice := rand.New(rand.NewPCG(*stormSeed, uint64(n)))
	amount, key := 5000, fmt.Sprint(n)
	if odd := dice.IntN(20); odd < 2 {
		amount = []int{150, unattended}[odd]
	}
	if dice.IntN(4) == 0 {
		call, err := insist(ctx, s, "customer", func(c apptest.Client) (approval.Call, error) {
			return c.WithKey(key).Propose(ctx, apptest.NewCall{Agent: "billing", Tool: "issue_refund", Arguments: approval.Arguments(refundOf(n, amount))})
		})
		if err != nil {
			return err
		}
		return s.race(ctx, n, call)
	}
	run, err := insist(ctx, s, "customer", func(c apptest.Client) (approval.Run, error) {
		return c.WithKey(key).Send(ctx, apptest.NewRun{Agent: "support", Message: refundOf(n, amount)})
	})
	for err == nil && run.Status != approval.RunCompleted {
		id := run.ID
		switch run.Status {
		case approval.RunPaused:
			err = s.race(ctx, n, run.Calls[0])
		case approval.RunResumed, approval.RunExpired:
			id = run.ContinuedBy
		case approval.RunFailed:
			_, err = insist(ctx, s, "customer", func(c apptest.Client) (approval.Run, error) { return c.Retry(ctx, id) })
			err = unless(approval.Conflict, err)
		}
		if err == nil {
			run, err = insist(ctx, s, "customer", func(c apptest.Client) (approval.Run, error) { return c.Waiting().Run(ctx, id) })
		}
	}
	return err
}

// unless drops the refusal that the repeat of an unanswered request may get.
func unless(code approval.Code, err error) error {
	if approval.CodeOf(err) == code {
		return nil
	}
	return err
}

// race has three reviewers decide a held call at once, and waits for its outcome.
func (s *storm) race(ctx context.Context, n int64, call approval.Call) error {
	var reviewers errgroup.Group
	for _, name := range []string{"manager", "manager2", "director"} {
		if call.Rule != "large" {
			break
		}
		d := []engine.NewReview{apptest.Approve(), apptest.Approve(), apptest.Approve(), apptest.Edit(refundOf(n, 1800)), apptest.Reject("No.")}[s.roll(5)]
		reviewers.Go(func() error {
			_, err := insist(ctx, s, name, func(c apptest.Client) (approval.Call, error) { return c.Decide(ctx, call.ID, d) })
			if err == nil {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.receipts[call.ID] = append(s.receipts[call.ID], approval.Review{Reviewer: apptest.Email(name), Action: d.Action})
			}
			return unless(approval.AlreadyDecided, err)
		})
	}
	err := reviewers.Wait()
	for id := call.ID; err == nil && !call.Outcome.Answered(); {
		call, err = insist(ctx, s, "customer", func(c apptest.Client) (approval.Call, error) { return c.Waiting().Call(ctx, id) })
	}
	return err
}

// check holds the tool's ledger and the reviewers' receipts against the exported log.
func (s *storm) check(t *testing.T) {
	sent, orders := map[string]string{}, map[string]bool{}
	for _, execution := range s.Shop.Ledger() {
		order, _, _ := strings.Cut(execution.Body, ",")
		assert.False(t, orders[order], "sent twice: %s", execution.Body)
		sent[execution.Key], orders[order] = execution.Body, true
		s.count("tool requests")
	}
	exported, err := s.site.Run("export", "--format", "jsonl")
	require.NoError(t, err)
	calls := decodeCalls(t, strings.NewReader(exported))
	for _, c := range calls {
		s.checkCall(t, c, sent[c.ID])
		delete(sent, c.ID)
	}
	s.checkRefunds(t, calls)
	assert.Equal(t, *stormCycles, len(calls), "one call for each cycle")
	assert.Empty(t, sent, "requests that the log does not have")

	var unfinished int
	require.NoError(t, s.Database.Raw(t).QueryRow(`
		SELECT (SELECT count(*) FROM runs WHERE status NOT IN ('completed', 'resumed', 'expired'))
			+ (SELECT count(*) FROM calls WHERE outcome IN ('waiting', 'running', 'accepted'))`).Scan(&unfinished))
	assert.Zero(t, unfinished)
	said, err := s.site.Run("verify", "--authority")
	assert.NoError(t, err)
	assert.Contains(t, said, "Every held call that ran had its approvals.")
}

func (s *storm) checkCall(t *testing.T, c approval.Call, sent string) {
	s.count(string(c.Decision))
	s.count(string(c.Outcome))
	assert.True(t, c.Outcome.Final(), c.ID)
	if sent != "" {
		assert.True(t, c.Decision.Permits() && (c.Amount == "150" && c.Rule == "routine" || len(c.Approvals()) == 1), "%s ran without approval", c.ID)
		assert.EqualValues(t, c.Arguments, sent)
	}
	if c.Outcome != approval.Unknown {
		// A server that was frozen between its claim and its request wakes too late to send it.
		unsent := c.Outcome == approval.NotRun || c.Outcome == approval.Failed && strings.HasPrefix(c.Result, "Nothing was sent")
		assert.Equal(t, unsent, sent == "", "%s is logged as %s: %s", c.ID, c.Outcome, c.Result)
	}
	for _, receipt := range s.receipts[c.ID] {
		require.Len(t, c.Reviews, 1)
		assert.Equal(t, receipt, approval.Review{Reviewer: c.Reviews[0].Reviewer, Action: c.Reviews[0].Action})
	}
}
