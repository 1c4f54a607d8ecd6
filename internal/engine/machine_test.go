package engine_test

import (
	"cmp"
	"fmt"
	"maps"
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
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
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
			ran := map[string]int{}
			rapid.Check(t, func(rt *rapid.T) {
				m := newMachine(t, database(t))
				defer func() { require.NoError(rt, m.Stop()) }()
				m.open(rt)
				rt.Repeat(map[string]func(*rapid.T){"": m.check, "step": m.step})
				m.finish(rt)
				m.count(ran)
				report, err := m.Audit.Verify(t.Context(), proof.Trust{}, audit.VerifyOptions{Authority: true})
				require.NoError(rt, err)
				require.Empty(rt, report.Authority.Failures, "an honest log passes")
			})
			require.Positive(t, ran["reviewed"])
			t.Logf("calls that ran: %v", ran)
		})
	}
}

// machine is the gate beside the model.
type machine struct {
	*apptest.Stack
	model
	conversations []string
	executions    int
	opening       int // how many calls open made
}

func newMachine(t *testing.T, db dbtest.Database) *machine {
	m := &machine{model: model{policy: policy{2000, 50000, 1, "keep"}, role: apptest.Users()}}
	maps.Copy(m.role, map[string]string{"eu": "eu-manager", "eu2": "eu-manager", "us": "us-manager", "deputy": "deputy"})
	m.Stack = apptest.NewTeams(t, db, m.policy.yaml())
	m.Model.Respond(func(r llmtest.Request) (step llmtest.Step) {
		refunds, asked := strings.CutPrefix(r.Last().Text, "Refund")
		if step.Text = "Done."; asked {
			for arguments := range strings.FieldsSeq(refunds) {
				step.Calls = append(step.Calls, llmtest.Call{Name: "issue_refund", Arguments: arguments})
			}
		}
		return step
	})
	return m
}

// open uses a loan, a standing approval and an escalation once each, so that the random steps start with all in play.
func (m *machine) open(t *rapid.T) {
	m.tryLoan(t, "eu", "deputy")
	for _, turn := range []struct {
		order, name string
		standing    bool
	}{{"EU-2", "deputy", false}, {"A1", "director", false}, {"EU-1", "eu", true}, {"EU-1", "", false}} {
		asked := claimed{turn.order, 7000}
		m.proposed(t, m.Propose("customer", "issue_refund", asked.json()), "customer", asked)
		c := m.calls[len(m.calls)-1]
		if m.escalate(t); turn.name != "" {
			m.try(t, c, attempt{turn.name, apptest.Approve(), asked}, turn.standing)
		}
		m.check(t)
		require.True(t, c.ran)
	}
	m.opening = len(m.calls)
}

// count adds up how the calls of the random steps came to run.
func (m *machine) count(ran map[string]int) {
	for _, c := range m.calls[m.opening:] {
		for how, so := range map[string]bool{
			"reviewed": !c.allowed, "escalated": c.escalated, "under a standing approval": c.covered, "commented on": c.comments > 0,
			"by a loan": slices.ContainsFunc(c.approvers, func(a approver) bool { return a.lender != "" }),
		} {
			if c.ran && so {
				ran[how]++
			}
		}
	}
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
		"lend": m.lend, "end loan": m.endLoan, "revoke": m.revoke, "comment": m.comment, "repeat": m.repeat,
	}
	often := slices.Repeat([]string{"decide", "decide", "decide", "decide", "race", "message", "propose"}, 3)
	often = append(often, "lend", "lend", "lend", "end loan", "revoke", "comment", "comment", "repeat", "repeat", "repeat")
	steps[evenly(append(often, "dismiss", "wait", "stop", "stop", "configure", "configure", "roles")).Draw(t, "step")](t)
}

func claims() *rapid.Generator[claimed] {
	return rapid.Custom(func(t *rapid.T) claimed {
		return claimed{
			evenly([]string{"EU-1", "EU-1", "EU-1", "EU-2", "EU-2", "US-1", "US-1", "A1"}).Draw(t, "order"),
			evenly([]int{5000, 2001, 20000, 9000, 20001, 2000, 100, 60000, 9001, 7000, 6500}).Draw(t, "amount"),
		}
	})
}

func people() *rapid.Generator[string] {
	return evenly([]string{"eu", "eu", "eu", "eu", "eu2", "eu2", "us", "us", "us", "deputy", "deputy", "director", "director", "director2", "customer", "admin", "auditor"})
}

func (m *machine) proposed(t *rapid.T, stored approval.Call, requester string, asked claimed) {
	c := &agreed{
		claimed: asked, id: stored.ID, requester: requester, agent: stored.Agent, revision: 1, needed: m.policy.needs(asked.amount),
		allowed: asked.amount <= m.policy.reviewAbove, vetoed: m.stopped || asked.amount > m.policy.blockAbove || stored.Decision == approval.Blocked,
	}
	if !c.allowed && !c.vetoed {
		m.cover(c)
	}
	require.Equal(t, c.covered, stored.Decision == approval.Approved, "a standing approval covers just what it was given for")
	m.calls = append(m.calls, c)
}

