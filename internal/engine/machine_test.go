package engine_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

// TestGuaranteesHoldAfterEveryStep drives the gate at random beside a model of
// what people were entitled to and agreed to, and compares the ledger with that.
func TestGuaranteesHoldAfterEveryStep(t *testing.T) {
	for name, database := range map[string]func(testing.TB) dbtest.Database{"sqlite": dbtest.SQLite, "postgres": dbtest.Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database(t) // skips here, outside rapid, if it is not installed
			reviewedAndRun := 0
			rapid.Check(t, func(rt *rapid.T) {
				m := newMachine(t, database(t))
				defer func() { require.NoError(rt, m.Stop()) }()
				rt.Repeat(map[string]func(*rapid.T){"": m.check, "step": m.step})
				m.finish(rt)
				for _, c := range m.calls {
					if c.ran && !c.allowed {
						reviewedAndRun++
					}
				}
			})
			require.Positive(t, reviewedAndRun)
			t.Logf("%d calls ran after review", reviewedAndRun)
		})
	}
}

type policy struct {
	reviewAbove, blockAbove, approvals int
	onNewMessage                       string
}

func (p policy) yaml() string {
	return fmt.Sprintf(`
agents: {support: {on_new_message: %s}}
approvals: {ttl: 10h}
rules:
  - {name: never, tools: [issue_refund], when: args.amount > %d, then: block}
  - {name: large, tools: [issue_refund], when: args.amount > %d, then: review, approvals: %d}
  - {name: routine, tools: [issue_refund], then: allow}`, p.onNewMessage, p.blockAbove, p.reviewAbove, p.approvals)
}

func (p policy) needs(amount int) int {
	if amount > p.reviewAbove {
		return p.approvals
	}
	return 1
}

// agreed is what the model knows of a call.
type agreed struct {
	id, requester            string
	amount, revision, needed int
	approvers                []string
	allowed, vetoed, ran     bool
}

type machine struct {
	*apptest.Stack
	policy        policy
	role          map[string]string
	stopped       bool
	calls         []*agreed
	conversations []string
	executions    int
}

func newMachine(t *testing.T, db dbtest.Database) *machine {
	m := &machine{policy: policy{2000, 50000, 1, "keep"}, role: apptest.Users()}
	m.Stack = apptest.New(t, db, m.policy.yaml())
	m.Model.Respond(func(r llmtest.Request) (step llmtest.Step) {
		amounts, asked := strings.CutPrefix(r.Last().Text, "Refund")
		if step.Text = "Done."; asked {
			for amount := range strings.FieldsSeq(amounts) {
				step.Calls = append(step.Calls, apptest.Refund(amount))
			}
		}
		return step
	})
	return m
}

// evenly draws each value as often as it is listed; rapid itself favours the first.
func evenly[T any](values []T) *rapid.Generator[T] {
	return rapid.Custom(func(t *rapid.T) T {
		n := 0
		for range 8 {
			if n *= 2; rapid.Bool().Draw(t, "bit") {
				n++
			}
		}
		return values[n%len(values)]
	})
}

func (m *machine) step(t *rapid.T) {
	steps := map[string]func(*rapid.T){
		"decide": m.decide, "message": m.message, "propose": m.propose, "dismiss": m.dismiss,
		"wait": m.wait, "stop": m.stop, "configure": m.configure, "roles": m.roles, "race": m.race,
	}
	often := slices.Repeat([]string{"decide", "decide", "decide", "race", "message", "propose"}, 3)
	steps[evenly(append(often, "dismiss", "wait", "stop", "stop", "configure", "configure", "roles")).Draw(t, "step")](t)
}

func amounts() *rapid.Generator[int] {
	return evenly([]int{5000, 2001, 20000, 9000, 20001, 2000, 100, 60000})
}

func (m *machine) entitled(name string, amount int) bool {
	return m.role[name] == "director" || m.role[name] == "manager" && amount <= 20000
}

