package account_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

const clientID, clientSecret = "countersign", "the-client-secret"

type claims = map[string]any

// manner is how one product differs from the others.
type manner struct {
	path     string            // of the issuer
	scopes   []string          // it lists these, and refuses any other
	needs    map[string]string // the scope without which a claim is left out
	notInID  []string          // claims that only the userinfo endpoint has
	userinfo []string          // all the claims that the endpoint has; nil for any
}

func plainManner() manner { return manner{scopes: []string{"openid", "email", "profile"}} }

// issuer is an identity provider with a page on which its current person signs in.
type issuer struct {
	manner
	URL string
	t   *testing.T
	key *mockoidc.Keypair

	mu     sync.Mutex
	person claims
	codes  map[string]url.Values // the requests that they answer
	tokens map[string]claims
}

func newIssuer(t *testing.T, m manner) *issuer {
	key, err := mockoidc.DefaultKeypair()
	require.NoError(t, err)
	p := &issuer{manner: m, t: t, key: key, codes: map[string]url.Values{}, tokens: map[string]claims{}}
	mux := http.NewServeMux()
	for path, handle := range map[string]http.HandlerFunc{
		"/.well-known/openid-configuration": p.discovery, "/keys": p.keys, "/authorize": p.authorize, "/token": p.token, "/userinfo": p.info,
	} {
		mux.HandleFunc(m.path+path, func(w http.ResponseWriter, r *http.Request) {
			p.mu.Lock()
			defer p.mu.Unlock()
			handle(w, r)
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p.URL = server.URL + m.path
	return p
}

// config returns the oidc section, with more keys.
func (p *issuer) config(more string) string {
	return fmt.Sprintf("oidc: {issuer: %q, client_id: %s, client_secret: %s, %s}", p.URL, clientID, clientSecret, more)
}

func (p *issuer) signsIn(person claims) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.person = person
}

func (p *issuer) answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	assert.NoError(p.t, json.NewEncoder(w).Encode(body))
}

func (p *issuer) discovery(w http.ResponseWriter, _ *http.Request) {
	p.answer(w, http.StatusOK, claims{
		"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token",
		"userinfo_endpoint": p.URL + "/userinfo", "jwks_uri": p.URL + "/keys", "scopes_supported": p.scopes,
	})
}

func (p *issuer) keys(w http.ResponseWriter, _ *http.Request) {
	keys, err := p.key.JWKS()
	assert.NoError(p.t, err)
	p.answer(w, http.StatusOK, json.RawMessage(keys))
}

func (p *issuer) authorize(w http.ResponseWriter, r *http.Request) {
	asked := r.URL.Query()
	if asked.Get("client_id") != clientID || !strings.HasSuffix(asked.Get("redirect_uri"), "/login/sso/callback") {
		http.Error(w, "unknown client or redirect URI", http.StatusBadRequest)
		return
	}
	back := url.Values{"state": {asked.Get("state")}}
	if slices.ContainsFunc(strings.Fields(asked.Get("scope")), func(scope string) bool { return !slices.Contains(p.scopes, scope) }) {
		back.Set("error", "invalid_scope")
	} else {
		back.Set("code", rand.Text())
		p.codes[back.Get("code")] = asked
	}
	fmt.Fprintf(w, `<!doctype html><a id="back" href="%s">Yes, it is me</a>`, html.EscapeString(asked.Get("redirect_uri")+"?"+back.Encode()))
}

func (p *issuer) token(w http.ResponseWriter, r *http.Request) {
	if id, secret, _ := r.BasicAuth(); id != clientID || secret != clientSecret {
		p.answer(w, http.StatusUnauthorized, claims{"error": "invalid_client"})
		return
	}
	asked := p.codes[r.PostFormValue("code")]
	delete(p.codes, r.PostFormValue("code"))
	if asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) ||
		asked.Get("redirect_uri") != r.PostFormValue("redirect_uri") {
		p.answer(w, http.StatusBadRequest, claims{"error": "invalid_grant"})
		return
	}
	granted := only(p.person, func(name string) bool {
		return p.needs[name] == "" || slices.Contains(strings.Fields(asked.Get("scope")), p.needs[name])
	})
	id := only(granted, func(name string) bool { return !slices.Contains(p.notInID, name) })
	maps.Copy(id, claims{"iss": p.URL, "aud": clientID, "nonce": asked.Get("nonce"), "exp": time.Now().Add(time.Hour).Unix()})
	signed, err := p.key.SignJWT(jwt.MapClaims(id))
	assert.NoError(p.t, err)
	access := rand.Text()
	p.tokens["Bearer "+access] = only(granted, func(name string) bool { return p.userinfo == nil || slices.Contains(p.userinfo, name) })
	p.answer(w, http.StatusOK, claims{"token_type": "Bearer", "access_token": access, "id_token": signed})
}

func (p *issuer) info(w http.ResponseWriter, r *http.Request) {
	if person := p.tokens[r.Header.Get("Authorization")]; person != nil {
		p.answer(w, http.StatusOK, person)
	} else {
		p.answer(w, http.StatusUnauthorized, claims{"error": "invalid_token"})
	}
}

func only(all claims, keep func(name string) bool) claims {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(name string, _ any) bool { return !keep(name) })
	return kept
}