func (m *machine) message(t *rapid.T) {
	m.say(t, rapid.SliceOfN(claims(), 1, 3).Draw(t, "refunds")[evenly([]int{0, 0, 0, 1}).Draw(t, "fewer"):]...)
}

func (m *machine) say(t *rapid.T, asked ...claimed) {
	conversation, text := evenly(append([]string{""}, m.conversations...)).Draw(t, "conversation"), "Refund"
	for _, refund := range asked {
		text += " " + refund.json()
	}
	run := m.Say("customer", conversation, text)
	if conversation == "" {
		m.conversations = append(m.conversations, run.ConversationID)
	}
	require.Len(t, run.Calls, len(asked))
	for i, c := range run.Calls {
		m.proposed(t, c, "customer", asked[i])
	}
}

func (m *machine) propose(t *rapid.T) {
	requester, asked := evenly([]string{"customer", "customer", "eu"}).Draw(t, "requester"), claims().Draw(t, "refund")
	m.proposed(t, m.Propose(requester, "issue_refund", asked.json()), requester, asked)
}

// repeat asks for a call like one that was approved, which a standing approval may cover.
func (m *machine) repeat(t *rapid.T) {
	approved := slices.DeleteFunc(slices.Clone(m.calls), func(c *agreed) bool { return len(c.approvers) == 0 })
	if len(approved) == 0 {
		t.Skip("no approval")
	}
	like := evenly(approved).Draw(t, "like")
	asked := claimed{like.order, evenly([]int{7000, 9000, 9001}).Draw(t, "amount")}
	if like.agent == "support" {
		m.say(t, asked)
		return
	}
	m.proposed(t, m.Propose(like.requester, "issue_refund", asked.json()), like.requester, asked)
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

// reviewer returns mostly someone who could review the call.
func (m *machine) reviewer(t *rapid.T, c *agreed) string {
	able := slices.DeleteFunc(slices.Sorted(maps.Keys(m.role)), func(name string) bool {
		_, may := m.authority(name, c, c.claimed)
		return !may
	})
	if len(able) == 0 || evenly([]bool{false, false, true}).Draw(t, "anyone") {
		return people().Draw(t, "person")
	}
	return evenly(able).Draw(t, "person")
}

func (m *machine) attempts(c *agreed) *rapid.Generator[attempt] {
	return rapid.Custom(func(t *rapid.T) attempt {
		a := attempt{name: m.reviewer(t, c), after: c.claimed}
		a.review.Action = evenly([]approval.Action{approval.Approve, approval.Edit, approval.Approve, approval.Approve, approval.Reject}).Draw(t, "action")
		a.review.Revision = c.revision + evenly([]int{0, 0, 0, 0, 0, 0, 0, 0, -1, 1}).Draw(t, "seen")
		if a.review.Action == approval.Edit {
			a.after = claims().Filter(func(other claimed) bool { return other != c.claimed }).Draw(t, "refund")
			a.review.Arguments = []byte(a.after.json())
		}
		return a
	})
}

// expect requires that the gate accepts what the model does, and refuses the rest.
func expect(t *rapid.T, accepted bool, err error) bool {
	if accepted {
		require.NoError(t, err)
	} else {
		require.NotEmpty(t, approval.CodeOf(err), "expected a refusal, got %v", err)
	}
	return accepted
}

func (m *machine) decide(t *rapid.T) {
	c := m.pick(t)
	a := m.attempts(c).Draw(t, "attempt")
	m.try(t, c, a, a.review.Action == approval.Approve && evenly([]bool{false, false, true}).Draw(t, "standing"))
}

func (m *machine) try(t *rapid.T, c *agreed, a attempt, standing bool) {
	if standing {
		a.review.Standing = &engine.NewStanding{For: "8h", UpTo: approval.Amount(strconv.Itoa(standingUpTo)), Uses: new(standingUses)}
	}
	may := m.Call(c.id).Decision == approval.Pending && m.permits(c, a)
	if !expect(t, may, decide(m.Stack, a.name, c.id, a.review)) {
		return
	}
	m.accept(c, a)
	if a.review.Standing != nil {
		s := standingOf(m.Stack, "auditor")[0]
		m.standing = append(m.standing, &given{s.ID, a.name, *c, standingUses, m.DB.Now().Add(8 * time.Hour)})
	}
}

func (m *machine) revoke(t *rapid.T) {
	if len(m.standing) == 0 {
		t.Skip("no standing approval")
	}
	g, name := evenly(m.standing).Draw(t, "standing approval"), people().Draw(t, "person")
	_, err := m.Engine.Revoke(t.Context(), m.Actor(name), g.id)
	if expect(t, name == g.by || name != g.like.requester && m.entitled(name, false, claimed{g.like.order, standingUpTo}), err) {
		m.standing = slices.DeleteFunc(m.standing, func(other *given) bool { return other == g })
	}
}

func (m *machine) lend(t *rapid.T) {
	m.tryLoan(t, people().Draw(t, "lender"), evenly([]string{"us", "deputy", "us", "deputy", "eu", "customer"}).Draw(t, "borrower"))
}

func (m *machine) tryLoan(t *rapid.T, by, to string) {
	until := m.DB.Now().Add(8 * time.Hour)
	loan, err := m.Engine.Lend(t.Context(), m.Actor(by), engine.NewLoan{To: apptest.Email(to), Until: until})
	if expect(t, m.mayLend(by, to), err) {
		m.loans = append(m.loans, lent{loan.ID, by, to, m.role[by], until})
	}
}

func (m *machine) endLoan(t *rapid.T) {
	if len(m.loans) == 0 {
		t.Skip("no loan")
	}
	l, name := evenly(m.loans).Draw(t, "loan"), people().Draw(t, "person")
	if expect(t, name == l.by || name == l.to || name == "admin", endLoan(m.Stack, name, l.id)) {
		m.loans = slices.DeleteFunc(m.loans, func(other lent) bool { return other == l })
	}
}

const remark = "What was in the parcel?"

func (m *machine) comment(t *rapid.T) {
	c := m.pick(t)
	name := evenly([]string{c.requester, people().Draw(t, "person")}).Draw(t, "side")
	_, reviews := m.authority(name, c, c.claimed)
	if expect(t, m.Call(c.id).Decision == approval.Pending && (reviews || name == c.requester), comment(m.Stack, name, c.id, remark)) {
		c.comments++
	}
}

// race has several people decide one call at once, during a reload. Whatever order
// the record gives them, each that was accepted must have been in order at its turn.
func (m *machine) race(t *rapid.T) {
	c := m.pick(t)
	before := m.Call(c.id)
	tries := rapid.SliceOfN(m.attempts(c).Filter(func(a attempt) bool { return a.review.Revision <= c.revision }), 2, 5).Draw(t, "attempts")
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
	m.lapse(m.DB.Now())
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
			evenly([]int{1, 1, 2}).Draw(t, "approvals"), evenly([]string{"keep", "dismiss"}).Draw(t, "on new message"),
		}
	})
}

