package tools

import (
	"cmp"
	"context"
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
	method  string
	url     *template
	form    bool
	headers map[string]string
	secrets secrets
	client  *http.Client
}

func (c *Catalog) newEndpoint(cfg config.HTTP) (*endpoint, error) {
	target, err := parseTemplate(cfg.URL)
	if err != nil {
		return nil, err
	}
	e := &endpoint{
		method:  cmp.Or(cfg.Method, http.MethodPost),
		url:     target,
		form:    cfg.Encoding == "form",
		headers: cfg.Headers,
		client:  newClient(once{c.transport}),
	}
	e.secrets.add("", cfg.URL)
	e.secrets.addAll(c.cfg, cfg.Headers)
	return e, nil
}

func (e *endpoint) call(ctx context.Context, call Request) Result {
	ctx, delivery := track(ctx)
	req, err := e.request(ctx, call)
	if err != nil {
		return notSent("the arguments no longer fit its URL")
	}
	resp, err := e.client.Do(req)
	switch status := int(delivery.status.Load()); {
	case err == nil:
		defer resp.Body.Close()
		return e.read(resp)
	case status != 0: // a redirect whose Location cannot be read
		return refusedWith(status, "")
	case delivery.sent.Load():
		return unanswered(cause(err))
	default:
		return notSent(cause(err))
	}
}

func (e *endpoint) read(resp *http.Response) Result {
	body, err := readBody(resp.Body, resp.Header.Get("Content-Type"), resp.ContentLength)
	switch {
	case outcomeOf(resp.StatusCode) != approval.Succeeded:
		// Error pages like to quote the request.
		return refusedWith(resp.StatusCode, e.secrets.with(e.headers, e.url.parts[0]).hide(body))
	case err != nil:
		// A server that streams says 200 before it has done the work.
		return unanswered("the answer broke off: " + cause(err))
	default:
		return Result{approval.Succeeded, body}
	}
}

func (e *endpoint) request(ctx context.Context, call Request) (*http.Request, error) {
	target, err := e.target(call.Arguments)
	if err != nil {
		return nil, err
	}
	body, contentType := e.body(call.Arguments)
	req, err := http.NewRequestWithContext(ctx, e.method, target.String(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	setHeaders(req, e.headers)
	req.Header.Set("Idempotency-Key", call.CallID)
	setRequester(req, call.Requester)
	return req, nil
}

// target fills in the URL and, for a request without a body, adds the other arguments to its query.
func (e *endpoint) target(args approval.Arguments) (*url.URL, error) {
	target, err := e.url.expand(args)
	if err != nil || !bodiless(e.method) {
		return target, err
	}
	rest := slices.DeleteFunc(args.Fields(), func(f approval.Field) bool { return slices.Contains(e.url.names, f.Name) })
	for key := range target.Query() {
		// Many servers take the last value, which would let a model overrule the configuration.
		if i := slices.IndexFunc(rest, func(f approval.Field) bool { return fold(f.Name) == fold(key) }); i >= 0 {
			return nil, place{rest[i].Name}.refuse("cannot be given: the tool sets that parameter itself")
		}
	}
	target.RawQuery = strings.Trim(target.RawQuery+"&"+encodeForm(rest), "&")
	return target, nil
}

func (e *endpoint) body(args approval.Arguments) (text, contentType string) {
	switch {
	case bodiless(e.method):
		return "", ""
	case e.form:
		return encodeForm(args.Fields()), "application/x-www-form-urlencoded"
	default:
		return string(args), "application/json"
	}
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
