package engine_test

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
)

func lend(s *apptest.Stack, by string, asked engine.NewLoan) error {
	_, err := s.Engine.Lend(s.T.Context(), s.Actor(by), asked)
	return err
}

func endLoan(s *apptest.Stack, name, id string) error {
	_, err := s.Engine.EndLoan(s.T.Context(), s.Actor(name), id)
	return err
}

func loansOf(s *apptest.Stack, name string) []approval.Loan {
	s.T.Helper()
	loans, err := s.Inbox.Loans(s.T.Context(), s.Actor(name))
	require.NoError(s.T, err)
	return loans
}

func TestWhatCanBeLent(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t), `roles: {senior: {inherits: [eu-manager]}}`)
	now := s.DB.Now()
	to := func(name string) engine.NewLoan {
		return engine.NewLoan{To: apptest.Email(name), Until: now.Add(time.Hour)}
	}
	s.SetRoles("manager", "senior")
	s.Disable("eu2")
	s.Lend("eu", "deputy", time.Hour)
	for _, pair := range [][2]string{{"eu", "customer"}, {"eu", "eu"}, {"eu", "eu2"}, {"eu", "nobody"}, {"manager", "us"}, {"deputy", "us"}} {
		refused(t, approval.Forbidden, lend(s, pair[0], to(pair[1])))
	}
	for _, period := range [][2]time.Time{
		{}, {{}, now}, {now.Add(2 * time.Hour), now.Add(time.Hour)}, {{}, now.AddDate(0, 0, 91)}, {now.AddDate(2, 0, 0), now.AddDate(2, 0, 1)},
	} {
		refused(t, approval.BadRequest, lend(s, "eu", engine.NewLoan{To: apptest.Email("us"), From: period[0], Until: period[1]}))
	}
	for range 2 {
		require.NoError(t, lend(s, "us", engine.NewLoan{To: " Manager@Example.com ", Until: now.AddDate(0, 0, 90).Truncate(time.Second)}))
	}
	require.Len(t, loansOf(s, "us"), 1, "asking twice makes one")
	require.Len(t, loansOf(s, "admin"), 2)
	require.Empty(t, loansOf(s, "customer"))
}

func TestABorrowerDecidesForTheLenderOnlyDuringTheLoan(t *testing.T) {
	inTeams(t, `approvals: {ttl: 30d}`, func(t *testing.T, s *apptest.Stack) {
		first, second, own := askRefund(s, "EU-1", "3000"), askRefund(s, "EU-2", "3000"), askRefund(s, "US-1", "3000")
		theirs := []approval.Call{
			s.Propose("eu", "issue_refund", apptest.RefundOn("EU-3", "3000")), s.Propose("us", "issue_refund", apptest.RefundOn("EU-4", "3000")),
		}
		now := s.DB.Now()
		require.NoError(t, lend(s, "eu", engine.NewLoan{To: apptest.Email("us"), From: now.Add(time.Hour), Until: now.Add(2 * time.Hour)}))
		refused(t, approval.NotFound, decide(s, "us", first.ID, apptest.Approve()))

		s.Advance(time.Hour)
		require.Equal(t, []string{first.ID, second.ID, own.ID}, listed(s, "us", approval.CallFilter{View: approval.ViewWaiting}))
		refused(t, approval.NotFound, decide(s, "us", theirs[0].ID, apptest.Approve()))
		refused(t, approval.Forbidden, decide(s, "us", theirs[1].ID, apptest.Approve()))
		review := s.Decide("us", first.ID, apptest.Approve()).Reviews[0]
		require.Equal(t, []string{apptest.Email("us"), "eu-manager", apptest.Email("eu")}, []string{review.Reviewer, review.Role, review.For})
		require.Equal(t, approval.Succeeded, s.Finished(first.ID).Outcome)
		require.Empty(t, s.Decide("us", own.ID, apptest.Approve()).Reviews[0].For)
		corrected, err := s.Engine.Correct(t.Context(), s.Actor("us"), first.ID, apptest.Found(approval.Failed, "It bounced."))
		require.NoError(t, err)
		require.Equal(t, apptest.Email("eu"), corrected.Findings[0].For)

		during := s.Actor("us")
		s.Advance(time.Hour)
		_, err = s.Engine.Decide(t.Context(), during, second.ID, apptest.Approve())
		refused(t, approval.NotFound, err)
	})
}

func TestALoanIsNotLentOnOrMixedWithOtherRoles(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t), largeRule(`reviewers: [deputy, us-manager]`))
	s.Lend("eu", "us", time.Hour)
	s.Lend("us", "deputy", time.Hour)
	s.Lend("eu2", "deputy", time.Hour)
	c := askRefund(s, "EU-1", "3000")
	for _, name := range []string{"us", "deputy"} { // each is among the reviewers by one person, and has the grant by another
		refused(t, approval.NotFound, decide(s, name, c.ID, apptest.Approve()))
		require.Empty(t, listed(s, name, approval.CallFilter{}))
	}
	s.Reload(largeRule(`approvals: 1`))
	require.NoError(t, endLoan(s, "eu2", loansOf(s, "eu2")[0].ID))
	refused(t, approval.NotFound, decide(s, "deputy", askRefund(s, "EU-2", "3000").ID, apptest.Approve()))
}

