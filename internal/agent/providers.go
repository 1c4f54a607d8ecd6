package agent

import (
	"fmt"
	"reflect"
	"sync"

	"countersign/internal/config"
	"countersign/internal/llm"
)

// providers keeps each provider's connections for as long as its settings stay the same.
type providers struct {
	newModel func(config.Provider) (llm.Model, error)

	mu     sync.Mutex
	byName map[string]provider
}

type provider struct {
	settings config.Provider
	model    llm.Model
}

func (p *providers) get(name string, settings config.Provider) (llm.Model, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.byName[name]; ok && reflect.DeepEqual(known.settings, settings) {
		return known.model, nil
	}
	model, err := p.newModel(settings)
	if err != nil {
		return nil, fmt.Errorf("provider %s: %w", name, err)
	}
	p.byName[name] = provider{settings, model}
	return model, nil
}
