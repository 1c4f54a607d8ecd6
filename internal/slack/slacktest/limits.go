package slacktest

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/time/rate"
)

const (
	// channelBurst is how many posts a channel takes at once, before one a second. The docs give no number.
	channelBurst = 5
	// inFlight is how long after a 429 a request may still have been sent in ignorance of it.
	inFlight = 500 * time.Millisecond
)

// limit is a method's rate limit. A client cannot tell which limit it met, so any 429 closes the whole method.
type limit struct {
	bucket       *rate.Limiter
	imposed      time.Duration
	since, until time.Time // of the latest Retry-After
}

func perMinute(requests int) limit {
	return limit{bucket: rate.NewLimiter(rate.Limit(requests)/60, requests)}
}

// Limit answers the method's next request with 429 and this Retry-After, rounded up to seconds.
func (s *Server) Limit(method string, retryAfter time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.methods[method].limit.imposed = retryAfter
}

// Limited counts the 429s given.
func (s *Server) Limited() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limited
}

func (s *Server) throttle(name string, args url.Values) answer {
	l, now := &s.methods[name].limit, time.Now()
	if now.Before(l.until) {
		refusal := rateLimited(l.until.Sub(now))
		if now.Sub(l.since) > inFlight {
			refusal.fault = fmt.Sprintf("came %v before Retry-After had passed", l.until.Sub(now))
		}
		return refusal
	}
	wait := max(l.imposed, take(l.bucket, now))
	if name == "chat.postMessage" {
		channel := directChannel(args.Get("channel"))
		if s.channels[channel] == nil {
			s.channels[channel] = rate.NewLimiter(1, channelBurst)
		}
		wait = max(wait, take(s.channels[channel], now))
	}
	if wait == 0 {
		return answer{}
	}
	refusal := rateLimited(wait)
	l.imposed, l.since, l.until = 0, now, now.Add(time.Duration(refusal.retryAfter)*time.Second)
	return refusal
}

// take spends a token, or says how long it is until there is one.
func take(bucket *rate.Limiter, now time.Time) time.Duration {
	reservation := bucket.ReserveN(now, 1)
	wait := reservation.DelayFrom(now)
	if wait > 0 {
		reservation.CancelAt(now)
	}
	return wait
}

func rateLimited(wait time.Duration) answer {
	return answer{Error: "ratelimited", status: http.StatusTooManyRequests, retryAfter: int(math.Ceil(wait.Seconds()))}
}
