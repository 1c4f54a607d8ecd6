// Package api is the JSON door. It reads requests and writes replies; what may
// happen is for the engine to say.
package api

import (
	_ "embed"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/conversation"
	"countersign/internal/engine"
	"countersign/internal/httpdoor"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/internal/turn"
)

// Prefix is where the API is mounted.
const Prefix = "/api/v1"

//go:embed openapi.yaml
var description []byte

// Deps are what the API stands on.
type Deps struct {
	Policy        *policy.Current
	Inbox         *inbox.Inbox
	Conversations *conversation.Service
	Engine        *engine.Engine
	Accounts      *account.Service
	Audit         *audit.Log
	Hub           *live.Hub
	Streams       *httpdoor.Streams
	Log           *slog.Logger
}

type api struct{ Deps }

// route is one operation for the bearer of a token.
type route struct {
	method, path string
	callers      callers
	query        []string // its parameters, besides wait
	handle       func(*request) error
}

func (a api) routes() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{post, "/chat-sessions", startsSession, nil, a.startChatSession},
		{post, "/runs", guestsToo, nil, needsUse(a.startRun)},
		{get, "/runs/{id}", guestsToo, nil, a.getRun},
		{post, "/runs/{id}/resume", guestsToo, nil, a.resumeRun},
		{post, "/runs/{id}/dismiss", guestsToo, nil, needsUse(a.dismissRun)},
		{post, "/runs/{id}/retry", guestsToo, nil, needsUse(a.retryRun)},
		{post, "/runs/{id}/cancel", guestsToo, nil, needsUse(a.cancelRun)},
		{get, "/conversations", guestsToo, []string{"agent", "requester", "limit", "after"}, a.listConversations},
		{get, "/conversations/{id}", guestsToo, nil, a.getConversation},
		{get, "/conversations/{id}/events", guestsToo, nil, a.followConversation},
		{post, "/conversations/{id}/seen", guestsToo, nil, needsUse(a.markSeen)},
		{get, "/calls", guestsToo, []string{"decision", "outcome", "agent", "tool", "requester", "team", "limit", "after"}, a.listCalls},
		{post, "/calls", usersOnly, nil, needsUse(a.proposeCall)},
		{get, "/calls/{id}", guestsToo, nil, a.getCall},
		{post, "/calls/{id}/decision", guestsToo, nil, a.decideCall},
		{post, "/calls/{id}/comments", guestsToo, nil, a.comment},
		{post, "/calls/{id}/settle", usersOnly, nil, takeFinding(a.Engine.Settle)},
		{post, "/calls/{id}/correct", usersOnly, nil, takeFinding(a.Engine.Correct)},
		{post, "/calls/{id}/withdraw", usersOnly, nil, needsUse(a.withdrawCall)},
		{post, "/calls/{id}/claim", usersOnly, nil, needsUse(a.claimCall)},
		{post, "/calls/{id}/outcome", usersOnly, nil, needsUse(a.reportOutcome)},
		{get, "/delegations", usersOnly, nil, a.listLoans},
		{post, "/delegations", usersOnly, nil, a.lend},
		{post, "/delegations/{id}/end", usersOnly, nil, a.endLoan},
		{get, "/standing-approvals", usersOnly, []string{"limit", "after"}, a.listStanding},
		{post, "/standing-approvals/{id}/revoke", usersOnly, nil, a.revokeStanding},
		{get, "/audit/export", usersOnly, []string{"format", "from", "to", "agent", "tool", "decision", "reviewer", "team"}, a.export},
		{get, "/audit/events", usersOnly, []string{"limit", "after"}, a.feed},
	}
}

// needsUse refuses a token without the scope use before its body is looked at.
// A decision's scope is left to the engine, which logs the refusal.
func needsUse(handle func(*request) error) func(*request) error {
	return func(r *request) error {
		if err := r.actor.Require(approval.ScopeUse); err != nil {
			return err
		}
		return handle(r)
	}
}

// New returns the handler for everything under Prefix.
func New(deps Deps) http.Handler {
	a := api{deps}
	paths := map[string]methods{"/openapi.yaml": {http.MethodGet: describe}}
	for _, rt := range a.routes() {
		if paths[rt.path] == nil {
			paths[rt.path] = methods{}
		}
		paths[rt.path][rt.method] = func(w http.ResponseWriter, r *http.Request) {
			req := &request{Request: r, w: w, log: a.Log, arrived: time.Now()}
			if err := a.serve(rt, req); err != nil {
				req.refuse(err)
			}
		}
	}
	mux := http.NewServeMux()
	for path, handlers := range paths {
		mux.Handle(Prefix+path, handlers)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		httpdoor.Refuse(w, approval.Errorf(approval.NotFound, "There is no such route. %s/openapi.yaml lists them.", Prefix))
	})
	return a.forBrowsers(mux)
}

func (a api) serve(rt route, r *request) (err error) {
	if r.token, err = httpdoor.Bearer(r.Request); err != nil {
		return err
	}
	if r.actor, err = a.authenticate(r, rt.callers); err != nil {
		return err
	}
	if r.query, err = readQuery(r.URL.RawQuery, rt.query); err != nil {
		return err
	}
	if r.wait, err = readWait(r.query); err != nil {
		return err
	}
	if err := turn.Begin(r.Context(), r.actor.Key()); err != nil {
		return err
	}
	return rt.handle(r)
}

// methods serves one path. ServeMux would answer a wrong method in plain text.
type methods map[string]http.HandlerFunc

func (m methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	method := r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	if handle, ok := m[method]; ok {
		handle(w, r)
		return
	}
	allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
	w.Header().Set("Allow", allowed)
	httpdoor.Refuse(w, approval.Errorf(httpdoor.WrongMethod, "This route takes only %s.", allowed))
}

func describe(w http.ResponseWriter, _ *http.Request) {
	httpdoor.Send(w, http.StatusOK, "application/yaml", description)
}
