package notify

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

const (
	// postTimeout and the first wait keep the first retry within 30 s of the first attempt.
	postTimeout   = 15 * time.Second
	maxRetryAfter = time.Hour // whatever Retry-After says
	maxAnswer     = 64 << 10
	maxQuoted     = 200
	// A pause of up to shortPause that a receiver asks for costs no attempt, until the delivery is as old as pacedFor.
	shortPause = time.Minute
	pacedFor   = 5 * time.Minute
)

// endpoint is a URL that takes JSON: a webhook's or a Slack channel's.
type endpoint struct {
	destination string // its name among the paces
	url         *url.URL
	secrets     []string // among them all of the URL but its host, which is often the credential
}

// urlID names a URL in jobs and tables, which must not hold it.
func urlID(address string) string { return approval.Hash(address)[:16] }

func parseEndpoint(destination, address string) (endpoint, error) {
	u, err := url.Parse(address)
	if err != nil {
		return endpoint{}, withoutSecrets(err, address)
	}
	secrets := []string{strings.Trim(u.EscapedPath(), "/"), u.RawQuery}
	if u.User != nil {
		password, _ := u.User.Password()
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)), u.User.String())
	}
	return endpoint{destination, u, secrets}, nil
}

// answer is what an endpoint said.
type answer struct {
	status     int
	text       string
	retryAfter time.Duration
}

// badContent is a refusal of what was posted, and not of who posted it or when.
type badContent struct{ error }

// post sends JSON for a job that was queued at a time. Its error tells the queue when to try again, if at all.
func (n *notifier) post(ctx context.Context, queuedAt time.Time, to endpoint, header http.Header, body []byte) error {
	said, err := to.request(ctx, header, body)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return fmt.Errorf("sending to %s: %w", to.url.Host, withoutSecrets(err, to.secrets...))
	}
	if said.status/100 == 2 {
		return nil
	}
	refusal := fmt.Errorf("sending to %s: it answered %d %s", to.url.Host, said.status, http.StatusText(said.status))
	if quoted := to.quote(said.text); quoted != "" {
		refusal = fmt.Errorf("%w: %s", refusal, quoted)
	}
	switch {
	case said.status == http.StatusGone:
		return jobs.GiveUp(refusal)
	case said.retryAfter > 0:
		err := n.DB.Tx(ctx, func(tx *store.Tx) error { return tx.HoldUntil(ctx, to.destination, tx.Now.Add(said.retryAfter)) })
		return errors.Join(n.afterPause(refusal, said.retryAfter, queuedAt), err)
	case said.status == http.StatusBadRequest || said.status == http.StatusRequestEntityTooLarge:
		return badContent{refusal}
	}
	return refusal
}

// afterPause has a job wait as its receiver asked. After pacedFor that counts as a failure, or a
// pause that is always renewed would never be listed. Older jobs come back less often, so that a backlog does not spin.
func (n *notifier) afterPause(refusal error, pause time.Duration, queuedAt time.Time) error {
	if age := n.DB.Now().Sub(queuedAt); pause <= shortPause && age < pacedFor {
		return jobs.Snooze(jobs.Jitter(max(pause, age/10)))
	}
	return jobs.RetryAfter(refusal, pause)
}

// request follows no redirect.
func (e endpoint) request(ctx context.Context, header http.Header, body []byte) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header = header
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "Countersign")
	client := http.Client{
		Timeout:       postTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	said := answer{status: resp.StatusCode, retryAfter: retryAfter(resp)}
	// The status is the answer. A text that breaks off is not kept, since it may end in half a secret.
	if text, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer)); err == nil {
		said.text = string(text)
	}
	return said, nil
}

// retryAfter returns the pause that a busy receiver asks for, or zero.
func retryAfter(resp *http.Response) time.Duration {
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode != http.StatusServiceUnavailable {
		return 0
	}
	text := resp.Header.Get("Retry-After")
	if date, err := http.ParseTime(text); err == nil {
		return min(max(time.Until(date), 0), maxRetryAfter)
	}
	seconds, _ := strconv.ParseUint(text, 10, 32) // zero if it is no number, and the largest if it is too large
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}

var word = regexp.MustCompile(`[\pL\pN_-]+`)

// distinctive reports whether a secret's word is too unusual to stand inside another word by chance.
func distinctive(word string) bool {
	return len(word) >= 12 || len(word) >= 6 && strings.ContainsAny(word, "0123456789")
}

// quote returns the start of an answer as one line. It hides secrets word by
// word, since a receiver may repeat only a part of the URL, or escape it anew.
func (e endpoint) quote(text string) string {
	var words []string
	for _, secret := range e.secrets {
		decoded, _ := url.PathUnescape(secret) // empty if there is nothing that a receiver could decode
		words = append(words, word.FindAllString(strings.ToLower(secret+" "+decoded+" "+url.QueryEscape(secret)), -1)...)
	}
	return oneLine(word.ReplaceAllStringFunc(text, func(found string) string {
		lower := strings.ToLower(found)
		reveals := func(secret string) bool {
			return lower == secret || distinctive(secret) && strings.Contains(lower, secret)
		}
		if slices.ContainsFunc(words, reveals) {
			return "[hidden]"
		}
		return found
	}), maxQuoted)
}