func (m *machine) proposed(id, requester string, amount int) {
	m.calls = append(m.calls, &agreed{
		id: id, requester: requester, amount: amount, revision: 1, needed: m.policy.needs(amount),
		allowed: amount <= m.policy.reviewAbove, vetoed: m.stopped || amount > m.policy.blockAbove,
	})
}

func (m *machine) message(t *rapid.T) {
	conversation := evenly(append([]string{""}, m.conversations...)).Draw(t, "conversation")
	asked, text := rapid.SliceOfN(amounts(), 1, 3).Draw(t, "amounts")[evenly([]int{0, 0, 0, 1}).Draw(t, "fewer"):], "Refund"
	for _, amount := range asked {
		text += " " + strconv.Itoa(amount)
	}
	run := m.Say("customer", conversation, text)
	if conversation == "" {
		m.conversations = append(m.conversations, run.ConversationID)
	}
	require.Len(t, run.Calls, len(asked))
	for i, c := range run.Calls {
		m.proposed(c.ID, "customer", asked[i])
	}
}

func (m *machine) propose(t *rapid.T) {
	requester, amount := evenly([]string{"customer", "manager"}).Draw(t, "requester"), amounts().Draw(t, "amount")
	m.proposed(m.Propose(requester, "issue_refund", apptest.RefundOf(strconv.Itoa(amount))).ID, requester, amount)
}

// pick returns a call: mostly one that waits, sometimes any.
func (m *machine) pick(t *rapid.T) *agreed {
	calls := m.calls
	if evenly([]bool{true, true, true, true, false}).Draw(t, "waiting") {
		calls = slices.DeleteFunc(slices.Clone(calls), func(c *agreed) bool { return m.Call(c.id).Decision != approval.Pending })
	}
	if len(calls) == 0 {
		t.Skip("no call")
	}
	return calls[rapid.IntRange(0, len(calls)-1).Draw(t, "call")]
}

// attempt is one person's try at deciding a call.
type attempt struct {
	name   string
	review engine.NewReview
	amount int // that the call would have after it
}

func attempts(c *agreed) *rapid.Generator[attempt] {
	return rapid.Custom(func(t *rapid.T) attempt {
		a := attempt{amount: c.amount}
		a.name = evenly([]string{"director", "manager", "director2", "manager2", "director", "manager", "customer", "admin", "auditor"}).Draw(t, "person")
		a.review.Action = evenly([]approval.Action{approval.Approve, approval.Edit, approval.Approve, approval.Reject}).Draw(t, "action")
		a.review.Revision = c.revision + evenly([]int{0, 0, 0, 0, 0, 0, -1, 1}).Draw(t, "seen")
		if a.review.Action == approval.Edit {
			a.amount = amounts().Filter(func(n int) bool { return n != c.amount }).Draw(t, "amount")
			a.review.Arguments = []byte(apptest.RefundOf(strconv.Itoa(a.amount)))
		}
		return a
	})
}

// permits reports whether the attempt is in order for a call that is pending.
func (m *machine) permits(c *agreed, a attempt) bool {
	may := a.name != c.requester && m.entitled(a.name, c.amount) && max(a.review.Revision, 1) == c.revision
	if a.review.Action == approval.Reject {
		return may
	}
	twice := a.review.Action == approval.Approve && slices.Contains(c.approvers, a.name)
	return may && !twice && !m.stopped && a.amount <= m.policy.blockAbove && m.entitled(a.name, a.amount)
}

func (m *machine) accept(c *agreed, a attempt) {
	switch a.review.Action {
	case approval.Reject:
		c.vetoed = true
	case approval.Edit:
		c.amount, c.revision, c.approvers, c.needed = a.amount, c.revision+1, []string{a.name}, m.policy.needs(a.amount)
	case approval.Approve:
		c.approvers, c.needed = append(c.approvers, a.name), max(c.needed, m.policy.needs(c.amount))
	}
}

