package engine_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

func TestSimultaneousDecisionsHaveOneWinner(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		all, reviewers := servers(s), []approval.Actor{s.Actor("manager"), s.Actor("manager2"), s.Actor("director")}
		approved := 0
		for round := range 6 {
			run := s.Ask(apptest.Refund("5000"))
			id, errs := run.Calls[0].ID, make([]error, 16)
			var racing sync.WaitGroup
			for i := range errs {
				gate, reviewer, d := all[i%len(all)].Engine, reviewers[i%len(reviewers)], apptest.Approve()
				if round%2 == 1 && i%4 < 2 {
					d = apptest.Reject("No.")
				}
				racing.Go(func() {
					if i < len(errs)/2 {
						_, errs[i] = gate.Decide(t.Context(), reviewer, id, d)
					} else {
						_, errs[i] = gate.Resume(t.Context(), reviewer, run.ID, decisions{id: d})
					}
				})
			}
			racing.Wait()
			c := s.Continuation(run.ID).Calls[0]
			require.Len(t, c.Reviews, 1)
			winners := 0
			for _, err := range errs {
				if err == nil {
					winners++
					continue
				}
				refused(t, approval.AlreadyDecided, err)
				assert.ErrorContains(t, err, c.Reviews[0].Reviewer)
			}
			assert.Equal(t, 1, winners)
			if c.Decision == approval.Approved {
				approved++
			}
			assert.Len(t, s.Shop.Ledger(), approved)
		}
	})
}

func TestDroppedConnectionIsUnknownUntilSettled(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		s.Ask(lookup(), apptest.Refund("1")) // leaves connections to be reused
		s.Shop.Handle("issue_refund", apptest.Drop)
		c := s.Ask(apptest.Refund("150")).Calls[0]
		assert.Equal(t, approval.Unknown, c.Outcome)
		assert.Contains(t, lastRequest(s).Results()[0], "must not be repeated")
		assert.Len(t, s.Shop.Ledger(), 3)

		s.Shop.Handle("issue_refund", nil)
		twin := s.Ask(apptest.Refund("150.0")).Calls[0]
		assert.Equal(t, approval.Pending, twin.Decision)
		assert.Contains(t, twin.Reason, c.ID)

		settle := func(name string, outcome approval.Outcome) error {
			_, err := s.Engine.Settle(t.Context(), s.Actor(name), c.ID, apptest.Found(outcome, "Checked with the bank."))
			return err
		}
		refused(t, approval.Forbidden, settle("customer", approval.Failed))
		refused(t, approval.Forbidden, settle("auditor", approval.Failed))
		refused(t, approval.BadRequest, settle("manager", approval.NotRun))
		require.NoError(t, settle("manager", approval.Failed))
		refused(t, approval.Conflict, settle("manager2", approval.Succeeded))
		assert.Equal(t, "manager@example.com", s.Call(c.ID).SettledBy)
		assert.Equal(t, approval.Succeeded, s.Ask(apptest.Refund("150")).Calls[0].Outcome)
	})
}

func TestACallRunningPastItsDeadlineHoldsItsTwin(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		defer s.Shop.Hold("issue_refund")()
		first := s.Propose("customer", "issue_refund", apptest.RefundOf("150"))
		apptest.Eventually(t, "the tool is at work", func() bool { return len(s.Shop.Ledger()) == 1 })
		s.Advance(time.Hour)
		twin := s.Propose("customer", "issue_refund", apptest.RefundOf("150"))
		assert.Equal(t, approval.Pending, twin.Decision)
		assert.Contains(t, twin.Reason, first.ID)
	})
}

func TestAServerThatStalledSinceItsClaimSendsNothing(t *testing.T) {
	onBoth(t, "{tools: {issue_refund: {timeout: 1m}}}", func(t *testing.T, s *apptest.Stack) {
		s.Stall(2 * time.Minute)
		c := s.Finished(s.Propose("customer", "issue_refund", apptest.RefundOf("150")).ID)
		assert.Equal(t, approval.Failed, c.Outcome)
		assert.Contains(t, c.Result, "Nothing was sent")
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestALateAnswerOverrulesWhatAPersonSettled(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		release := s.Shop.Hold("issue_refund")
		defer release()
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("150")}})
		run := s.Send("customer", "", "Refund me.")
		apptest.Eventually(t, "the tool is at work", func() bool { return len(s.Shop.Ledger()) == 1 })
		s.Advance(time.Hour)
		run, err := s.DB.Run(t.Context(), run.ID)
		require.NoError(t, err)
		_, err = s.Engine.CarryOut(t.Context(), run) // as another replica would, once this one had stalled
		require.NoError(t, err)
		ours := s.Shop.Ledger()[0].Key

		external := s.Propose("customer", "send_wire", `{"amount":5}`).ID
		s.Decide("director", external, apptest.Approve())
		_, err = s.Engine.Claim(t.Context(), s.Actor("customer"), external, 1, "")
		require.NoError(t, err)
		s.Advance(time.Hour)
		require.NoError(t, s.Engine.Expire(t.Context(), external))

		for _, id := range []string{ours, external} {
			_, err = s.Engine.Settle(t.Context(), s.Actor("director"), id, apptest.Found(approval.Failed, "The bank has nothing yet."))
			require.NoError(t, err)
		}
		release()
		_, err = s.Engine.Report(t.Context(), s.Actor("customer"), external, approval.Succeeded, "Sent.")
		refused(t, approval.Conflict, err)
		for _, id := range []string{ours, external} {
			apptest.Eventually(t, "the answer is recorded", func() bool { return s.Call(id).Outcome == approval.Succeeded })
			history := s.History(id)
			assert.Equal(t, []approval.EventType{approval.EventFinished, approval.EventSettled, approval.EventFinished}, history[len(history)-3:])
		}
	})
}

