package notify

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

const (
	// A user's letter goes once their news has paused for quietPeriod, or has been gathered for longestGathering.
	quietPeriod      = 5 * time.Second
	longestGathering = time.Minute
	// keepFailed outlasts the attempts, and the week in which a job that was given up can be retried.
	keepFailed = 9 * 24 * time.Hour
)

// letterJob sends a user the notices that a letter has gathered.
type letterJob struct {
	Letter string `json:"letter"`
}

func (letterJob) Kind() string                 { return "email" }
func (letterJob) InsertOpts() river.InsertOpts { return jobs.Delivery(jobs.QueueEmail) }

func mailbox(email string) string { return "mailbox " + email }

// noticeOf returns a notice of a call, yet to be addressed.
func noticeOf(kind store.NoticeKind, c approval.Call, now time.Time) store.Notice {
	patience := longestGathering
	if kind != store.NoticeDecided && !c.ExpiresAt.IsZero() {
		patience = min(patience, c.ExpiresAt.Sub(now)/10) // leave the time for deciding
	}
	return store.Notice{Kind: kind, CallID: c.ID, SendBy: now.Add(patience)}
}

// gather adds a notice to each user's open letter, opening one where there is none.
func gather(ctx context.Context, tx *store.Tx, notice store.Notice, emails []string) error {
	mailboxes := make([]string, len(emails))
	for i, email := range emails {
		mailboxes[i] = mailbox(email)
	}
	if err := tx.Lock(ctx, mailboxes...); err != nil {
		return err
	}
	for _, email := range emails {
		letter, err := tx.OpenLetter(ctx, email)
		if err != nil {
			return err
		}
		if letter == "" {
			letter = approval.NewID("letter")
			tx.Enqueue(letterJob{letter}, time.Time{})
		}
		notice.Letter, notice.Email, notice.CreatedAt = letter, email, tx.Now
		if err := tx.InsertNotice(ctx, notice); err != nil {
			return err
		}
	}
	return nil
}

// dueAt returns when a letter with these notices, oldest first, has waited enough.
func dueAt(notices []store.Notice) time.Time {
	due := notices[len(notices)-1].CreatedAt.Add(quietPeriod)
	for _, notice := range notices {
		if notice.SendBy.Before(due) {
			due = notice.SendBy
		}
	}
	return due
}

func (n *notifier) sendLetter(ctx context.Context, job *river.Job[letterJob]) error {
	if n.mailer == nil {
		return notConfigured()
	}
	letter := job.Args.Letter
	notices, err := n.DB.Notices(ctx, letter)
	if err != nil || len(notices) == 0 {
		return err
	}
	if early := dueAt(notices).Sub(n.DB.Now()); early > 0 {
		return jobs.Snooze(early)
	}
	email := notices[0].Email
	err = n.DB.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, mailbox(email)); err != nil {
			return err
		}
		return tx.CloseLetter(ctx, letter, email)
	})
	if err != nil {
		return err
	}
	failure := n.mailLetter(ctx, letter, email)
	// A letter that has gone must be struck off even during a shutdown, or it would go again.
	ctx = context.WithoutCancel(ctx)
	return errors.Join(failure, n.DB.Tx(ctx, func(tx *store.Tx) error {
		if failure == nil {
			return tx.DeleteLetter(ctx, letter)
		}
		if err := tx.DeleteFailedNotices(ctx, tx.Now.Add(-keepFailed)); err != nil {
			return err
		}
		return tx.FailLetter(ctx, letter)
	}))
}

// mailLetter sends what is true, and the user's to know, at this moment.
func (n *notifier) mailLetter(ctx context.Context, letter, email string) error {
	notices, err := n.DB.Notices(ctx, letter)
	if err != nil || len(notices) == 0 {
		return err
	}
	d, err := n.digestFor(ctx, notices)
	if err != nil || d.empty() {
		return err
	}
	return n.mailer.send(ctx, email, n.letterOf(d))
}
