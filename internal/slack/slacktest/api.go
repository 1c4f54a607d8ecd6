package slacktest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A method's handler runs with the server locked.
type method struct {
	handle    func(url.Values) answer
	token     string
	scope     string
	arguments string // the names it takes, apart from token
	limit     limit

	requests int
	failures []string
	stall    chan struct{}
}

func (s *Server) newMethods() map[string]*method {
	const tier3, tier4, severalHundred = 50, 100, 300
	// Only chat.postMessage documents mrkdwn and unfurl_*. The others take them, to no effect.
	const message = "channel text blocks parse link_names mrkdwn unfurl_links unfurl_media "
	bot := func(handle func(url.Values) answer, scope string, requests int, arguments string) *method {
		return &method{handle: handle, token: BotToken, scope: scope, limit: perMinute(requests), arguments: arguments}
	}
	return map[string]*method{
		"auth.test":             bot(s.authTest, "", severalHundred, ""),
		"users.info":            bot(s.userInfo, "users:read", tier4, "user include_locale"),
		"users.lookupByEmail":   bot(s.lookupByEmail, "users:read.email", tier3, "email"),
		"chat.postMessage":      bot(s.postMessage, "chat:write", severalHundred, message+"thread_ts"),
		"chat.update":           bot(s.update, "chat:write", tier3, message+"ts as_user"),
		"chat.postEphemeral":    bot(s.postEphemeral, "chat:write", tier4, message+"thread_ts user"),
		"views.open":            bot(s.openView, "", tier4, "trigger_id view"),
		"apps.connections.open": {handle: s.openConnection, token: AppToken, limit: perMinute(tier3)},
		ResponseURL: {
			handle: s.respond, limit: perMinute(severalHundred),
			arguments: message + "thread_ts response_type replace_original delete_original metadata",
		},
	}
}

// answer has the fields of every method's answer.
type answer struct {
	OK      bool      `json:"ok"`
	Error   string    `json:"error,omitempty"`
	Needed  string    `json:"needed,omitempty"`
	URL     string    `json:"url,omitempty"`
	Team    string    `json:"team,omitempty"`
	TeamID  string    `json:"team_id,omitempty"`
	UserID  string    `json:"user_id,omitempty"`
	BotID   string    `json:"bot_id,omitempty"`
	User    any       `json:"user,omitempty"` // a name from auth.test, otherwise an object
	Channel string    `json:"channel,omitempty"`
	TS      string    `json:"ts,omitempty"`
	PostTS  string    `json:"message_ts,omitempty"`
	View    *wireView `json:"view,omitempty"`

	status     int
	retryAfter int // seconds
	fault      string
}

// malformed refuses a request that no correct client sends.
func malformed(code, format string, args ...any) answer {
	return answer{Error: code, fault: code + ": " + fmt.Sprintf(format, args...)}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, name string) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, "request_timeout", http.StatusRequestTimeout)
		return
	}
	a, stall := s.call(name, r, body)
	if a.fault != "" {
		s.fault("%s: %s", name, a.fault)
	}
	if stall != nil {
		select {
		case <-stall:
		case <-r.Context().Done():
		case <-s.closed:
		}
	}
	a.OK = a.Error == ""
	if name == ResponseURL && !a.OK {
		a.status = cmp.Or(a.status, http.StatusBadRequest)
	}
	if a.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(a.retryAfter))
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(cmp.Or(a.status, http.StatusOK))
	_ = json.NewEncoder(w).Encode(a) // The client may have gone.
}

func (s *Server) call(name string, r *http.Request, body []byte) (a answer, stall <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, known := s.methods[name]
	if !known {
		return malformed("unknown_method", "not served"), nil
	}
	m.requests++
	if s.down {
		return answer{Error: "service_unavailable", status: http.StatusServiceUnavailable}, nil
	}
	args, err := m.parse(r, body)
	if err != nil {
		return malformed("invalid_arguments", "%v", err), nil
	}
	if refusal := s.authorize(m, r, args); refusal.Error != "" {
		return refusal, nil
	}
	if refusal := s.throttle(name, args); refusal.Error != "" {
		s.limited++
		return refusal, nil
	}
	if len(m.failures) > 0 {
		a, m.failures = answer{Error: m.failures[0]}, m.failures[1:]
		return a, m.stall
	}
	if name == ResponseURL {
		args.Set("trigger_id", r.PathValue("trigger"))
	}
	return m.handle(args), m.stall
}

func (s *Server) authorize(m *method, r *http.Request, args url.Values) answer {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if m.token == BotToken { // The app's token counts only in the header.
		token = cmp.Or(token, args.Get("token"))
	}
	switch {
	case m.token == "":
	case token == "":
		return answer{Error: "not_authed"}
	case token != BotToken && token != AppToken:
		return answer{Error: "invalid_auth"}
	case token != m.token:
		return answer{Error: "not_allowed_token_type"}
	case m.scope != "" && !slices.Contains(s.scopes, m.scope):
		return answer{Error: "missing_scope", Needed: m.scope}
	}
	return answer{}
}

func (s *Server) authTest(url.Values) answer {
	return answer{URL: s.origin + "/", Team: "Test", TeamID: TeamID, User: "bot", UserID: botUserID, BotID: botID}
}

func (m *method) parse(r *http.Request, body []byte) (url.Values, error) {
	parse := url.ParseQuery
	if len(body) > 0 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		parse = parseJSON
	}
	args, err := parse(string(body))
	if err != nil {
		return nil, err
	}
	for name, values := range args {
		if name != "token" && !slices.Contains(strings.Fields(m.arguments), name) || len(values) > 1 {
			return nil, fmt.Errorf("unknown or repeated argument %q", name)
		}
	}
	return args, nil
}

// parseJSON reads a JSON body as the form that says the same.
func parseJSON(body string) (url.Values, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(body), &fields); err != nil {
		return nil, err
	}
	args := url.Values{}
	for name, raw := range fields {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		if value != "" {
			args.Set(name, value)
		}
	}
	return args, nil
}

func decodeStrictly(raw []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