func (m *machine) configure(t *rapid.T) {
	before := m.policy
	if m.policy = policies().Draw(t, "policy"); m.policy.reviewAbove != before.reviewAbove || m.policy.approvals != before.approvals {
		m.standing = nil
	}
	if evenly([]bool{true, true, false}).Draw(t, "reload") {
		m.Reload(m.policy.yaml())
	} else {
		m.Restart(m.policy.yaml())
	}
}

func (m *machine) roles(t *rapid.T) {
	name := evenly([]string{"director", "eu", "us", "deputy", "customer"}).Draw(t, "person")
	m.role[name] = evenly([]string{"eu-manager", "us-manager", "customer", "director"}).Draw(t, "role")
	m.SetRoles(name, m.role[name])
	m.lapse(m.DB.Now())
}

// escalate does at once what the gate's jobs would, and requires that just the calls that are due are escalated.
func (m *machine) escalate(t *rapid.T) {
	for _, c := range m.calls {
		if stored := attend(m.Stack, c.id); stored.Decision == approval.Pending {
			m.attend(c)
			c.escalated = c.escalated || m.DB.Now().Sub(stored.RequestedAt) >= 4*time.Hour
			require.Equal(t, c.escalated, !stored.EscalatedAt.IsZero())
		}
	}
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
	m.escalate(t)
	stored := m.settled(t)
	for _, execution := range m.Shop.Ledger()[m.executions:] {
		m.executions++
		c := m.calls[slices.IndexFunc(m.calls, func(c *agreed) bool { return c.id == execution.Key })]
		require.False(t, c.vetoed || m.stopped || c.amount > m.policy.blockAbove, "closed by default")
		require.True(t, c.allowed || len(c.approvers) >= max(c.needed, m.policy.needs(c.amount)), "closed by default")
		require.Equal(t, c.json(), execution.Body, "what was shown is what runs")
		require.False(t, c.ran, "at most once")
		for _, a := range c.approvers {
			anyReviewer := len(stored[c.id].ReviewerRoles) == 0 // it was edited to what the rules allow
			require.True(t, m.entitled(cmp.Or(a.lender, a.name), c.escalated || anyReviewer, c.claimed), "only the entitled decide")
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
		require.Equal(t, []any{is.Decision, is.Outcome, is.Arguments, is.EscalatedAt}, []any{log.Decision, log.Outcome, log.Arguments, log.EscalatedAt})
		require.Equal(t, []any{len(is.Reviews), c.comments, c.team()}, []any{len(log.Reviews), len(log.Comments), log.Team})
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
	for _, request := range m.Model.Requests() {
		require.NotContains(t, string(request.Body), remark)
	}
}