func (m *machine) decide(t *rapid.T) {
	c := m.pick(t)
	a := attempts(c).Draw(t, "attempt")
	may := m.Call(c.id).Decision == approval.Pending && m.permits(c, a)
	err := decide(m.Stack, a.name, c.id, a.review)
	if !may {
		require.NotEmpty(t, approval.CodeOf(err), "expected a refusal, got %v", err)
		return
	}
	require.NoError(t, err)
	m.accept(c, a)
}

// race has several people decide one call at once, during a reload. Whatever order
// the record gives them, each that was accepted must have been in order at its turn.
func (m *machine) race(t *rapid.T) {
	c := m.pick(t)
	before := m.Call(c.id)
	tries := rapid.SliceOfN(attempts(c).Filter(func(a attempt) bool { return a.review.Revision <= c.revision }), 2, 5).Draw(t, "attempts")
	errs := make([]error, len(tries))
	var racing sync.WaitGroup
	for i, a := range tries {
		actor := m.Actor(a.name)
		racing.Go(func() { _, errs[i] = m.Engine.Decide(t.Context(), actor, c.id, a.review) })
	}
	// It makes a new version, which the last check judges afresh, and changes no verdict.
	m.Reload(fmt.Sprintf(`roles: {bystander_%d: {}}`, len(m.Events())))
	racing.Wait()

	var accepted []attempt
	for i, err := range errs {
		if err == nil {
			accepted = append(accepted, tries[i])
		} else {
			require.NotEmpty(t, approval.CodeOf(err), "expected a refusal, got %v", err)
		}
	}
	if before.Decision == approval.Pending && slices.ContainsFunc(tries, func(a attempt) bool { return m.permits(c, a) }) {
		require.NotEmpty(t, accepted, "one of those in order wins")
	}
	recorded := m.Call(c.id).Reviews[len(before.Reviews):]
	require.Len(t, recorded, len(accepted))
	for _, r := range recorded {
		i := slices.IndexFunc(accepted, func(a attempt) bool { return apptest.Email(a.name) == r.Reviewer && a.review.Action == r.Action })
		require.GreaterOrEqual(t, i, 0, "nobody made the review %+v", r)
		require.True(t, before.Decision == approval.Pending && !c.vetoed && len(c.approvers) < c.needed, "it was already decided")
		require.True(t, m.permits(c, accepted[i]), "%+v was not in order", accepted[i])
		m.accept(c, accepted[i])
		accepted = slices.Delete(accepted, i, i+1)
	}
}

func (m *machine) dismiss(t *rapid.T) {
	c := m.pick(t)
	var err error
	if runID := m.Call(c.id).RunID; runID != "" {
		_, err = m.Conversations.Dismiss(t.Context(), m.Actor(c.requester), runID)
	} else {
		_, err = m.Engine.Withdraw(t.Context(), m.Actor(c.requester), c.id)
	}
	require.NotEqual(t, approval.Pending, m.Call(c.id).Decision, err)
	c.vetoed = c.vetoed || err == nil
}

func (m *machine) wait(t *rapid.T) { m.pass(t, 3*time.Hour) }

func (m *machine) pass(t *rapid.T, d time.Duration) {
	m.Advance(d)
	for _, c := range m.calls {
		require.NoError(t, m.Engine.Expire(t.Context(), c.id))
		c.vetoed = c.vetoed || m.DB.Now().Sub(m.Call(c.id).RequestedAt) >= 10*time.Hour
	}
}

func (m *machine) stop(t *rapid.T) {
	wanted := evenly([]bool{false, false, false, true}).Draw(t, "stopped")
	switch {
	case wanted && !m.stopped:
		require.NoError(t, m.Engine.Stop(t.Context(), m.Actor("admin"), approval.StopTool, "issue_refund", "Incident."))
	case !wanted && m.stopped:
		require.NoError(t, m.Engine.Lift(t.Context(), m.Actor("admin"), approval.StopTool, "issue_refund"))
	}
	m.stopped = wanted
}

