package engine

import (
	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/jobs"
)

// News is a change of a call that people or systems are told of. All values
// but NewsChanged are the webhooks' event types.
type News string

// The kinds of news.
const (
	NewsPending        = News(config.CallPending) // also again, when it needs different people or a new revision needs approval
	NewsDecided        = News(config.CallDecided)
	NewsFinished       = News(config.CallFinished)
	NewsBlocked        = News(config.CallBlocked)
	NewsEscalated      = News(config.CallEscalated)
	NewsCommented      = News(config.CallCommented)
	NewsChanged   News = "call.changed" // in any other way; only messages in Slack follow that
)

// AnnounceJob carries news to the notifiers, which work it.
type AnnounceJob struct {
	News   News   `json:"news"`
	CallID string `json:"call"`
	Event  string `json:"event"` // the key of the audit event that holds the call as it then was
}

// Kind implements river.JobArgs.
func (AnnounceJob) Kind() string { return "announce" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (AnnounceJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueNotify) }

// LoanJob tells both sides of a loan that it was given or ended. The notifiers work it.
type LoanJob struct {
	Event string `json:"event"` // the key of the audit event
}

// Kind implements river.JobArgs.
func (LoanJob) Kind() string { return "loan" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (LoanJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueNotify) }

// StrandedJob tells administrators of a call that no enabled person can approve. The notifiers work it.
type StrandedJob struct {
	CallID string `json:"call"`
}

// Kind implements river.JobArgs.
func (StrandedJob) Kind() string { return "stranded" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (StrandedJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueNotify) }

// WebhookMayWant reports whether a type of event must be announced. A replica
// that is behind does not know which receivers there are.
func (tx *Tx) WebhookMayWant(event config.WebhookEvent) bool {
	return tx.Policy.Config.Notify.Wants(event) || tx.replica.Behind()
}

// newsOf returns the news in a change, if some channel may carry it.
func (tx *Tx) newsOf(was, c approval.Call) News {
	channels := tx.Policy.Config.Notify
	switch news := newsForPeople(was, c); {
	case news != "" && (channels.ReachesPeople() || tx.WebhookMayWant(config.WebhookEvent(news))):
		return news
	case c.Decision == approval.Blocked && was.Decision != approval.Blocked && tx.WebhookMayWant(config.CallBlocked):
		return NewsBlocked
	case news == "" && c.Decision.Permits() && c.Outcome.Final() && c.Outcome != was.Outcome && tx.WebhookMayWant(config.CallFinished):
		return NewsFinished
	case (channels.SlackApp() != nil || tx.replica.Behind()) && c.Held() && c.Verdict == approval.VerdictReview:
		return NewsChanged
	}
	return ""
}

// newsForPeople returns the news that email and Slack carry as well as webhooks.
func newsForPeople(was, c approval.Call) News {
	switch {
	case len(c.Comments) > len(was.Comments):
		return NewsCommented
	case c.EscalatedAt.After(was.EscalatedAt):
		return NewsEscalated
	case c.Decision == approval.Pending && needsTelling(was, c):
		return NewsPending
	case was.Decision == approval.Pending && c.Decision != approval.Pending:
		return NewsDecided
	}
	return ""
}

// needsTelling reports whether a pending call has something new to decide, or waits for other people.
func needsTelling(was, c approval.Call) bool {
	return c.Revision != was.Revision || c.Restored != was.Restored || c.Verdict != was.Verdict ||
		c.Requirement().ReviewersInWords() != was.Requirement().ReviewersInWords()
}
