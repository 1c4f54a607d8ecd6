package chat

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/inbox"
	"countersign/internal/policy"
	"countersign/web/templates"
)

func (r reader) conversation(chat inbox.Chat, excerpt inbox.Excerpt) templates.ConversationView {
	agent := r.policy.AgentTitle(chat.Agent)
	v := templates.ConversationView{URL: view.ChatPath(chat.ID), Held: r.entries(agent, excerpt.Held), Entries: r.entries(agent, excerpt.Entries)}
	if excerpt.Earlier > 0 {
		v.Pager.EarlierURL = pathBefore(chat.ID, excerpt.Earlier)
	}
	if excerpt.Later {
		v.Pager.LatestURL = v.URL
		return v
	}
	v.Latest = lastAnswer(v.Entries)
	switch working, found := runAtWork(chat); {
	case found && working.Status == approval.RunQueued:
		v.Working = agent + " will answer when one of your other chats is done"
	case found:
		v.Working = agent + " is working"
	case len(chat.Runs) > 0 && chat.Runs[len(chat.Runs)-1].Status == approval.RunFailed:
		last := chat.Runs[len(chat.Runs)-1]
		v.Failure, v.RetryURL = failureOf(last), runPath(last.ID)+"/retry"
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
		said := e.Text
		for _, card := range e.Cards {
			said += " " + card.Title + ": " + card.Standing.Text
		}
		return said
	}
	return ""
}

func runPath(id string) string { return "/runs/" + url.PathEscape(id) }

// runAtWork returns the run that any others of the conversation wait for.
func runAtWork(chat inbox.Chat) (approval.Run, bool) {
	for _, run := range chat.Runs {
		if run.Status.AtWork() {
			return run, true
		}
	}
	return approval.Run{}, false
}

func failureOf(run approval.Run) templates.Message {
	if run.Error == approval.WhyCancelled {
		return templates.Message{Tone: templates.Info, Text: "You stopped this answer."}
	}
	return templates.Message{Tone: templates.Bad, Text: cmp.Or(run.Error, "The agent could not answer.")}
}

// stopURL is empty unless the conversation waits for the model.
func stopURL(chat inbox.Chat) string {
	if run, found := runAtWork(chat); found && run.Cancellable() {
		return runPath(run.ID) + "/cancel"
	}
	return ""
}

// composerWarning is empty unless a new message would withdraw a request.
func composerWarning(p *policy.Snapshot, chat inbox.Chat) string {
	paused := slices.ContainsFunc(chat.Runs, func(r approval.Run) bool { return r.Status == approval.RunPaused })
	if !paused || p.Agent(chat.Agent).OnNewMessage == config.Keep {
		return ""
	}
	return "Sending a message withdraws the request that is waiting. To keep it, start a new chat instead."
}
