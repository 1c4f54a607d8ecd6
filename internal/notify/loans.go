package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

// maxHandedOver bounds the waiting calls that a borrower is told of when a loan begins.
const maxHandedOver = 200

func (n *notifier) announceLoan(ctx context.Context, job engine.LoanJob) error {
	if !n.tellsPeople() {
		return nil
	}
	event, loan, err := n.loanEvent(ctx, job.Event)
	if err != nil {
		return err
	}
	return n.DB.Tx(ctx, func(tx *store.Tx) error {
		if event.Type == approval.EventLoanGiven {
			tx.Enqueue(handoverJob{loan.ID}, time.Time{}) // it waits for the loan to begin
		}
		if n.mailer == nil {
			return nil
		}
		notice := store.Notice{Kind: store.NoticeLoan, Event: job.Event, SendBy: tx.Now.Add(longestGathering)}
		return gather(ctx, tx, notice, []string{loan.By, loan.To})
	})
}

// loanEvent returns a logged event, and its loan as it then was.
func (n *notifier) loanEvent(ctx context.Context, key string) (event approval.Event, loan approval.Loan, err error) {
	if event, err = n.event(ctx, key); err != nil {
		return event, loan, err
	}
	if err := json.Unmarshal(event.Data, &loan); err != nil {
		return event, loan, fmt.Errorf("read the loan of event %s: %w", key, err)
	}
	return event, loan, nil
}

// handoverJob tells a borrower of the calls that already wait when their loan begins.
type handoverJob struct {
	LoanID string `json:"loan"`
}

func (handoverJob) Kind() string                 { return "handover" }
func (handoverJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueNotify) }

func (n *notifier) handOver(ctx context.Context, job handoverJob) error {
	loan, err := n.DB.Loan(ctx, job.LoanID)
	if err != nil || !n.tellsPeople() || loan.Over(n.DB.Now()) {
		return store.Missing(err, "loan")
	}
	if early := loan.From.Sub(n.DB.Now()); early > 0 {
		return jobs.Snooze(early)
	}
	borrower, enabled, err := n.person(ctx, loan.To)
	if !enabled {
		return err
	}
	reader := n.policy.Roles.Filter(borrower.Actor, approval.ViewWaiting)
	reader.Authority = approval.Authority{} // they have been told of what they may decide themselves
	waiting, err := n.DB.Briefs(ctx, reader, approval.CallFilter{View: approval.ViewWaiting, Limit: maxHandedOver})
	if err != nil {
		return err
	}
	return n.DB.Tx(ctx, func(tx *store.Tx) error {
		for _, c := range waiting.Calls {
			if grant, waits := n.grantToDecide(borrower, c); !waits || grant.For != loan.By {
				continue
			}
			if err := n.tell(ctx, tx, []person{borrower}, c, store.NoticeWaiting, store.SlackWaiting); err != nil {
				return err
			}
		}
		return nil
	})
}

func (n *notifier) loanItem(ctx context.Context, p person, key string) (*item, error) {
	event, loan, err := n.loanEvent(ctx, key)
	if err != nil {
		return nil, err
	}
	if event.Type == approval.EventLoanEnded {
		return new(n.loanEndedItem(p, loan, event)), nil
	}
	switch now, err := n.DB.Loan(ctx, loan.ID); {
	case errors.Is(err, store.ErrNotFound): // with one of its users
		return nil, nil
	case err != nil || now.Over(n.DB.Now()):
		return nil, err
	}
	return new(n.loanGivenItem(p, loan)), nil
}

func (n *notifier) loanGivenItem(p person, l approval.Loan) item {
	title := "You may decide for " + l.By
	if p.Email == l.By {
		title = l.To + " may decide for you"
	}
	it := item{Status: "Loan given", Title: oneLine(title, maxTitle), Action: "See or end it", Link: n.awayLink()}
	it.add("Roles lent", strings.Join(l.Roles, ", "))
	it.add("From", inUTC(l.From))
	it.add("Until", inUTC(l.Until))
	return it
}

func (n *notifier) loanEndedItem(p person, l approval.Loan, event approval.Event) item {
	title := "You no longer decide for " + l.By
	if p.Email == l.By {
		title = l.To + " no longer decides for you"
	}
	it := item{Status: "Loan ended", Title: oneLine(title, maxTitle), Action: "See your loans", Link: n.awayLink()}
	it.add("What happened", event.Detail)
	it.add("Ended by", event.Actor)
	it.add("It was to last until", inUTC(l.Until))
	return it
}

func (n *notifier) awayLink() string { return n.policy.Config.BaseURL + "/account#away" }
