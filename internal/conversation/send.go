package conversation

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/policy"
)

const titleLength = 80

// Message is what a requester says to an agent.
type Message struct {
	Agent          string // may be empty with a ConversationID
	ConversationID string // empty to start one
	Text           string
	ToolChoice     approval.ToolChoice
	OnBehalfOf     string
	Profile        approval.Profile // nil keeps that of the conversation's last message
	IdempotencyKey string

	// MayWithdraw, if set, is asked before the message dismisses a pause, with the latest paused run.
	MayWithdraw func(runID string) bool
}

// ErrWouldWithdraw refuses a message that may not dismiss a pause.
var ErrWouldWithdraw = approval.Errorf(approval.Conflict, "Not sent, since a request is waiting. To withdraw it, send your message again.")

// Send adds a message to a conversation and starts the run that answers it.
func (s *Service) Send(ctx context.Context, a approval.Actor, m Message) (approval.Run, error) {
	if len(m.Text) > approval.MaxMessage {
		return approval.Run{}, approval.Errorf(approval.TooLarge, "The message is longer than the limit of %d KiB.", approval.MaxMessage>>10).At("message")
	}
	m.Text = strings.TrimSpace(strings.ReplaceAll(approval.Clean(m.Text), "\r\n", "\n"))
	if a.Guest != nil {
		m.Agent = cmp.Or(m.Agent, a.Guest.Agent)
	}
	switch {
	case m.Text == "":
		return approval.Run{}, approval.Errorf(approval.BadRequest, "The message is empty.").At("message")
	case m.Agent == "" && m.ConversationID == "":
		return approval.Run{}, approval.Errorf(approval.BadRequest, "agent is missing.").At("agent")
	}
	request := engine.Request{Operation: "send", Key: m.IdempotencyKey, Body: []string{
		m.Agent, m.ConversationID, m.Text, string(m.ToolChoice.Mode), m.ToolChoice.Tool, approval.PersonID(m.OnBehalfOf),
	}}.With(m.Profile)
	var run approval.Run
	var id string
	err := s.engine.Act(ctx, s.policy.Snapshot(), a, approval.ScopeUse, func(tx *engine.Tx, a approval.Actor) (err error) {
		id, err = tx.Once(ctx, a, request, func() (string, error) {
			run, err = send(ctx, tx, a, m)
			return run.ID, err
		})
		return err
	})
	switch {
	case errors.Is(err, errNotOwn):
		_, unseen := s.inbox.Conversation(ctx, a, m.ConversationID)
		return approval.Run{}, cmp.Or(unseen, err)
	case err != nil || id == run.ID:
		return run, err
	}
	return s.inbox.Run(ctx, a, id)
}

var errNotOwn = approval.Errorf(approval.Forbidden, "Only the requester can add to a conversation.")

func send(ctx context.Context, tx *engine.Tx, a approval.Actor, m Message) (run approval.Run, err error) {
	l := &locked{tx: tx}
	if m.ConversationID != "" {
		if l, err = lockOwn(ctx, tx, a, &m); err != nil {
			return run, err
		}
	}
	party, err := l.partyOf(ctx, a, m)
	if err != nil {
		return run, err
	}
	run = approval.Run{ID: approval.NewID("run"), Requester: party.Requester, Via: party.Via, Profile: party.Profile}
	if run.ToolChoice, err = choiceFor(tx.Policy, m.Agent, m.ToolChoice); err != nil {
		return run, err
	}
	if err := withinBudget(ctx, tx, m.Agent, party.Requester); err != nil {
		return run, err
	}
	if m.ConversationID == "" {
		err = l.begin(ctx, party, m)
	} else {
		err = l.prepareForMessage(ctx, a, m)
	}
	if err != nil {
		return run, err
	}
	if err := tx.AppendMessage(ctx, l.ID, approval.Message{RunID: run.ID, Speaker: approval.SpeakerUser, Text: m.Text}); err != nil {
		return run, err
	}
	if run.Status, err = l.admit(ctx, run); err != nil {
		return run, err
	}
	err = l.addRun(ctx, &run)
	return run, err
}

