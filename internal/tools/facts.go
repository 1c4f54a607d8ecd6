package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/turn"
)

const (
	maxFacts     = 256 << 10
	factsTimeout = 10 * time.Second
)

type factSource struct {
	url         *urlTemplate
	headers     map[string]string
	credentials *credentials
	client      *http.Client
}

func (k *compiler) factSource(cfg config.Facts) *factSource {
	f := &factSource{url: k.url(k.forFacts, "facts.url", cfg.URL), headers: cfg.Headers, credentials: k.keyring.get(cfg.Auth)}
	// Reading facts twice does no harm, so net/http may retry on a stale connection.
	f.client = newClient(f.credentials.on(k.transport))
	for _, slot := range f.url.slots {
		if slot.expression.MayRead("requester", "roles") {
			k.report("facts.url", errors.New("can read only requester.id and requester.profile: the roles are read after the facts"))
		}
	}
	return f
}

// Facts fetches what the operator's system knows about a call, as a compact
// JSON object; nil for a tool without facts. An error's text is a clause that
// anyone may see.
func (t *Tool) Facts(ctx context.Context, c approval.Call) (json.RawMessage, error) {
	if t.facts == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(t.Timeout, factsTimeout))
	defer cancel()
	turn.StepAside(ctx)
	body, err := t.facts.fetch(ctx, c)
	turn.Resume(ctx)
	if err != nil {
		return nil, err
	}
	if len(body) > maxFacts {
		return nil, fmt.Errorf("the answer is larger than %d KiB", maxFacts>>10)
	}
	// The reader's own message would quote from the answer.
	facts, _, err := readObject(t.facts.credentials.hideInFacts(string(body)), false)
	if err != nil {
		return nil, fmt.Errorf("the answer is not one JSON object in UTF-8, without repeated keys and at most %d levels deep", approval.MaxDepth)
	}
	return json.RawMessage(facts), nil
}

// WhyNoFacts makes a sentence of an error from Facts.
func WhyNoFacts(err error) string { return fmt.Sprintf("Its facts could not be fetched: %v.", err) }

func (f *factSource) fetch(ctx context.Context, c approval.Call) ([]byte, error) {
	target, err := f.url.fill(scopeOf(c))
	if err != nil && slices.ContainsFunc(f.url.slots, func(t *template) bool { return t.expression.ReadsProfile() }) {
		return nil, errors.New("the arguments or the profile do not fit the URL")
	}
	if err != nil {
		return nil, errors.New("the arguments do not fit the URL")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, errors.New(cause(err))
	}
	req.Header.Set("Accept", "application/json")
	setHeaders(req, f.headers)
	setRequester(req, c.Requester)
	resp, err := f.client.Do(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && f.credentials.renewable() {
		resp.Body.Close()
		resp, err = f.client.Do(req)
	}
	if err != nil {
		return nil, errors.New(cause(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return nil, errors.New("the server answered " + statusText(resp.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(decoded(resp.Body, resp.Header.Get("Content-Type")), maxFacts+1))
	if err != nil {
		return nil, errors.New(cause(err))
	}
	return body, nil
}
