package tools

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// endpoint is where an HTTP tool's requests go.
type endpoint struct {
	sent, shown mapping // the second has no host and no secrets
	digest      string
	outcome     outcome
	headers     map[string]string
	keyHeader   string // beside Idempotency-Key
	credentials *credentials
	secrets     secrets
	client      *http.Client
}

func (k *compiler) endpoint(cfg config.HTTP) *endpoint {
	e := &endpoint{digest: cfg.Digest, headers: cfg.Headers, keyHeader: cfg.IdempotencyHeader}
	e.credentials, e.outcome = k.keyring.get(cfg.Auth), k.outcome(cfg.Outcome)
	e.client = newClient(e.credentials.on(sendOnce{k.transport}))
	method, form := cmp.Or(cfg.Method, http.MethodPost), cfg.Encoding == "form"
	e.sent = mapping{method, k.url(k.forRequest, "http.url", cfg.URL), k.shape("http.query", cfg.Query), k.shape("http.body", cfg.Body), form}
	if shown := cfg.Shown; len(k.problems) == 0 { // or each would be reported twice
		e.shown = mapping{method, k.path(k.forRequest, "http.url", shown.Path), k.shape("http.query", shown.Query), k.shape("http.body", shown.Body), form}
	}
	e.secrets = slices.Clone(cfg.Credentials)
	e.secrets.add("", cfg.URL)
	e.secrets.addAll(k.cfg, cfg.Headers)
	if poll := cfg.Outcome.Poll; poll != nil {
		e.secrets.add("", poll.URL)
	}
	return e
}

// call sends a call's request, at most once.
func (e *endpoint) call(ctx context.Context, c approval.Call) Result {
	r, err := e.sent.request(c)
	if err != nil {
		return notSent("its request can no longer be made")
	}
	keys := http.Header{"Idempotency-Key": {c.ID}}
	if e.keyHeader != "" {
		keys.Set(e.keyHeader, c.ID)
	}
	return e.send(ctx, c, r, keys, e.outcome.judgeFirst)
}

func (e *endpoint) send(ctx context.Context, c approval.Call, r approval.Request, own http.Header, judge func(approval.Call, reply) Result) Result {
	ctx, delivery := track(ctx)
	req, err := http.NewRequestWithContext(ctx, r.Method, r.Path, strings.NewReader(r.Body))
	if err != nil {
		return notSent("the arguments do not make a valid URL")
	}
	if r.ContentType != "" {
		req.Header.Set("Content-Type", r.ContentType)
	}
	setHeaders(req, e.headers)
	maps.Copy(req.Header, own)
	setRequester(req, c.Requester)
	resp, err := e.client.Do(req)
	switch status := int(delivery.status.Load()); {
	case err == nil:
		defer resp.Body.Close()
		return e.read(resp, c, judge).presentable(e.secrets.and(e.credentials))
	case status != 0: // a redirect whose Location cannot be read
		return refusedWith(status, "", nil)
	case delivery.sent.Load():
		return unanswered(cause(err))
	default:
		return notSent(cause(err))
	}
}

func (e *endpoint) read(resp *http.Response, c approval.Call, judge func(approval.Call, reply) Result) Result {
	body, err := readBody(resp.Body, resp.Header.Get("Content-Type"), resp.ContentLength)
	var result Result
	switch {
	case outcomeOf(resp.StatusCode) != approval.Succeeded:
		result = refusedWith(resp.StatusCode, body, resp.Header)
	case err != nil:
		// A server that streams says 200 before it has done the work.
		return unanswered("the answer broke off: " + cause(err))
	default:
		whole := body == "" || isText(resp.Header.Get("Content-Type")) && len(body) <= approval.MaxResult
		result = judge(c, reply{resp.StatusCode, body, whole})
	}
	if result.Outcome == approval.Failed || result.Outcome == approval.Unknown { // errors like to quote the request
		result.Text = e.secrets.and(e.credentials).with(e.headers, e.sent.url.around[0]).hide(result.Text)
	}
	return result
}

// setRequester percent-encodes the control characters, which a header cannot carry.
func setRequester(req *http.Request, requester string) {
	var value strings.Builder
	for _, r := range requester {
		if unicode.IsControl(r) {
			value.WriteString(url.PathEscape(string(r)))
		} else {
			value.WriteRune(r)
		}
	}
	req.Header.Set("Countersign-Requester", value.String())
}
