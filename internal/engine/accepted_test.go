package engine_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/engine"
)

// Polls go under /facts, which is off the ledger.
const refundsFinishLater = `
tools:
  issue_refund:
    parameters: {properties: {why: {type: string}}}
    http:
      body: {order: "{{ args.order }}", amount: "{{ args.amount }}"}
      outcome:
        failed: response.body.status == "failed"
        accepted: response.body.status != "succeeded"
        poll: {url: "${SHOP_URL}/facts/{{ response.body.id }}", every: 20ms, for: 1h}
rules:
  - {name: large, tools: [issue_refund], total: {per: args.order, within: 1d}, when: total > 2000, then: review}
  - {name: routine, tools: [issue_refund, lookup_order], then: allow}`

// reply is an answer of the shop's that a test can change.
type reply struct {
	body  atomic.Pointer[string] // empty for an error
	asked atomic.Int64
}

func replying(s *apptest.Stack, tool, body string) *reply {
	r := new(reply)
	r.set(body)
	s.Shop.Handle(tool, func(w http.ResponseWriter, _ *http.Request) {
		body, status := *r.body.Load(), http.StatusOK
		if r.asked.Add(1); body == "" {
			status = http.StatusInternalServerError
		}
		http.Error(w, body, status)
	})
	return r
}

func (r *reply) set(body string) { r.body.Store(&body) }

// askedAgain returns once an answer has been taken in, which the next request shows.
func (r *reply) askedAgain(t *testing.T) {
	before := r.asked.Load()
	apptest.Eventually(t, "the shop is asked again", func() bool { return r.asked.Load() > before+1 })
}

func refundIs(status string) string { return `{"id":"re_1","status":"` + status + `"}` }

// acceptRefunds returns what the shop says to polls.
func acceptRefunds(s *apptest.Stack) *reply {
	replying(s, "issue_refund", refundIs("pending"))
	return replying(s, "facts", refundIs("pending"))
}

func reaches(s *apptest.Stack, id string, outcome approval.Outcome) approval.Call {
	s.T.Helper()
	apptest.Eventually(s.T, "the call is "+string(outcome), func() bool { return s.Call(id).Outcome == outcome })
	return s.Call(id)
}

func refund(s *apptest.Stack, amount string) approval.Call {
	return s.Propose("customer", "issue_refund", apptest.RefundOf(amount))
}

func TestAnAcceptedCallIsPolledUntilItEndsAndTheModelHearsOfBoth(t *testing.T) {
	onBoth(t, refundsFinishLater, func(t *testing.T, s *apptest.Stack) {
		poll := acceptRefunds(s)
		run := s.Ask(apptest.Refund("100"))
		c := run.Calls[0]
		assert.Equal(t, approval.RunCompleted, run.Status)
		assert.Equal(t, approval.Accepted, c.Outcome)
		assert.Zero(t, c.FinishedAt)
		assert.Contains(t, lastRequest(s).Results()[0], "accepted the request and has not finished")

		s.Restart()
		for _, noAnswer := range []string{"", "<html>Back soon</html>"} {
			poll.set(noAnswer)
			poll.askedAgain(t)
			assert.Equal(t, approval.Accepted, s.Call(c.ID).Outcome)
		}
		poll.set(refundIs("failed"))
		assert.Contains(t, reaches(s, c.ID, approval.Failed).Result, `"status":"failed"`)
		assert.Equal(t, []approval.EventType{approval.EventProposed, approval.EventStarted, approval.EventAccepted, approval.EventFinished}, s.History(c.ID))
		assert.Len(t, s.Shop.Ledger(), 1)

		for range 2 {
			s.Say("customer", run.ConversationID, "Any news?")
			assert.Equal(t, 1, strings.Count(string(lastRequest(s).Body), "Outcome: failed."))
			assert.True(t, strings.HasSuffix(lastRequest(s).Last().Text, "Any news?"))
		}
	})
}

func TestAChangeDuringAPauseReachesTheContinuation(t *testing.T) {
	onBoth(t, refundsFinishLater, func(t *testing.T, s *apptest.Stack) {
		poll := acceptRefunds(s)
		first := s.Ask(apptest.Refund("100"))
		s.Model.Script(callsOf(apptest.Refund("1"), sendEmail()))
		paused := s.Say("customer", first.ConversationID, "And more.")
		poll.set(refundIs("succeeded"))
		reaches(s, first.Calls[0].ID, approval.Succeeded)
		reaches(s, paused.Calls[0].ID, approval.Succeeded)

		s.Decide("manager", paused.Calls[1].ID, apptest.Approve())
		assert.Equal(t, approval.RunCompleted, s.Continuation(paused.ID).Status)
		assert.Equal(t, 1, strings.Count(string(lastRequest(s).Body), "Outcome: succeeded."), "the step's own result already has the second")
		assert.Empty(t, s.Model.Refusals())
	})
}

