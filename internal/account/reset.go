package account

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

// resetThrottle limits the emails that anyone can have sent. An email's bucket refills
// within ResetLifetime, so whoever keeps it empty also keeps a working link in the owner's mailbox.
type resetThrottle struct{ byNetwork, byEmail *buckets }

func newResetThrottle() resetThrottle {
	return resetThrottle{byNetwork: newBuckets(20, time.Minute), byEmail: newBuckets(3, 15*time.Minute)}
}

// ResetJob has a link emailed to someone who forgot their password. The notifier works it.
type ResetJob struct {
	Ticket string `json:"ticket"` // as in InvitationJob
}

// Kind implements river.JobArgs.
func (ResetJob) Kind() string { return "password_reset" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (ResetJob) InsertOpts() river.InsertOpts { return jobs.Delivery(jobs.QueueEmail) }

// mayReset leaves out accounts without a password, whose mailbox was never a way in.
func mayReset(l store.Login) bool { return l.PasswordHash != "" && !l.Disabled }

// RequestReset emails a link for choosing a new password, if the account may have one. Its answer
// is the same for every address. Anyone can ask, so the password, sessions and earlier links stay.
func (s *Service) RequestReset(ctx context.Context, typed, clientAddr string) error {
	if !s.MailsLinks() {
		return approval.Errorf(approval.Conflict, "This server sends no email.")
	}
	email, err := checkEmail(typed)
	if err != nil {
		return err
	}
	network := networkOf(clientAddr)
	if !s.resets.byNetwork.take(network, s.db.Now()) {
		return approval.Errorf(approval.RateLimited, "Too many links were asked for from your network. Wait a minute, then try again.")
	}
	if !s.resets.byEmail.take(approval.ASCIIEmail(email), s.db.Now()) {
		return nil
	}
	return s.change(ctx, func(tx *store.Tx) error {
		l, err := findLogin(ctx, tx.Queries, email)
		if err != nil && !isNotFound(err) {
			return err
		}
		if !mayReset(l) {
			tx.Enqueue(ResetJob{}, time.Time{}) // it sends nothing, but a commit with no write would answer sooner
			return nil
		}
		_, ticket, err := insertLink(ctx, tx, Link{Email: l.Email, Reset: true})
		if err != nil {
			return err
		}
		tx.Enqueue(ResetJob{ticket}, time.Time{})
		return record(tx, entry{approval.EventResetRequested, "", l.Email, "Someone at " + network + " asked for a link to reset the password, by email.", nil})
	})
}
