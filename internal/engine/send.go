package engine

import (
	"cmp"
	"context"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/store"
)

const titleLength = 80

// Message is what a requester says to an agent.
type Message struct {
	Agent          string // may be empty with a ConversationID
	ConversationID string // empty to start one
	Text           string
	ToolChoice     approval.ToolChoice
	OnBehalfOf     string
	IdempotencyKey string
}

// Send adds a message to a conversation and starts the run that answers it.
func (e *Engine) Send(ctx context.Context, a approval.Actor, m Message) (approval.Run, error) {
	if len(m.Text) > approval.MaxMessage {
		return approval.Run{}, approval.Errorf(approval.TooLarge, "The message is longer than the limit of %d KiB.", approval.MaxMessage>>10).At("message")
	}
	m.Text = strings.TrimSpace(strings.ReplaceAll(approval.Clean(m.Text), "\r\n", "\n"))
	switch {
	case m.Text == "":
		return approval.Run{}, approval.Errorf(approval.BadRequest, "The message is empty.").At("message")
	case m.Agent == "" && m.ConversationID == "":
		return approval.Run{}, approval.Errorf(approval.BadRequest, "agent is missing.").At("agent")
	}
	request := attempt{"send", m.IdempotencyKey, []string{
		m.Agent, m.ConversationID, m.Text, string(m.ToolChoice.Mode), m.ToolChoice.Tool, approval.PersonID(m.OnBehalfOf),
	}}
	var run approval.Run
	var id string
	err := e.act(ctx, a, approval.ScopeUse, func(tx *store.Tx, a approval.Actor) (err error) {
		id, err = request.once(ctx, tx, a, func() (string, error) {
			run, err = e.send(ctx, tx, a, m)
			return run.ID, err
		})
		return err
	})
	if err != nil || id == run.ID {
		return run, err
	}
	return e.Run(ctx, a, id)
}

func (e *Engine) send(ctx context.Context, tx *store.Tx, a approval.Actor, m Message) (approval.Run, error) {
	t := &thread{Engine: e, tx: tx}
	if m.ConversationID != "" {
		var err error
		if t, err = e.ownThread(ctx, tx, a, &m); err != nil {
			return approval.Run{}, err
		}
	}
	p, err := e.partyOf(a, m.Agent, m.OnBehalfOf)
	if err != nil {
		return approval.Run{}, err
	}
	run := approval.Run{ID: approval.NewID("run"), Requester: p.requester, Via: cmp.Or(p.via, t.conversation.Via)}
	if run.ToolChoice, err = e.choiceFor(m.Agent, m.ToolChoice); err != nil {
		return run, err
	}
	if err := e.withinBudget(ctx, tx, m.Agent, p.requester); err != nil {
		return run, err
	}
	if m.ConversationID == "" {
		err = t.begin(ctx, p, m)
	} else {
		err = t.makeWay(ctx, a)
	}
	if err != nil {
		return run, err
	}
	if _, err := tx.AppendMessage(ctx, t.conversation.ID, approval.Message{RunID: run.ID, Speaker: approval.SpeakerUser, Text: m.Text}); err != nil {
		return run, err
	}
	if run.Status, err = t.admit(ctx, run); err != nil {
		return run, err
	}
	err = t.addRun(ctx, &run)
	return run, err
}

// ownThread locks the conversation that a message names, and fills in what the
// message left to it.
func (e *Engine) ownThread(ctx context.Context, tx *store.Tx, a approval.Actor, m *Message) (*thread, error) {
	t, err := e.lockThread(ctx, tx, name(m.ConversationID))
	if err != nil {
		return nil, err
	}
	c := t.conversation
	if !c.BelongsTo(a.Email) {
		if _, err := e.transcript(ctx, tx.Queries, a, c); err != nil {
			return nil, err
		}
		return nil, approval.Errorf(approval.Forbidden, "Only the requester can add to a conversation.")
	}
	m.Agent, m.OnBehalfOf = cmp.Or(m.Agent, c.Agent), cmp.Or(m.OnBehalfOf, c.Requester)
	switch {
	case approval.PersonID(m.OnBehalfOf) != c.Requester:
		return nil, notFound("conversation for this person")
	case m.Agent != c.Agent:
		return nil, approval.Errorf(approval.BadRequest, "This conversation is with the agent %q.", c.Agent)
	}
	return t, nil
}

// choiceFor returns the tool choice of a run that asks for the given one.
func (e *Engine) choiceFor(agent string, asked approval.ToolChoice) (approval.ToolChoice, error) {
	cfg := e.cfg.Agents[agent]
	configured := approval.ToolChoice{Mode: approval.ChoiceMode(cfg.ToolChoice.Mode), Tool: cfg.ToolChoice.Tool}
	_, known := e.tools.Lookup(agent, asked.Tool)
	switch {
	case len(cfg.Models) == 0:
		return asked, approval.Errorf(approval.Forbidden, "The agent %q has no models; it takes calls through POST /calls or the MCP gateway.", agent)
	case asked.Mode == "":
		return configured, nil
	case configured.Mode == approval.ChoiceNone && asked.Mode != approval.ChoiceNone:
		return asked, approval.Errorf(approval.Forbidden, "The agent %q has tool_choice none, which a request cannot override.", agent)
	case asked.Mode == approval.ChoiceTool && !known && len(cfg.Tools) > 0:
		return asked, approval.Errorf(approval.BadRequest, "tool_choice: the agent %q has no tool named %q.", agent, name(asked.Tool))
	}
	return asked, nil
}

func (t *thread) begin(ctx context.Context, p party, m Message) error {
	title := strings.Join(strings.Fields(approval.Prefix(m.Text, titleLength)), " ")
	if len(m.Text) > titleLength {
		title += "…"
	}
	t.conversation = approval.Conversation{
		ID: approval.NewID("conv"), Agent: m.Agent, Requester: p.requester, Via: p.via, Title: title,
		CreatedAt: t.tx.Now, UpdatedAt: t.tx.Now,
	}
	return t.tx.InsertConversation(ctx, t.conversation)
}

// makeWay readies a conversation for a new message: its pauses are dismissed
// or kept, and the model's history says which.
func (t *thread) makeWay(ctx context.Context, a approval.Actor) error {
	if t.find(atWork) != nil {
		return errBusy()
	}
	keep := t.cfg.Agents[t.conversation.Agent].OnNewMessage == config.Keep
	for _, run := range t.open {
		if run.Status == approval.RunPaused && keep {
			continue
		}
		s, err := t.step(ctx, run.OpenStep)
		if err != nil {
			return err
		}
		if run.Status == approval.RunPaused {
			if err := s.dismiss(ctx, a); err != nil {
				return err
			}
		}
		if err := t.tellModel(ctx, run.OpenStep, s.calls); err != nil {
			return err
		}
		run.OpenStep = 0
		if err := t.setStatus(ctx, run, approval.RunDismissed); err != nil {
			return err
		}
	}
	if err := t.answerForNow(ctx); err != nil {
		return err
	}
	return t.tx.TouchConversation(ctx, t.conversation.ID)
}

func errBusy() error {
	return approval.Errorf(approval.Busy, "The agent is still at work in this conversation. Wait for it to answer.")
}