func TestAnAcceptedCallCountsAsIfItRan(t *testing.T) {
	onBoth(t, refundsFinishLater, func(t *testing.T, s *apptest.Stack) {
		poll := acceptRefunds(s)
		const first = `{"order":"A1","amount":600,"why":"Broken."}`
		c := reaches(s, s.Propose("customer", "issue_refund", first).ID, approval.Accepted)

		joined, earlier, err := s.Engine.Propose(t.Context(), s.Actor("customer"), engine.Proposal{Agent: "billing", Tool: "issue_refund", Arguments: first, Join: true})
		require.NoError(t, err)
		assert.True(t, earlier)
		assert.Equal(t, c.ID, joined.ID)

		for _, same := range []string{first, `{"order":"A1","amount":600,"why":"Other words."}`, apptest.RefundOf("600.0")} {
			twin := s.Propose("customer", "issue_refund", same)
			assert.Contains(t, twin.Reason, c.ID+"); its tool accepted it", same)
			s.Decide("manager", twin.ID, apptest.Reject(""))
		}
		over := s.Call(refund(s, "1500").ID)
		assert.Equal(t, approval.Amount("2100"), over.Total.Amount)
		s.Decide("manager", over.ID, apptest.Reject(""))

		erased, err := s.Audit.Erase(t.Context(), c.Requester)
		require.NoError(t, err)
		assert.Equal(t, 1, erased.Kept.Calls)

		poll.set(refundIs("failed"))
		reaches(s, c.ID, approval.Failed)
		assert.Equal(t, approval.Allowed, refund(s, "1500").Decision)
	})
}

func TestAPollThatNeverTellsEndsUnknown(t *testing.T) {
	onBoth(t, refundsFinishLater, func(t *testing.T, s *apptest.Stack) {
		acceptRefunds(s)
		c := reaches(s, refund(s, "100").ID, approval.Accepted)
		s.Advance(time.Hour)
		assert.Contains(t, reaches(s, c.ID, approval.Unknown).Result, "re_1")
		_, err := s.DB.Poll(t.Context(), c.ID)
		assert.Error(t, err, "the poll is over")
	})
}

func TestAPollLeavesABusyToolAloneForAsLongAsItAsks(t *testing.T) {
	onBoth(t, refundsFinishLater, func(t *testing.T, s *apptest.Stack) {
		acceptRefunds(s)
		s.Shop.Handle("facts", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		again, err := s.Engine.Poll(t.Context(), reaches(s, refund(s, "5").ID, approval.Accepted).ID)
		require.NoError(t, err)
		assert.Equal(t, 10*time.Minute, again)
	})
}

func TestSettlingAnAcceptedCallDoesNotStopItsPoll(t *testing.T) {
	onBoth(t, refundsFinishLater, func(t *testing.T, s *apptest.Stack) {
		poll := acceptRefunds(s)
		settled := func(amount string, as approval.Outcome) approval.Call {
			c, err := s.Engine.Settle(t.Context(), s.Actor("manager"), reaches(s, refund(s, amount).ID, approval.Accepted).ID, apptest.Found(as, "I phoned them."))
			require.NoError(t, err)
			assert.Contains(t, c.Result, "re_1")
			return c
		}
		right, wrong := settled("1", approval.Failed), settled("2", approval.Succeeded)
		erased, err := s.Audit.Erase(t.Context(), right.Requester)
		require.NoError(t, err)
		assert.Equal(t, 2, erased.Kept.Calls, "either may yet be overruled")

		poll.set(refundIs("failed"))
		assert.Empty(t, reaches(s, wrong.ID, approval.Failed).SettledBy)
		assert.Equal(t, []approval.EventType{approval.EventAccepted, approval.EventSettled, approval.EventFinished}, s.History(wrong.ID)[2:])
		apptest.Eventually(t, "the other poll is over", func() bool { _, err := s.DB.Poll(t.Context(), right.ID); return err != nil })
		assert.Equal(t, right, s.Call(right.ID))
	})
}

func TestAnAcceptanceThatComesLateIsStillFollowed(t *testing.T) {
	onBoth(t, refundsFinishLater, func(t *testing.T, s *apptest.Stack) {
		poll, release := acceptRefunds(s), make(chan struct{})
		s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) {
			<-release
			http.Error(w, refundIs("pending"), http.StatusOK)
		})
		c := reaches(s, refund(s, "100").ID, approval.Running)
		apptest.Eventually(t, "the request has arrived", func() bool { return len(s.Shop.Ledger()) == 1 })
		_, _, err := s.Engine.DoubtCalls(t.Context()) // as when its deadline passes
		require.NoError(t, err)
		_, err = s.Engine.Settle(t.Context(), s.Actor("manager"), c.ID, apptest.Found(approval.Failed, "Not in their list."))
		require.NoError(t, err)

		close(release)
		reaches(s, c.ID, approval.Accepted)
		poll.set(refundIs("succeeded"))
		reaches(s, c.ID, approval.Succeeded)
	})
}