func TestEachPersonCountsOnceWhetherTheyReviewedOrLent(t *testing.T) {
	inTeams(t, largeRule(`approvals: 3`), func(t *testing.T, s *apptest.Stack) {
		for _, pair := range [][2]string{{"eu", "us"}, {"eu", "deputy"}, {"eu2", "us"}} {
			s.Lend(pair[0], pair[1], time.Hour)
		}
		c := askRefund(s, "EU-1", "3000")
		s.Decide("deputy", c.ID, apptest.Approve())
		for _, name := range []string{"eu", "deputy"} {
			refused(t, approval.AlreadyDecided, decide(s, name, c.ID, apptest.Approve()))
			require.Empty(t, listed(s, name, approval.CallFilter{View: approval.ViewWaiting}))
		}
		require.Equal(t, apptest.Email("eu2"), s.Decide("us", c.ID, apptest.Approve()).Reviews[1].For)
		refused(t, approval.AlreadyDecided, decide(s, "eu2", c.ID, apptest.Approve()))

		other := askRefund(s, "EU-2", "3000")
		s.Decide("eu", other.ID, apptest.Approve())
		refused(t, approval.AlreadyDecided, decide(s, "deputy", other.ID, apptest.Approve()))
		require.Empty(t, listed(s, "deputy", approval.CallFilter{View: approval.ViewWaiting}))
		require.Empty(t, s.Shop.Ledger())
	})
}

func TestALoanEndsForGood(t *testing.T) {
	inTeams(t, "", func(t *testing.T, s *apptest.Stack) {
		c := askRefund(s, "EU-1", "3000")
		for how, end := range map[string]func(id string){
			"lender":        func(id string) { require.NoError(t, endLoan(s, "eu", id)) },
			"borrower":      func(id string) { require.NoError(t, endLoan(s, "deputy", id)) },
			"administrator": func(id string) { require.NoError(t, endLoan(s, "admin", id)) },
			"lender's role": func(string) { s.SetRoles("eu", "customer"); s.SetRoles("eu", "eu-manager") },
			"their role":    func(string) { s.SetRoles("deputy", "customer"); s.SetRoles("deputy", "deputy") },
			"delegate_to":   func(string) { s.Reload(`roles: {eu-manager: {delegate_to: null}}`); s.Reload(apptest.Teams) },
		} {
			loan := s.Lend("eu", "deputy", time.Hour)
			refused(t, approval.NotFound, endLoan(s, "eu2", loan.ID))
			end(loan.ID)
			require.Empty(t, loansOf(s, "eu"), how)
			refused(t, approval.NotFound, decide(s, "deputy", c.ID, apptest.Approve()))
			require.NoError(t, endLoan(s, "eu", loan.ID), "ending it again changes nothing")
		}
		s.Lend("eu", "deputy", time.Hour)
		s.Disable("eu")
		require.Empty(t, loansOf(s, "deputy"))
		ended := slices.DeleteFunc(s.Events(), func(e approval.Event) bool { return e.Type != approval.EventLoanEnded })
		require.Len(t, ended, 7)
	})
}

func TestALoanOfTwoRolesLosesOneForGood(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	s.SetRoles("eu", "eu-manager", "us-manager")
	s.Lend("eu", "deputy", time.Hour)
	s.SetRoles("eu", "eu-manager")
	s.SetRoles("eu", "eu-manager", "us-manager")
	refused(t, approval.NotFound, decide(s, "deputy", askRefund(s, "US-1", "3000").ID, apptest.Approve()))
	s.Decide("deputy", askRefund(s, "EU-1", "3000").ID, apptest.Approve())
}

func TestAnApprovalOutlivesItsLoanButNotTheLendersAuthority(t *testing.T) {
	for want, meanwhile := range map[approval.Outcome]func(*apptest.Stack){
		approval.Succeeded: func(s *apptest.Stack) { s.SetRoles("deputy", "customer") },
		approval.NotRun:    func(s *apptest.Stack) { s.SetRoles("eu", "us-manager") },
	} {
		s := apptest.NewTeams(t, dbtest.SQLite(t))
		loan, c := s.Lend("eu", "deputy", time.Hour), askRefund(s, "EU-1", "15000")
		s.Decide("deputy", c.ID, apptest.Approve())
		require.NoError(t, endLoan(s, "eu", loan.ID))
		meanwhile(s)
		require.Equal(t, want, s.Finished(s.Decide("director", c.ID, apptest.Approve()).ID).Outcome)
	}
}

func TestNoReviewFollowsTheEndOfALoanThatItRacedWith(t *testing.T) {
	inTeams(t, "", func(t *testing.T, s *apptest.Stack) {
		approved := 0
		for round := range 5 {
			loan := s.Lend("eu", "deputy", time.Hour)
			lender, borrower, calls := s.Actor("eu"), s.Actor("deputy"), make([]approval.Call, 6)
			for i := range calls {
				calls[i] = askRefund(s, "EU-"+strconv.Itoa(10*round+i), "3000")
			}
			errs := make([]error, len(calls))
			var racing sync.WaitGroup
			for i, c := range calls {
				racing.Go(func() { _, errs[i] = s.Engine.Decide(t.Context(), borrower, c.ID, apptest.Approve()) })
			}
			apptest.Eventually(t, "one has won", func() bool {
				return round%2 == 0 || slices.ContainsFunc(calls, func(c approval.Call) bool { return s.Call(c.ID).Decision != approval.Pending })
			})
			_, err := s.Engine.EndLoan(t.Context(), lender, loan.ID)
			require.NoError(t, err)
			racing.Wait()
			for i, err := range errs {
				if err != nil {
					refused(t, approval.NotFound, err)
					continue
				}
				approved++
				s.Finished(calls[i].ID)
			}
		}
		require.Len(t, s.Shop.Ledger(), approved)
		inForce := false
		for _, e := range s.Events() {
			inForce = e.Type == approval.EventLoanGiven || inForce && e.Type != approval.EventLoanEnded
			require.True(t, inForce || e.Type != approval.EventReviewed, "a review is logged after the loan's end")
		}
	})
}
