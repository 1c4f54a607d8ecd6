package engine

import (
	"slices"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// News is a change of a call that people or systems are told of. The values
// are the webhooks' event types.
type News string

// The kinds of news.
const (
	NewsPending  News = "call.pending" // also again, when it needs different people or a new revision needs approval
	NewsDecided  News = "call.decided"
	NewsFinished News = "call.finished"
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
func (AnnounceJob) InsertOpts() river.InsertOpts { return untilDone(store.QueueNotify) }

// newsOf returns the news in a change that some configured channel carries.
func (e *Engine) newsOf(was, c approval.Call) []News {
	if !e.cfg.Notify.Enabled() {
		return nil
	}
	switch {
	case c.Decision == approval.Pending && (c.Revision != was.Revision || c.Verdict != was.Verdict || !slices.Equal(c.ReviewerRoles, was.ReviewerRoles)):
		return []News{NewsPending}
	case was.Decision == approval.Pending && c.Decision != approval.Pending:
		return []News{NewsDecided}
	case len(e.cfg.Notify.Webhooks) > 0 && c.Decision.Permits() && c.Outcome.Final() && c.Outcome != was.Outcome:
		return []News{NewsFinished}
	}
	return nil
}
