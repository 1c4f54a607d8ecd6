package tools

import (
	"errors"
	"net/http"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/expr"
)

// compiler turns the entries under `tools` into tools, and collects their problems.
type compiler struct {
	cfg       *config.Config
	transport *http.Transport
	keyring   *keyring
	problems  config.Problems
	warnings  config.Problems

	// What expressions see before the facts, after them, and after a reply.
	forFacts, forRequest, forReply *expr.Env

	at     string // the path of the entry at hand
	entry  config.Tool
	schema config.Schema
}

func newCompiler(cfg *config.Config, transport *http.Transport) (*compiler, error) {
	k := &compiler{cfg: cfg, transport: transport, keyring: &keyring{transport: transport}}
	var errs [3]error
	k.forFacts, errs[0] = expr.NewEnv("the URL of the facts sees args.NAME, requester.id, requester.profile.NAME and call.id",
		"args", "requester", "call")
	k.forRequest, errs[1] = expr.NewEnv("a template sees args.NAME, facts.NAME, requester.id, requester.roles, requester.profile.NAME and call.id",
		"args", "facts", "requester", "call")
	k.forReply, errs[2] = expr.NewEnv("an outcome sees response.status, response.body, args.NAME, facts.NAME, requester.id, requester.profile.NAME and call.id",
		"response", "args", "facts", "requester", "call")
	return k, errors.Join(errs[:]...)
}

// report notes a problem, if there is one, at a key of the entry at hand.
func (k *compiler) report(key string, err error) {
	if err != nil {
		k.problems = append(k.problems, k.cfg.Problem(k.at+"."+key, "%v", err))
	}
}

func (k *compiler) warn(key, message string) {
	if warning := k.cfg.Problem(k.at+"."+key, "%s", message); !slices.Contains(k.warnings, warning) {
		k.warnings = append(k.warnings, warning)
	}
}

// tool builds one tool. That of an MCP server is completed when the server lists it.
func (k *compiler) tool(name string) *Tool {
	k.at, k.entry = "tools."+name, k.cfg.Tools[name]
	k.schema = k.entry.Schema()
	t := newTool(name, k.entry)
	if k.entry.HTTP != nil || k.entry.External {
		k.report("parameters", t.setSchema(k.entry.Parameters, ownCompiler()))
	}
	if t.Amount.Varies() {
		t.currency = k.template(k.forRequest, "amount.currency", t.Amount.Template)
	}
	t.team = k.team(k.entry.Team)
	if k.entry.Facts != nil {
		t.facts = k.factSource(*k.entry.Facts)
	}
	if k.entry.HTTP != nil {
		t.endpoint = k.endpoint(*k.entry.HTTP)
	}
	return t
}

// template compiles a text that is exactly {{ EXPR }}, and returns nil for any other.
func (k *compiler) template(env *expr.Env, key, text string) *template {
	source, ok := config.Template(text)
	if !ok {
		return nil
	}
	written, ok := config.Template(k.cfg.Written(text))
	if !ok {
		written = k.cfg.Written(text)
	}
	return k.expression(env, key, source, written)
}

func (k *compiler) expression(env *expr.Env, key, source, written string) *template {
	e, err := env.Compile(source, written)
	if err != nil {
		k.report(key, err)
		return &template{}
	}
	k.checkReads(key, e)
	return &template{expression: e, path: e.Path()}
}

// condition returns nil for no text.
func (k *compiler) condition(key, text string) *expr.Expression {
	if text == "" {
		return nil
	}
	if _, braced := config.Template(text); braced {
		k.report(key, errors.New("is a condition, so write it without {{ and }}"))
		return nil
	}
	e, err := k.forReply.Condition(text, k.cfg.Written(text), `response.body.status == "failed"`)
	if k.report(key, err); err == nil {
		k.checkReads(key, e)
	}
	return e
}

// checkReads finds what an expression reads and the tool does not have. A
// misspelt argument would be left out of every request, unnoticed.
func (k *compiler) checkReads(key string, e *expr.Expression) {
	if e.Uses("facts") && k.entry.Facts == nil {
		k.warn(key, "reads facts, but the tool has none; set facts on it")
	}
	var paths []approval.Path
	for _, name := range e.Members("args") {
		paths = append(paths, approval.Path{name})
	}
	if named := e.Path(); named.Within(approval.Path{"args"}) {
		paths = []approval.Path{named[1:]}
	}
	for _, path := range paths {
		if _, err := k.schema.TypeAt(path); errors.As(err, new(config.UndeclaredError)) {
			k.warn(key, err.Error())
		} else {
			k.report(key, err)
		}
	}
}
