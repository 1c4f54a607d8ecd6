package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/conversation"
	"countersign/internal/llm"
	"countersign/internal/policy"
)

// question is the asking for one step of a run.
type question struct {
	*loop
	policy *policy.Snapshot
	run    approval.Run
	agent  config.Agent
	setup  *setup

	model config.Model   // the one asked last
	used  approval.Usage // by all of them
}

// askInTurn asks the models until one answers, and otherwise returns the last one's failure.
func (q *question) askInTurn(ctx context.Context) (reply llm.Reply, err error) {
	models := q.models()
	for i, model := range models {
		q.model = model
		reply, err = q.ask(ctx, i+1 < len(models))
		if _, failed := errors.AsType[*llm.Error](err); !failed {
			break
		}
		q.Log.Warn("a model failed", "run", q.run.ID, "agent", q.run.Agent, "model", model.String(), "error", err)
	}
	return reply, err
}

// ask returns one model's response, ready to be stored.
func (q *question) ask(ctx context.Context, fallback bool) (llm.Reply, error) {
	profile := profileBlock(q.run.Profile)
	req := llm.Request{
		Model: q.model.Name, Instructions: q.setup.instructionsWith(profile), Tools: q.setup.declared, Choice: q.choice(),
		Options: q.model.Options, Window: q.model.ContextTokens, Fallback: fallback,
	}
	settings := q.policy.Config.Providers[q.model.Provider]
	provider, err := q.providers.get(q.model.Provider, settings)
	if err != nil {
		return llm.Reply{}, err
	}
	by := author{model: q.model.String(), kind: settings.Kind, setup: q.setup.sha256}
	if profile != "" {
		by.profile = approval.Hash(profile)
	}
	if req.Messages, err = q.history(ctx, by, llm.NewRecent(req)); err != nil {
		return llm.Reply{}, err
	}
	asked := q.run.Question()
	reply, usage, err := llm.Ask(ctx, provider, req, func(text string) { q.DB.Hub.SetDraft(q.run.ConversationID, asked, text) })
	q.used = q.used.Plus(priced(usage, q.model.Price))
	if err != nil {
		return reply, err
	}
	if reply.Shortened {
		q.Log.Info("a conversation was shortened to fit the model", "run", q.run.ID, "model", by.model)
	}
	if strings.TrimSpace(reply.Text) == "" {
		reply.Text = ""
	}
	// After a call, silence is an answer: the requester has the call's status.
	if reply.Text == "" && len(reply.Calls) == 0 && q.run.Steps == 0 {
		return reply, llm.Fail(llm.Empty, "")
	}
	reply.Native = by.label(reply.Native)
	return reply, nil
}

// history returns as much of the conversation's end as a request can use.
func (q *question) history(ctx context.Context, by author, recent *llm.Recent) ([]llm.Message, error) {
	var last approval.Message
	err := q.DB.LatestMessages(ctx, q.run.ConversationID, func(m approval.Message) bool {
		if last.Seq == 0 {
			last = m
		}
		return recent.Add(by.message(m))
	})
	// A job can be worked twice at once. If the other worker has recorded a
	// step since the run was read, these messages are not the ones to answer.
	if err == nil && last.Speaker == approval.SpeakerAssistant && last.Results == nil {
		var now approval.Run
		if now, err = q.DB.Run(ctx, q.run.ID); err == nil && !now.Awaits(q.run) {
			err = errUnwanted
		}
	}
	return recent.Messages(), err
}

// response returns a reply as its conversation takes it.
func (q *question) response(reply llm.Reply) conversation.Response {
	r := conversation.Response{
		Message: approval.Message{Text: reply.Text, Model: q.model.String(), Setup: q.setup.sha256, Native: reply.Native, Calls: reply.Calls},
		Usage:   q.used, ChoiceIgnored: reply.ChoiceIgnored,
	}
	for _, call := range reply.Calls {
		r.Calls = append(r.Calls, q.setup.meant(call))
	}
	switch {
	case len(reply.Calls) == 0:
	case q.isLast():
		r.Error = fmt.Sprintf("The agent reached its limit of %d steps for one message (max_steps).", q.agent.MaxSteps)
		r.Forbidden = r.Error
	case q.forbidsTools():
		r.Forbidden = "Tools may not be called here (tool_choice is none)."
	}
	return r
}

// models returns the models to try. Only the first step may fall back: later
// ones replay turns that one model has signed.
func (q *question) models() []config.Model {
	models := q.agent.Models
	if q.run.Steps == 0 {
		return models
	}
	i := max(0, slices.IndexFunc(models, func(m config.Model) bool { return m.String() == q.run.Model }))
	return models[i : i+1]
}

func (q *question) choice() approval.ToolChoice {
	choice := q.run.ToolChoice
	switch {
	case len(q.setup.Tools) == 0:
		return approval.ToolChoice{}
	case q.isLast() || q.forbidsTools():
		return approval.ToolChoice{Mode: approval.ChoiceNone}
	case choice.Forced() && q.run.Steps > 0:
		return approval.ToolChoice{}
	case choice.Mode == approval.ChoiceTool:
		choice.Tool = llm.ToolName(choice.Tool)
	}
	return choice
}

func (q *question) isLast() bool { return q.run.Steps+1 >= q.agent.MaxSteps }

func (q *question) forbidsTools() bool {
	return q.run.ToolChoice.Mode == approval.ChoiceNone || q.agent.ToolChoice.Mode == string(approval.ChoiceNone)
}
