package notify

import (
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/store"
)

// directTasks returns what a piece of news calls for in reviewers' direct messages in Slack.
func (n *notifier) directTasks(ctx context.Context, news engine.News, event approval.Event) ([]store.SlackTask, error) {
	c := *event.Call
	if n.slack == nil || c.Verdict != approval.VerdictReview {
		return nil, nil
	}
	updates, err := n.updateTasks(ctx, c.ID)
	kind := taskKindOf(news, event)
	if err != nil || kind == "" {
		return updates, err
	}
	people, err := n.people(ctx, func(p person) bool { return n.concerns(p, kind, c) })
	return append(updates, n.slackTasks(people, kind, c, event.At)...), err
}

// taskKindOf is empty for news that only changes the messages that there are.
func taskKindOf(news engine.News, event approval.Event) store.SlackTaskKind {
	switch edit, _ := event.Call.LastReview(approval.Edit); {
	case news == engine.NewsPending && edit.At.Equal(event.At):
		return store.SlackEdited
	case news == engine.NewsPending:
		return store.SlackWaiting
	case news == engine.NewsEscalated:
		return store.SlackEscalated
	case news == engine.NewsCommented && event.Call.HasAnswer():
		return store.SlackAnswered
	}
	return ""
}

// concerns reports whether the call waits for the person's review, or they asked what was answered.
func (n *notifier) concerns(p person, kind store.SlackTaskKind, c approval.Call) bool {
	return c.Verdict == approval.VerdictReview && n.waitsFor(p, c) || kind == store.SlackAnswered && n.stillWaits(c) && n.asked(p, c)
}

func (n *notifier) slackTasks(people []person, kind store.SlackTaskKind, c approval.Call, at time.Time) (tasks []store.SlackTask) {
	for _, p := range people {
		if n.slack != nil && !p.slackOff && c.Verdict == approval.VerdictReview {
			tasks = append(tasks, store.SlackTask{Email: p.Email, CallID: c.ID, Kind: kind, At: at})
		}
	}
	return tasks
}

func (n *notifier) updateTasks(ctx context.Context, callID string) (tasks []store.SlackTask, err error) {
	readers, err := n.DB.SlackReaders(ctx, callID)
	for _, email := range readers {
		tasks = append(tasks, store.SlackTask{Email: email, CallID: callID, Kind: store.SlackUpdate, At: n.DB.Now()})
	}
	return tasks, err
}

// UpdateSlack has the direct messages about a call say what is true now. The door asks for that when it
// refuses a press, since a new warning, rule or role is no news of the call and has updated nothing.
func (d Deps) UpdateSlack(ctx context.Context, callID string) error {
	n, err := d.notifier()
	if err != nil {
		return err
	}
	tasks, err := n.updateTasks(ctx, approval.Name(callID))
	if err != nil || len(tasks) == 0 {
		return err
	}
	return n.DB.Tx(ctx, func(tx *store.Tx) error { return assign(ctx, tx, tasks) })
}

// recipientKey names a recipient's lock, and their pace.
func recipientKey(email string) string { return "slack to " + email }

// assign adds tasks to their recipients' rounds, beginning one where there is none.
func assign(ctx context.Context, tx *store.Tx, tasks []store.SlackTask) error {
	keys := make([]string, len(tasks))
	for i, task := range tasks {
		keys[i] = recipientKey(task.Email)
	}
	if err := tx.Lock(ctx, keys...); err != nil {
		return err
	}
	for _, task := range tasks {
		round := approval.NewID("round")
		if begun, err := tx.BeginSlackRound(ctx, task.Email, round); err != nil {
			return err
		} else if begun {
			tx.Enqueue(roundJob{round}, time.Time{})
		}
		if err := tx.InsertSlackTask(ctx, task); err != nil {
			return err
		}
	}
	return nil
}
