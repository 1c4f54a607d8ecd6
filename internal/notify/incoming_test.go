package notify_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

// incomingWebhook is one of Slack's. It takes one post a second, and none that breaks Block Kit's limits.
type incomingWebhook struct {
	record[channelPost] // those that it took
	URL                 string
	requests, limited   atomic.Int64
	trouble             atomic.Pointer[refusal] // its answer to everything, while set

	turn   sync.Mutex
	now    func() time.Time
	lastAt time.Time
}

type refusal struct {
	status           int
	text, retryAfter string
}

type channelPost struct {
	Raw    string `json:"-"`
	Text   string
	Blocks []struct {
		Type   string
		Text   blockText
		Fields []blockText
	}
}

type blockText struct{ Type, Text string }

func newIncomingWebhook(t testing.TB) *incomingWebhook {
	s := &incomingWebhook{now: time.Now}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		answer := s.answer(body)
		s.requests.Add(1)
		assert.NotEqual(t, http.StatusBadRequest, answer.status, "%s: %s", answer.text, body)
		if answer.retryAfter != "" {
			w.Header().Set("Retry-After", answer.retryAfter)
		}
		http.Error(w, answer.text, answer.status)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL + secretPath
	return s
}

// keepTimeWith makes time that a test skips pass for Slack too.
func (s *incomingWebhook) keepTimeWith(f fixture) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.now = f.DB.Now
}

func (s *incomingWebhook) answer(body []byte) refusal {
	s.turn.Lock()
	defer s.turn.Unlock()
	if trouble := s.trouble.Load(); trouble != nil {
		return *trouble
	}
	if s.now().Sub(s.lastAt) < time.Second {
		s.limited.Add(1)
		return refusal{http.StatusTooManyRequests, "rate_limited", "1"}
	}
	post := channelPost{Raw: string(body)}
	if json.Unmarshal(body, &post) != nil {
		return refusal{status: http.StatusBadRequest, text: "invalid_payload"}
	}
	if !post.withinLimits() {
		return refusal{status: http.StatusBadRequest, text: "invalid_blocks"}
	}
	s.lastAt = s.now()
	s.add(post)
	return refusal{status: http.StatusOK, text: "ok"}
}

// withinLimits has the documented limits, and one on all the blocks together, which Slack's users meet at about 13,000 characters.
func (p channelPost) withinLimits() bool {
	total := 0
	fits := func(t blockText, limit int) bool {
		length := utf8.RuneCountInString(t.Text)
		total += length
		return length > 0 && length <= limit && (t.Type == "plain_text" || t.Type == "mrkdwn")
	}
	for _, b := range p.Blocks {
		if b.Type != "section" || !fits(b.Text, 3000) || len(b.Fields) > 10 ||
			slices.ContainsFunc(b.Fields, func(field blockText) bool { return !fits(field, 2000) }) {
			return false
		}
	}
	return p.Text != "" && utf8.RuneCountInString(p.Text) <= 4000 && len(p.Blocks) <= 50 && total <= 13_000
}

var callLink = regexp.MustCompile(`<http://[^|>]+/calls/([^|>]+)\|`)

// calls returns the ids of those that its posts link to.
func (s *incomingWebhook) calls() (ids []string) {
	for _, post := range s.all() {
		for _, block := range post.Blocks {
			for _, text := range append([]blockText{block.Text}, block.Fields...) {
				if link := callLink.FindStringSubmatch(text.Text); link != nil && text.Type == "mrkdwn" {
					ids = append(ids, link[1])
				}
			}
		}
	}
	return ids
}
