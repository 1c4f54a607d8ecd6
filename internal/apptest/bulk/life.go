package bulk

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"countersign/internal/approval"
)

// shop makes up calls.
type shop struct {
	*rand.Rand
	now     time.Time
	version string // of the rules and roles
}

func reviewers() []string {
	return []string{"manager@example.com", "manager2@example.com", "director@example.com"}
}

// life is a call and the events that brought it there.
type life struct {
	approval.Call
	at, end time.Time
	events  []approval.Event
}

// after logs an event a while after the one before.
func (l *life) after(wait time.Duration, kind approval.EventType, actor string, change func()) {
	if l.at = l.at.Add(wait).Truncate(time.Microsecond); l.at.After(l.end) {
		l.at = l.end
	}
	change()
	l.events = append(l.events, approval.Event{Type: kind, At: l.at, Actor: actor, Call: new(l.Call)})
}

// life returns the events of the i'th call. Of ten, one is pending, two were
// decided or expired, and seven were allowed.
func (s shop) life(i int, at time.Time) []approval.Event {
	l := &life{at: at, end: s.now, Call: approval.Call{
		ID: approval.NewID("call"), Agent: "billing", Requester: fmt.Sprintf("customer%d@example.com", s.IntN(Requesters)),
		RequestedAt: at, Revision: 1, Outcome: approval.Waiting, ConfigSHA256: s.version, Team: fmt.Sprintf("team%d", i/10%Teams),
	}}
	order := fmt.Sprintf("A%07d", i)
	l.after(0, approval.EventProposed, l.Requester, func() { s.propose(l, order, i%10 < 3) })
	if i%10 == 0 {
		return l.events
	}
	if l.Held() {
		s.decide(l, order)
	}
	if l.Ready() {
		s.run(l, order)
	}
	return l.events
}

func (s shop) propose(l *life, order string, held bool) {
	switch choice := s.IntN(4); {
	case held && choice == 0:
		l.Tool, l.Reason = "send_email", "No rule allows this call."
		l.Arguments = approval.Arguments(fmt.Sprintf(`{"to":%q,"body":"Your order %s is delayed. We are sorry, and will write again when it ships."}`, l.Requester, order))
	case held:
		l.Rule, l.Reason = "large", "Refunds over 2000 need review."
		l.refund(order, 2001+s.IntN(9000))
	case choice == 0:
		l.refund(order, 5+s.IntN(1995))
	default:
		l.Tool, l.Arguments = "lookup_order", approval.Arguments(fmt.Sprintf(`{"order":%q}`, order))
	}
	l.OriginalArguments = l.Arguments
	if held {
		l.Verdict, l.Decision, l.ApprovalsNeeded, l.ExpiresAt = approval.VerdictReview, approval.Pending, 1, l.at.Add(Span+30*24*time.Hour)
	} else {
		l.Verdict, l.Rule, l.Decision, l.DecidedAt = approval.VerdictAllow, "routine", approval.Allowed, l.at
	}
}

func (l *life) refund(order string, amount int) {
	l.Tool, l.Currency, l.Amount = "issue_refund", "EUR", approval.Amount(fmt.Sprint(amount))
	l.Arguments = approval.Arguments(fmt.Sprintf(`{"order":%q,"amount":%d}`, order, amount))
}

func (s shop) decide(l *life, order string) {
	choice := s.IntN(100)
	if choice < 4 {
		l.after(24*time.Hour, approval.EventExpired, "", func() {
			l.Decision, l.DecidedAt = approval.Expired, l.at
			l.ended(approval.NotRun, "Nobody decided in time.")
		})
		return
	}
	reviewer := reviewers()[s.IntN(3)]
	wait := time.Duration(math.Exp(6+2*s.NormFloat64()) * float64(time.Second)) // a median of seven minutes
	l.after(min(wait, 23*time.Hour), approval.EventReviewed, reviewer, func() {
		review := approval.Review{Reviewer: reviewer, Role: "manager", Channel: approval.ChannelPage, Action: approval.Approve, At: l.at}
		switch l.Decision, l.DecidedAt = approval.Approved, l.at; {
		case l.Tool == "issue_refund" && choice < 20:
			l.Decision, review.Action, review.Reason = approval.Rejected, approval.Reject, "The order was delivered intact."
			l.ended(approval.NotRun, "It was rejected. "+review.Reason)
		case l.Tool == "issue_refund" && choice < 32:
			l.Decision, l.Revision, review.Action, review.Reason = approval.Edited, 2, approval.Edit, "Only part of the order was damaged."
			l.refund(order, 500+s.IntN(3000))
		}
		review.Revision = l.Revision
		l.Reviews = []approval.Review{review}
	})
}

func (s shop) run(l *life, order string) {
	l.after(5*time.Millisecond, approval.EventStarted, "", func() { l.Outcome, l.Attempts, l.StartedAt = approval.Running, 1, l.at })
	l.after(80*time.Millisecond, approval.EventFinished, "", func() {
		switch choice := s.IntN(1000); {
		case choice == 0:
			l.ended(approval.Unknown, "The tool did not answer in time.")
		case choice < 15:
			l.ended(approval.Failed, "The payment provider declined the request.")
		default:
			l.ended(approval.Succeeded, fmt.Sprintf(`{"order":%q,"status":"ok","reference":"%016x"}`, order, s.Uint64()))
		}
	})
}

func (l *life) ended(outcome approval.Outcome, result string) {
	l.Outcome, l.Result, l.FinishedAt = outcome, result, l.at
}
