package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/policy"
	"countersign/internal/schema"
	"countersign/internal/store"
)

// setup is what a model is told before the conversation. Providers bind signed
// reasoning to it, so a run and its continuations keep the one that they
// started with, whatever the configuration says by then.
type setup struct {
	Instructions string     `json:"instructions"`
	Tools        []llm.Tool `json:"tools"` // under our names

	sha256   string
	declared []llm.Tool       // the same tools, as every provider accepts them
	aliases  []schema.Aliases // of each one's arguments
}

func (s *setup) declare() {
	for _, tool := range s.Tools {
		portable := schema.NewPortable(tool.Parameters)
		if portable.Constraint != nil {
			tool.Description += "\n\nThe arguments must also fit this JSON Schema: " + string(portable.Constraint)
		}
		tool.Name, tool.Parameters = llm.ToolName(tool.Name), portable.Schema
		s.declared, s.aliases = append(s.declared, tool), append(s.aliases, portable.Aliases)
	}
}

// meant is the reverse of declare. A name that was not declared stays as it is.
func (s *setup) meant(call approval.ModelCall) approval.ModelCall {
	if i := slices.IndexFunc(s.declared, func(t llm.Tool) bool { return t.Name == call.Name }); i >= 0 {
		call.Name, call.Arguments = s.Tools[i].Name, s.aliases[i].Restore(call.Arguments)
	}
	return call
}

// setups stores each distinct setup once.
type setups struct {
	db     *store.DB
	stored sync.Map // *setup by hash; they never change
}

// of returns the run's setup: the agent's present one, until its first step.
func (s *setups) of(ctx context.Context, p *policy.Snapshot, run approval.Run) (*setup, error) {
	if run.Setup != "" {
		return s.load(ctx, run.Setup)
	}
	current := setup{Instructions: p.Agent(run.Agent).Instructions}
	for _, tool := range p.Tools.ForAgent(run.Agent) {
		current.Tools = append(current.Tools, llm.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Schema})
	}
	body, err := json.Marshal(current)
	if err != nil {
		return nil, fmt.Errorf("encode the agent's setup: %w", err)
	}
	sha256 := approval.Hash(string(body))
	if _, ok := s.stored.Load(sha256); !ok {
		if err := s.db.Tx(ctx, func(tx *store.Tx) error { return tx.SaveSetup(ctx, sha256, string(body)) }); err != nil {
			return nil, err
		}
	}
	return s.load(ctx, sha256)
}

func (s *setups) load(ctx context.Context, sha256 string) (*setup, error) {
	if known, ok := s.stored.Load(sha256); ok {
		return known.(*setup), nil
	}
	body, err := s.db.Setup(ctx, sha256)
	if err != nil {
		return nil, err
	}
	loaded := &setup{sha256: sha256}
	if err := json.Unmarshal([]byte(body), loaded); err != nil {
		return nil, fmt.Errorf("decode setup %s: %w", sha256, err)
	}
	loaded.declare()
	s.stored.Store(sha256, loaded)
	return loaded, nil
}
