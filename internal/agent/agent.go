// Package agent is the model loop. It asks a run's model, hands each response
// to the engine, and asks again once the calls have their results.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/llm"
	"countersign/internal/store"
	"countersign/internal/tools"
)

// Loop works the runs of all agents.
type Loop struct {
	cfg       *config.Config
	db        *store.DB
	engine    *engine.Engine
	providers map[string]llm.Model
	setups    *setups
	log       *slog.Logger
}

// New returns a loop that asks the providers, by their configured names.
func New(cfg *config.Config, db *store.DB, gate *engine.Engine, catalog *tools.Catalog, providers map[string]llm.Model, log *slog.Logger) *Loop {
	return &Loop{cfg, db, gate, providers, &setups{db: db, catalog: catalog}, log}
}

// AddWorkers adds the worker of runs.
func (l *Loop) AddWorkers(workers *river.Workers) {
	river.AddWorker(workers, &engine.Worker[engine.RunJob]{Do: l.work})
}

// work takes a run on from wherever the database says that it is, so the job
// can be repeated after a crash.
func (l *Loop) work(ctx context.Context, job engine.RunJob) error {
	run, err := l.db.Run(ctx, job.RunID)
	for err == nil && run.Status == approval.RunRunning {
		if run.OpenStep > 0 {
			run, err = l.engine.CarryOut(ctx, run)
		} else {
			run, err = l.step(ctx, run)
		}
	}
	if errors.Is(err, store.ErrNotFound) && run.ID == "" {
		return nil // erased
	}
	return err
}

// step gets one response and records it.
func (l *Loop) step(ctx context.Context, run approval.Run) (approval.Run, error) {
	agent := l.cfg.Agents[run.Agent]
	if len(agent.Models) == 0 {
		return l.engine.FailRun(ctx, run, fmt.Sprintf("The agent %q is no longer configured with a model.", run.Agent))
	}
	setup, err := l.setups.of(ctx, run, agent)
	if err != nil {
		return run, err
	}
	messages, err := l.db.Messages(ctx, run.ConversationID)
	if err != nil {
		return run, err
	}
	// A job can be worked twice at once. If the other worker has recorded a
	// step since the run was read, these messages are not the ones to answer.
	if last := len(messages) - 1; last >= 0 && messages[last].Speaker == approval.SpeakerAssistant && messages[last].Results == nil {
		if now, err := l.db.Run(ctx, run.ID); err != nil || now.Steps != run.Steps {
			return now, err
		}
	}
	defer l.db.Hub.SetDraft(run.ConversationID, "")

	var failure *llm.Error
	for _, model := range modelsFor(run, agent) {
		reply, err := l.ask(ctx, run, agent, setup, model, messages)
		if err == nil {
			return l.record(ctx, run, agent, setup, model, reply)
		}
		if !errors.As(err, &failure) {
			return run, err
		}
		l.log.Warn("a model failed", "run", run.ID, "agent", run.Agent, "model", model, "error", err)
	}
	return l.engine.FailRun(ctx, run, failure.Message)
}

// ask returns one model's response, ready to be stored.
func (l *Loop) ask(ctx context.Context, run approval.Run, agent config.Agent, setup *setup, model string, messages []approval.Message) (llm.Reply, error) {
	provider, name, _ := strings.Cut(model, "/")
	by := author{model, l.cfg.Providers[provider].Kind, setup.sha256}
	reply, err := llm.Ask(ctx, l.providers[provider], llm.Request{
		Model: name, Instructions: setup.Instructions, Tools: setup.declarations(), Choice: choiceFor(run, agent, setup),
		Options: agent.Options, Messages: by.history(messages),
	}, func(text string) { l.db.Hub.SetDraft(run.ConversationID, text) })
	if err != nil {
		return reply, err
	}
	if strings.TrimSpace(reply.Text) == "" {
		reply.Text = ""
	}
	// After a call, silence is an answer: the requester has the call's status.
	if reply.Text == "" && len(reply.Calls) == 0 && run.Steps == 0 {
		return reply, llm.Fail(llm.Empty, "")
	}
	reply.Native = by.label(reply.Native)
	return reply, nil
}

func (l *Loop) record(ctx context.Context, run approval.Run, agent config.Agent, setup *setup, model string, reply llm.Reply) (approval.Run, error) {
	st := engine.Step{
		Message: approval.Message{Text: reply.Text, Model: model, Setup: setup.sha256, Native: reply.Native, Calls: reply.Calls},
		Usage:   reply.Usage, ChoiceIgnored: reply.ChoiceIgnored,
	}
	for _, call := range reply.Calls {
		st.Tools = append(st.Tools, setup.toolNamed(call.Name))
	}
	switch {
	case len(reply.Calls) == 0:
	case isLast(run, agent):
		st.Error = fmt.Sprintf("The agent reached its limit of %d steps for one message (max_steps).", agent.MaxSteps)
		st.Forbidden = st.Error
	case forbidsTools(run, agent):
		st.Forbidden = "Tools may not be called here (tool_choice is none)."
	}
	return l.engine.RecordStep(ctx, run, st)
}

// modelsFor returns the models to try. Only the first step may fall back:
// later ones replay turns that one model has signed.
func modelsFor(run approval.Run, agent config.Agent) []string {
	switch {
	case run.Steps == 0:
		return agent.Models
	case slices.Contains(agent.Models, run.Model):
		return []string{run.Model}
	}
	return agent.Models[:1]
}

func choiceFor(run approval.Run, agent config.Agent, setup *setup) approval.ToolChoice {
	choice := run.ToolChoice
	switch {
	case len(setup.Tools) == 0:
		return approval.ToolChoice{}
	case isLast(run, agent) || forbidsTools(run, agent):
		return approval.ToolChoice{Mode: approval.ChoiceNone}
	case choice.Forced() && run.Steps > 0:
		return approval.ToolChoice{}
	case choice.Mode == approval.ChoiceTool:
		choice.Tool = llm.ToolName(choice.Tool)
	}
	return choice
}

func isLast(run approval.Run, agent config.Agent) bool { return run.Steps+1 >= agent.MaxSteps }

func forbidsTools(run approval.Run, agent config.Agent) bool {
	return run.ToolChoice.Mode == approval.ChoiceNone || agent.ToolChoice.Mode == string(approval.ChoiceNone)
}
