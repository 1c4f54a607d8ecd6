package tools

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"countersign/internal/config"
)

const (
	renewEarly = 30 * time.Second // before a token expires; at most a quarter of its life
	keptTokens = 16               // to hide in answers to requests that were slow
)

// keyring gives equal auth settings the same credentials, since some servers end a client's token when it gets another.
type keyring struct {
	transport *http.Transport
	all       []*credentials
}

// get returns nil for no auth.
func (k *keyring) get(auth *config.Auth) *credentials {
	if auth == nil {
		return nil
	}
	if i := slices.IndexFunc(k.all, func(c *credentials) bool { return reflect.DeepEqual(c.auth, auth) }); i >= 0 {
		return k.all[i]
	}
	c := newCredentials(auth, newClient(k.transport))
	k.all = append(k.all, c)
	return c
}

// credentials give requests their Authorization header. Nil ones give none.
type credentials struct {
	auth     *config.Auth
	fixed    secrets
	user     string                    // that may be a key, or only a name
	flow     *clientcredentials.Config // nil for basic
	client   *http.Client
	fetching singleflight.Group

	mu      sync.Mutex
	header  string    // empty while there is no token
	renewAt time.Time // zero if it does not expire
	tokens  []string
}

func newCredentials(auth *config.Auth, client *http.Client) *credentials {
	c := &credentials{auth: auth, client: client}
	if basic := auth.Basic; basic != nil {
		c.header, c.fixed = "Basic "+basicToken(basic.User, basic.Password), secrets{basicToken(basic.User, basic.Password), basic.Password}
		if len(basic.Password) < minSecret { // then the user is the key
			c.fixed = append(c.fixed, basic.User)
		} else if basic.SecretUser {
			c.user = basic.User
		}
		return c
	}
	o := auth.OAuth2
	c.fixed = secrets{o.ClientSecret, basicToken(url.QueryEscape(o.ClientID), url.QueryEscape(o.ClientSecret))}
	c.flow = &clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: o.ClientSecret, Scopes: o.Scopes, EndpointParams: url.Values{}}
	for name, value := range o.Params {
		c.flow.EndpointParams.Set(name, value)
	}
	return c
}

func basicToken(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

func (c *credentials) secrets() secrets {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Concat(c.fixed, c.tokens, secrets{c.user})
}

var wordOrNumber = regexp.MustCompile(`^(\pL{0,15}|[0-9]*)$`)

// hideInFacts hides the secrets in facts, but for short words and numbers. Those could be real facts, which rules must see.
func (c *credentials) hideInFacts(facts string) string {
	return slices.DeleteFunc(c.secrets(), func(s string) bool { return s == c.user || wordOrNumber.MatchString(s) }).hide(facts)
}

// renewable reports whether a request that got a 401 would have other credentials next time.
func (c *credentials) renewable() bool { return c != nil && c.flow != nil }

func (c *credentials) current() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.renewAt.IsZero() && time.Now().After(c.renewAt) {
		return ""
	}
	return c.header
}

func (c *credentials) authorization(ctx context.Context) (string, error) {
	if header := c.current(); header != "" {
		return header, nil
	}
	select {
	case fetched := <-c.fetching.DoChan("", func() (any, error) { return c.fetch() }):
		return fetched.Val.(string), fetched.Err
	case <-ctx.Done():
		return "", &tokenError{cause(ctx.Err())}
	}
}

// fetch serves every request that waits for a token, so it has the context of none.
func (c *credentials) fetch() (string, error) {
	if header := c.current(); header != "" {
		return header, nil
	}
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), oauth2.HTTPClient, c.client), defaultTimeout)
	defer cancel()
	token, err := c.flow.Token(ctx)
	if err != nil {
		return "", &tokenError{whyNoToken(err)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.header, c.renewAt = token.AccessToken, time.Time{}
	if c.auth.OAuth2.Header == "" {
		c.header = "Bearer " + c.header
	}
	if !token.Expiry.IsZero() {
		c.renewAt = token.Expiry.Add(-min(renewEarly, time.Until(token.Expiry)/4))
	}
	c.tokens = append(c.tokens[max(len(c.tokens)+1-keptTokens, 0):], token.AccessToken)
	return c.header, nil
}

// drop forgets a token that was refused, unless another has replaced it.
func (c *credentials) drop(header string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.renewable() && c.header == header {
		c.header = ""
	}
}

// on returns a transport that authorizes each request. It never sends one again.
func (c *credentials) on(next http.RoundTripper) http.RoundTripper {
	if c == nil {
		return next
	}
	return authorized{next, c}
}

type authorized struct {
	next http.RoundTripper
	*credentials
}

func (a authorized) RoundTrip(req *http.Request) (*http.Response, error) {
	header, err := a.authorization(req.Context())
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Set(a.auth.Header(), header)
	resp, err := a.next.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		a.drop(header)
	}
	return resp, err
}

// tokenError says, without a secret, why a request was not sent.
type tokenError struct{ why string }

func (e *tokenError) Error() string { return "no OAuth token could be had, because " + e.why }

// whyNoToken repeats nothing of the answer but a standard error code.
func whyNoToken(err error) string {
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch standard := "invalid_request invalid_client invalid_grant invalid_scope unauthorized_client unsupported_grant_type"; {
	case refused && slices.Contains(strings.Fields(standard), refusal.ErrorCode):
		return "the server answered " + refusal.ErrorCode
	case refused:
		return "the server answered " + statusText(refusal.Response.StatusCode)
	case errors.As(err, new(*url.Error)):
		return cause(err)
	}
	return "the answer holds none"
}
