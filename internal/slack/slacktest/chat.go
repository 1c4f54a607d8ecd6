package slacktest

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxPostText   = 40_000
	maxUpdateText = 4_000
	// maxBlocksSize is not documented. It is about what developers report to Slack, and is applied to the
	// blocks' JSON, because they also report refusals with less text than that.
	maxBlocksSize = 13_200
)

// directChannel names a user's conversation with the app. A channel's ID stays as it is.
func directChannel(id string) string {
	if rest, isUser := strings.CutPrefix(id, "U"); isUser {
		return "D" + rest
	}
	return id
}

func (s *Server) reachable(channel string) bool {
	return slices.ContainsFunc(s.users, func(u User) bool { return directChannel(u.ID) == channel && !u.Deleted && !u.Bot })
}

func (s *Server) message(channel, ts string) *Message {
	return find(s.messages, func(m Message) bool { return m.Channel == channel && m.TS == ts })
}

func (s *Server) postMessage(args url.Values) answer {
	m := Message{Channel: directChannel(args.Get("channel")), TS: s.newTS()}
	if refusal := m.write(args, args.Get("mrkdwn") != "false", maxPostText); refusal.Error != "" {
		return refusal
	}
	if !s.reachable(m.Channel) {
		return answer{Error: "channel_not_found"}
	}
	// The docs name no error for a parent that is gone, so such a reply stands alone.
	if parent := s.message(m.Channel, args.Get("thread_ts")); parent != nil {
		m.ThreadTS = cmp.Or(parent.ThreadTS, parent.TS)
	}
	s.messages = append(s.messages, m)
	return answer{Channel: m.Channel, TS: m.TS}
}

func (s *Server) update(args url.Values) answer {
	if !s.reachable(args.Get("channel")) {
		return answer{Error: "channel_not_found"}
	}
	return s.replace(args.Get("channel"), args.Get("ts"), args)
}

func (s *Server) replace(channel, ts string, args url.Values) answer {
	m := s.message(channel, ts)
	if m == nil {
		return answer{Error: "message_not_found"}
	}
	if refusal := m.write(args, true, maxUpdateText); refusal.Error != "" {
		return refusal
	}
	m.Updates++
	return answer{Channel: channel, TS: ts}
}

func (s *Server) postEphemeral(args url.Values) answer {
	channel := directChannel(args.Get("channel"))
	switch {
	case !s.reachable(channel):
		return answer{Error: "channel_not_found"}
	case directChannel(args.Get("user")) != channel:
		return answer{Error: "user_not_in_channel"}
	}
	return s.showOnlyTo(args.Get("user"), channel, args)
}

func (s *Server) showOnlyTo(userID, channel string, args url.Values) answer {
	m := Message{Channel: channel, TS: s.newTS(), ThreadTS: args.Get("thread_ts")}
	if refusal := m.write(args, true, maxPostText); refusal.Error != "" {
		return refusal
	}
	s.ephemerals[userID] = append(s.ephemerals[userID], m)
	return answer{PostTS: m.TS}
}

// write gives the message the request's text and blocks, unless it refuses them.
func (m *Message) write(args url.Values, mrkdwn bool, maxText int) answer {
	var blocks []json.RawMessage
	if err := json.Unmarshal([]byte(cmp.Or(args.Get("blocks"), "[]")), &blocks); err != nil {
		return malformed("invalid_blocks_format", "%v", err)
	}
	var r blockReader
	r.blocks(blocks, 50)
	r.require(len(r.inputs) == 0, "an input is served only in a modal")
	text, parse, size := args.Get("text"), args.Get("parse"), jsonLength(args.Get("blocks"))
	switch {
	case len(r.problems) > 0:
		return malformed("invalid_blocks", "%s", strings.Join(r.problems, "; "))
	case size > maxBlocksSize:
		return malformed("msg_blocks_too_long", "%d characters", size)
	case text == "" && len(blocks) == 0:
		return malformed("no_text", "neither text nor blocks")
	case utf8.RuneCountInString(text) > maxText: // Slack would cut a post instead, which loses text just the same.
		return malformed("msg_too_long", "over %d characters", maxText)
	case !slices.Contains([]string{"", "none", "full"}, parse):
		return malformed("invalid_arguments", "parse=%s", parse)
	}
	m.Content, m.Fallback, m.blocks = r.Content, displayed(text), blocks
	if len(blocks) == 0 {
		m.lines = []string{m.Fallback}
	}
	m.markup = append(m.markup, markup(text, parsing{
		formatting: mrkdwn && parse != "full",
		links:      parse != "none",
		names:      parse == "full" || args.Get("link_names") == "true" || args.Get("link_names") == "1",
		emoji:      true, // The docs name nothing that stops it here.
	})...)
	return answer{}
}

// jsonLength counts characters, an encoder's escape of &, < or > as one.
func jsonLength(raw string) int {
	return utf8.RuneCountInString(strings.NewReplacer(`\\`, `\\`, `\u0026`, "&", `\u003c`, "<", `\u003e`, ">").Replace(raw))
}