// lockOwn locks the conversation that a message names, and fills in what the
// message left to it.
func lockOwn(ctx context.Context, tx *engine.Tx, a approval.Actor, m *Message) (*locked, error) {
	l, err := lock(ctx, tx, approval.Name(m.ConversationID))
	if err != nil {
		return nil, err
	}
	if !l.OwnedBy(a) {
		return nil, errNotOwn
	}
	m.Agent, m.OnBehalfOf = cmp.Or(m.Agent, l.Agent), cmp.Or(m.OnBehalfOf, l.Requester)
	switch {
	case !approval.SamePerson(approval.PersonID(m.OnBehalfOf), l.Requester):
		return nil, approval.ErrNoSuch("conversation for this person")
	case m.Agent != l.Agent:
		return nil, approval.Errorf(approval.BadRequest, "This conversation is with the agent %q.", l.Agent)
	}
	return l, nil
}

// partyOf returns whom a message is for. A conversation keeps its requester and application, whichever of them writes.
func (l *locked) partyOf(ctx context.Context, a approval.Actor, m Message) (engine.Party, error) {
	party, err := engine.PartyWith(l.tx.Policy, a, m.Agent, m.OnBehalfOf, m.Profile)
	switch {
	case err != nil:
	case m.ConversationID == "" && a.Guest == nil:
		party.Requester, err = l.tx.Person(ctx, party.Requester)
	case m.ConversationID != "":
		party.Requester, party.Via = l.Requester, l.Via
		if l.Via != "" && m.Profile == nil && a.Guest == nil {
			party.Profile, err = l.tx.LatestProfile(ctx, l.ID)
		}
	}
	return party, err
}

// choiceFor returns the tool choice of a run that asks for the given one.
func choiceFor(p *policy.Snapshot, agent string, asked approval.ToolChoice) (approval.ToolChoice, error) {
	cfg := p.Agent(agent)
	configured := approval.ToolChoice{Mode: approval.ChoiceMode(cfg.ToolChoice.Mode), Tool: cfg.ToolChoice.Tool}
	_, known := p.Tools.Lookup(agent, asked.Tool)
	switch {
	case len(cfg.Models) == 0:
		return asked, approval.Errorf(approval.Forbidden, "The agent %q has no models; it takes calls through POST /calls or the MCP gateway.", agent)
	case asked.Mode == "":
		return configured, nil
	case configured.Mode == approval.ChoiceNone && asked.Mode != approval.ChoiceNone:
		return asked, approval.Errorf(approval.Forbidden, "The agent %q has tool_choice none, which a request cannot override.", agent)
	case asked.Mode == approval.ChoiceTool && !known && len(cfg.Tools) > 0:
		return asked, approval.Errorf(approval.BadRequest, "tool_choice: the agent %q has no tool named %q.", agent, approval.Name(asked.Tool))
	}
	return asked, nil
}

func (l *locked) begin(ctx context.Context, party engine.Party, m Message) error {
	title := strings.Join(strings.Fields(approval.Prefix(m.Text, titleLength)), " ")
	if len(m.Text) > titleLength {
		title += "…"
	}
	l.Conversation = approval.Conversation{
		ID: approval.NewID("conv"), Agent: m.Agent, Requester: party.Requester, Via: party.Via, Title: title,
		CreatedAt: l.tx.Now, UpdatedAt: l.tx.Now,
	}
	return l.tx.InsertConversation(ctx, l.Conversation)
}

// prepareForMessage readies a conversation for a new message: its pauses are dismissed
// or kept, and the model's history says which.
func (l *locked) prepareForMessage(ctx context.Context, a approval.Actor, m Message) error {
	if l.find(atWork) != nil {
		return errBusy()
	}
	keep := l.tx.Policy.Agent(l.Agent).OnNewMessage == config.Keep
	if paused := l.latestPause(); paused != "" && !keep && m.MayWithdraw != nil && !m.MayWithdraw(paused) {
		return ErrWouldWithdraw
	}
	for _, run := range l.open {
		if run.Status == approval.RunPaused && keep {
			continue
		}
		calls, err := l.dismiss(ctx, a, run)
		if err != nil {
			return err
		}
		if err := l.tellModel(ctx, run.OpenStep, calls); err != nil {
			return err
		}
		run.OpenStep = 0
		if err := l.setStatus(ctx, run, approval.RunDismissed); err != nil {
			return err
		}
	}
	if err := l.answerForNow(ctx); err != nil {
		return err
	}
	if err := l.tellChanges(ctx, nil); err != nil {
		return err
	}
	return l.tx.TouchConversation(ctx, l.Conversation)
}

func errBusy() error {
	return approval.Errorf(approval.Busy, "The agent is still at work in this conversation. Wait for it to answer.")
}
