package chat

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/inbox"
	"countersign/web/templates"
)

func (r reader) conversation(chat inbox.Chat, excerpt inbox.Excerpt, at place) templates.ConversationView {
	agent := r.policy.AgentTitle(chat.Agent)
	v := templates.ConversationView{
		URL: at.from(0).url(), Title: chat.Title, Agent: agent, Held: r.entries(agent, excerpt.Held), Entries: r.entries(agent, excerpt.Entries),
		Warning: r.composerWarning(chat), Waiting: waitingLink(chat, excerpt, at),
	}
	working, atWork := runAtWork(chat)
	if working.Cancellable() {
		v.Stop = runForm(working, "cancel")
	}
	if excerpt.Earlier > 0 {
		v.Pager.EarlierURL = at.from(excerpt.Earlier).url()
	}
	if excerpt.Later {
		v.Pager.LatestURL = v.URL
		return v
	}
	v.Latest = lastAnswer(v.Entries)
	if working.Status == approval.RunQueued {
		v.Working = agent + " will answer when one of your other chats is done"
	} else if atWork {
		v.Working = agent + " is working"
	}
	if failed, ok := approval.LatestFailure(chat.Runs); ok {
		v.Failure = failureOf(failed, chat.Runs[len(chat.Runs)-1].ID != failed.ID)
		if !atWork {
			v.Retry = runForm(failed, "retry")
		}
	}
	return v
}

func (r reader) entries(agent string, entries []inbox.Entry) []templates.Entry {
	views := make([]templates.Entry, len(entries))
	for i, e := range entries {
		views[i] = templates.Entry{ID: "entry-" + strconv.Itoa(e.Seq), Text: strings.TrimSpace(e.Text)}
		if e.Speaker != approval.SpeakerUser {
			views[i].Agent = agent
		}
		for _, call := range e.Calls {
			views[i].Cards = append(views[i].Cards, r.card(call, e.Calls))
		}
	}
	return views
}

// lastAnswer returns the agent's latest words and cards, for a screen reader to say.
func lastAnswer(entries []templates.Entry) string {
	for _, e := range slices.Backward(entries) {
		if e.Agent == "" {
			continue
		}
		said := templates.PlainText(e.Text)
		for _, card := range e.Cards {
			said += " " + card.Title + ": " + card.Status.Text + card.Thread.News
		}
		return said
	}
	return ""
}

func runForm(run approval.Run, action string) templates.RunForm {
	return templates.RunForm{URL: "/runs/" + url.PathEscape(run.ID) + "/" + action, Retries: run.Retries}
}

// runAtWork returns the run that any others of the conversation wait for.
func runAtWork(chat inbox.Chat) (approval.Run, bool) {
	for _, run := range chat.Runs {
		if run.Status.AtWork() {
			return run, true
		}
	}
	return approval.Run{}, false
}

// failureOf words a run's failure. If later runs follow it in the chat, it also says which answer is missing.
func failureOf(run approval.Run, overtaken bool) templates.Message {
	m := templates.Message{Tone: templates.Bad, Text: cmp.Or(run.Error, "The agent could not answer.")}
	if run.Error == approval.WhyCancelled {
		m = templates.Message{Tone: templates.Info, Text: "You stopped this answer."}
	}
	if overtaken && run.ResumedFrom == "" {
		m.Text = "The answer to your last message is missing. " + m.Text
	} else if overtaken {
		m.Text = "An earlier answer is missing. " + m.Text
	}
	return m
}

// waitingLink leads to the first request that waits, unless that is what the chat ends with.
func waitingLink(chat inbox.Chat, excerpt inbox.Excerpt, at place) templates.Tab {
	pending := slices.DeleteFunc(slices.Clone(chat.Waiting), func(c approval.Call) bool { return c.Decision != approval.Pending })
	if len(pending) == 0 {
		return templates.Tab{}
	}
	if n := len(excerpt.Entries); !excerpt.Later && n > 0 && excerpt.Entries[n-1].Seq == pending[0].Step {
		return templates.Tab{}
	}
	return templates.Tab{Label: approval.Count(len(pending), "request") + " waiting", URL: at.from(0).url() + "#status-" + pending[0].ID}
}

// composerWarning is empty unless a new message would withdraw a request, or might be meant for a person.
func (r reader) composerWarning(chat inbox.Chat) (w templates.PauseWarning) {
	if asked := unanswered(chat); len(asked) > 0 {
		w.Text = "A person has asked you a question. What you write here goes to the AI, and does not answer it. "
		w.QuestionURL = view.ChatPath(chat.ID) + "#" + threadID(asked[0])
	}
	if len(chat.Waiting) == 0 || r.policy.Agent(chat.Agent).OnNewMessage == config.Keep {
		return w
	}
	format := "Sending a message withdraws the request that is waiting: %s. To keep it, start a new chat instead."
	switch {
	case w.QuestionURL != "":
		format = "It also withdraws %s. "
	case len(chat.Waiting) > 1:
		format = "Sending a message withdraws the requests that are waiting: %s. To keep them, start a new chat instead."
	}
	w.RunID = chat.LatestPause()
	w.Text += fmt.Sprintf(format, view.Names(r.policy, chat.Waiting))
	return w
}
