package account

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

// Invite issues a link with which a new user sets their password, in place of
// any earlier one. It returns the link's path, or "" if the link went by email.
func (s *Service) Invite(ctx context.Context, by approval.Actor, email string) (path string, err error) {
	err = s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error {
		if !l.Invited {
			return approval.Errorf(approval.Forbidden,
				"Links are only for new accounts that an administrator added. A password for %s can be set on the server's command line.", l.Email)
		}
		if l.Disabled {
			return userDisabled(l.Email)
		}
		if err := tx.DeleteLinks(ctx, l.Email); err != nil {
			return err
		}
		route := "shown to " + by.Email
		if s.MailsLinks() {
			route, err = "sent by email", enqueueInvitation(ctx, tx, l.Email)
		} else {
			path, _, err = insertLink(ctx, tx, Link{Email: l.Email, SeenBy: by.Email})
		}
		if err != nil {
			return err
		}
		detail := fmt.Sprintf("A link to set the password, %s. Roles: %s.", route, inWords(l.Roles))
		return record(tx, entry{approval.EventLinkIssued, by.Email, l.Email, detail, approval.RoleChange{Roles: l.Roles}})
	})
	if err != nil {
		return "", err
	}
	return path, nil
}

// MailsLinks reports whether links go to their users by email, unseen by administrators.
func (s *Service) MailsLinks() bool { return s.policy.Snapshot().Config.Notify.Email != nil }

// InvitationJob has a link emailed. The notifier works it.
type InvitationJob struct {
	// Ticket is the hash of a link that nobody holds. Whatever voids the user's links voids the job with it.
	Ticket string `json:"ticket"`
}

// Kind implements river.JobArgs.
func (InvitationJob) Kind() string { return "invitation" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (InvitationJob) InsertOpts() river.InsertOpts { return jobs.Delivery(jobs.QueueEmail) }

func enqueueInvitation(ctx context.Context, tx *store.Tx, email string) error {
	_, ticket, err := insertLink(ctx, tx, Link{Email: email})
	tx.Enqueue(InvitationJob{ticket}, time.Time{})
	return err
}

// LinkToMail makes a job's link at the moment of sending, so that its
// secret is never stored. A ticket that has lapsed is NotFound.
func (s *Service) LinkToMail(ctx context.Context, ticket string) (email, path string, err error) {
	err = s.change(ctx, func(tx *store.Tx) error {
		link, err := s.openHashed(ctx, tx.Queries, ticket)
		if err != nil {
			return err
		}
		email = link.Email
		path, _, err = insertLink(ctx, tx, link)
		return err
	})
	return email, path, err
}

// RemoveInvitation removes an account that has never had a credential. Any other has a
// history, which an administrator could take over by adding the email again and asking for a link.
func (s *Service) RemoveInvitation(ctx context.Context, by approval.Actor, email string) error {
	return s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error {
		if !l.Invited {
			return approval.Errorf(approval.Conflict, "%s is in use, so it was not removed. Disable the user instead.", l.Email)
		}
		// Or its links would open the next account with this email.
		if err := tx.DeleteLinks(ctx, l.Email); err != nil {
			return err
		}
		if err := tx.DeleteUser(ctx, l.Email); err != nil {
			return err
		}
		detail := fmt.Sprintf("Removed an unused invitation. Its roles were: %s.", inWords(l.Roles))
		return record(tx, entry{approval.EventUserRemoved, by.Email, l.Email, detail, approval.RoleChange{Before: l.Roles}})
	})
}

// Lapsed reports whether the ticket of a job that mails a link no longer gives one.
func (s *Service) Lapsed(ctx context.Context, ticket string) (bool, error) {
	_, err := s.openHashed(ctx, s.db.Queries, ticket)
	if isNotFound(err) {
		return true, nil
	}
	return false, err
}