func TestIdempotentToolIsTriedThreeTimesUnderOneKey(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		s.Shop.Handle("lookup_order", func(w http.ResponseWriter, _ *http.Request) {
			status := http.StatusBadRequest // says nothing of the first try
			if len(s.Shop.Ledger()) == 1 {
				status = http.StatusBadGateway
			}
			w.WriteHeader(status)
		})
		c := s.Ask(lookup()).Calls[0]
		assert.Equal(t, approval.Unknown, c.Outcome)
		require.Len(t, s.Shop.Ledger(), 3)
		for _, execution := range s.Shop.Ledger() {
			assert.Equal(t, c.ID, execution.Key)
		}
	})
}

func TestShutdownLetsARunningToolFinish(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		release := s.Shop.Hold("issue_refund")
		run := s.Ask(apptest.Refund("5000"))
		s.Decide("manager", run.Calls[0].ID, apptest.Approve())
		apptest.Eventually(t, "the tool is at work", func() bool { return len(s.Shop.Ledger()) == 1 })

		stopped := make(chan error)
		go func() { stopped <- s.Stop() }()
		apptest.Eventually(t, "the server takes no more requests", func() bool {
			res, err := http.Head(s.URL + "/healthz")
			return err != nil || res.Body.Close() != nil
		})
		release()
		require.NoError(t, <-stopped)

		s.Restart()
		assert.Equal(t, approval.Succeeded, s.Continuation(run.ID).Calls[0].Outcome)
		assert.Len(t, s.Shop.Ledger(), 1)
	})
}

// refuseEvents makes the log refuse one type of event until mend is called.
func refuseEvents(s *apptest.Stack, refusedType approval.EventType) (mend func()) {
	breaking := `CREATE TRIGGER broken BEFORE INSERT ON audit_events WHEN NEW.type = 'TYPE' BEGIN SELECT RAISE(ABORT, 'full'); END`
	mending := `DROP TRIGGER broken`
	if s.Database.URL != "" {
		breaking = `ALTER TABLE audit_events ADD CONSTRAINT broken CHECK (type <> 'TYPE') NOT VALID`
		mending = `ALTER TABLE audit_events DROP CONSTRAINT broken`
	}
	db := s.Database.Raw(s.T)
	_, err := db.Exec(strings.Replace(breaking, "TYPE", string(refusedType), 1))
	require.NoError(s.T, err)
	return func() {
		_, err := db.Exec(mending)
		require.NoError(s.T, err)
	}
}

func TestNothingRunsThatTheLogCannotRecord(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		mend := refuseEvents(s, approval.EventProposed)
		_, _, err := s.Engine.Propose(t.Context(), s.Actor("customer"), engine.Proposal{Agent: "billing", Tool: "issue_refund", Arguments: apptest.RefundOf("1")})
		require.ErrorContains(t, err, "audit log")
		mend()

		id := s.Ask(apptest.Refund("5000")).Calls[0].ID
		mend = refuseEvents(s, approval.EventReviewed)
		require.ErrorContains(t, decide(s, "manager", id, apptest.Approve()), "audit log")
		assert.Equal(t, approval.Pending, s.Call(id).Decision)
		mend()

		mend = refuseEvents(s, approval.EventStarted)
		s.Decide("manager", id, apptest.Approve())
		jobs := s.Database.Raw(t)
		apptest.Eventually(t, "the job has failed and is tried again", func() bool {
			var tries int
			require.NoError(t, jobs.QueryRow(`SELECT coalesce(max(attempt), 0) FROM river_job`).Scan(&tries))
			return tries > 1
		})
		assert.Empty(t, s.Shop.Ledger())
		mend()
		assert.Equal(t, approval.Succeeded, s.Finished(id).Outcome)
		assert.Len(t, s.Shop.Ledger(), 1)
	})
}