func policies() *rapid.Generator[policy] {
	return rapid.Custom(func(t *rapid.T) policy {
		return policy{
			evenly([]int{2000, 50, 6000}).Draw(t, "review above"), evenly([]int{50000, 8000}).Draw(t, "block above"),
			rapid.IntRange(1, 2).Draw(t, "approvals"), evenly([]string{"keep", "dismiss"}).Draw(t, "on new message"),
		}
	})
}

func (m *machine) configure(t *rapid.T) {
	m.policy = policies().Draw(t, "policy")
	if evenly([]bool{true, true, false}).Draw(t, "reload") {
		m.Reload(m.policy.yaml())
	} else {
		m.Restart(m.policy.yaml())
	}
}

func (m *machine) roles(t *rapid.T) {
	name := evenly([]string{"director", "manager", "customer"}).Draw(t, "person")
	m.role[name] = evenly([]string{"manager", "customer", "director"}).Draw(t, "role")
	m.SetRoles(name, m.role[name])
}

// settled returns every call once the gate has nothing more to do without a person.
func (m *machine) settled(t *rapid.T) map[string]approval.Call {
	calls := map[string]approval.Call{}
	for _, id := range m.conversations {
		var runs []approval.Run
		apptest.Eventually(m.T, "no run is at work", func() bool {
			runs, _ = m.Transcript("auditor", id)
			return !slices.ContainsFunc(runs, func(r approval.Run) bool {
				// A continuation that began during the reading is not among them.
				continued := r.ContinuedBy == "" || slices.ContainsFunc(runs, func(next approval.Run) bool { return next.ID == r.ContinuedBy })
				return r.Status.AtWork() || !continued
			})
		})
		for _, run := range runs {
			require.NotEqual(t, approval.RunFailed, run.Status, run.Error)
			require.Equal(t, run.Status == approval.RunPaused, len(run.PendingApprovals()) > 0)
			for _, c := range run.Calls {
				require.True(t, c.Outcome.Final() || run.Status == approval.RunPaused, "%s is left hanging", c.ID)
			}
		}
	}
	for _, c := range m.calls {
		if calls[c.id] = m.Call(c.id); calls[c.id].RunID == "" && calls[c.id].Decision != approval.Pending {
			calls[c.id] = m.Finished(c.id)
		}
	}
	return calls
}

func (m *machine) check(t *rapid.T) {
	stored := m.settled(t)
	for _, execution := range m.Shop.Ledger()[m.executions:] {
		m.executions++
		c := m.calls[slices.IndexFunc(m.calls, func(c *agreed) bool { return c.id == execution.Key })]
		require.False(t, c.vetoed || m.stopped || c.amount > m.policy.blockAbove, "closed by default")
		require.True(t, c.allowed || len(c.approvers) >= max(c.needed, m.policy.needs(c.amount)), "closed by default")
		require.Equal(t, apptest.RefundOf(strconv.Itoa(c.amount)), execution.Body, "what was shown is what runs")
		require.False(t, c.ran, "at most once")
		for _, name := range c.approvers {
			require.True(t, m.entitled(name, c.amount), "only the entitled decide")
		}
		c.ran = true
	}
	logged := map[string]approval.Call{}
	for _, e := range m.Events() {
		if e.Call != nil {
			logged[e.Call.ID] = *e.Call
		}
	}
	for _, c := range m.calls {
		is, log := stored[c.id], logged[c.id]
		require.Equal(t, c.ran, is.Outcome == approval.Succeeded, "nothing is lost")
		require.Equal(t, []any{is.Decision, is.Outcome, is.Arguments, len(is.Reviews)}, []any{log.Decision, log.Outcome, log.Arguments, len(log.Reviews)})
	}
}

// finish lets everything expire. The strict model then refuses any history in
// which a call has not exactly one result.
func (m *machine) finish(t *rapid.T) {
	m.pass(t, 10*time.Hour)
	m.check(t)
	for _, c := range m.calls {
		require.True(t, m.Call(c.id).Outcome.Final())
	}
	for _, id := range m.conversations {
		require.Equal(t, approval.RunCompleted, m.Say("customer", id, "Goodbye.").Status)
	}
}
