package gateway

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/httpdoor"
)

// metadataPrefix comes before an agent's name in the address of its metadata (RFC 9728).
const metadataPrefix = "/.well-known/oauth-protected-resource" + Prefix

type credential int

const (
	noToken     credential = iota
	ownToken               // made by this server
	accessToken            // made by the identity provider
)

func (x *exchange) identify(r *http.Request) (approval.Actor, error) {
	token, err := httpdoor.Bearer(r)
	if err != nil {
		return approval.Actor{}, err
	}
	if x.policy.Config.Gateway.OAuth == nil || account.IsOwnToken(token) {
		x.credential = ownToken
		return x.Accounts.Token(r.Context(), token)
	}
	x.credential = accessToken
	return x.Accounts.AccessToken(r.Context(), x.policy.Config, token, x.address(Prefix, x.agent))
}

// address never comes from the request's Host, which the caller chooses.
func (x *exchange) address(prefix, agent string) string {
	return x.policy.Config.BaseURL + prefix + url.PathEscape(agent)
}

// challenge returns the WWW-Authenticate that leads a client to the identity provider, or
// nothing where authorizing again would not help.
func (x *exchange) challenge(err error) string {
	oauth := x.policy.Config.Gateway.OAuth
	parts := []string{httpdoor.Challenge}
	switch {
	case oauth == nil:
		return ""
	case errors.Is(err, account.ErrScope):
		parts = append(parts, `error="insufficient_scope"`)
	case approval.CodeOf(err) != approval.Unauthenticated:
		return ""
	case x.credential != noToken:
		parts = append(parts, `error="invalid_token"`)
	}
	if len(oauth.Scopes) > 0 {
		parts = append(parts, `scope="`+strings.Join(oauth.Scopes, " ")+`"`)
	}
	return strings.Join(append(parts, `resource_metadata="`+x.address(metadataPrefix, x.agent)+`"`), ", ")
}

// serveMetadata answers a client that looks for a way to sign in. Every name has
// metadata, so that a stranger cannot learn which agents there are.
func (x *exchange) serveMetadata(w http.ResponseWriter, r *http.Request) {
	cfg := x.policy.Config
	agent, ok := agentIn(r.URL.Path, metadataPrefix)
	switch {
	case cfg.Gateway.OAuth == nil:
		httpdoor.Refuse(w, approval.Errorf(approval.NotFound, "There is nothing at this address, and MCP clients cannot sign in by OAuth: gateway.oauth is not set. "+
			"Create a token at %s/account, and send it in the header Authorization: Bearer <token>.", cfg.BaseURL))
	case !ok || agent == "" || strings.Contains(agent, "/"):
		httpdoor.Refuse(w, approval.Errorf(approval.NotFound, "There is nothing at this address, and this is not an authorization server. "+
			"%s%s{agent} names the one that MCP clients use.", cfg.BaseURL, metadataPrefix))
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		httpdoor.Refuse(w, approval.Errorf(httpdoor.WrongMethod, "The metadata is read with GET."))
	default:
		x.writeJSON(w, http.StatusOK, oauthex.ProtectedResourceMetadata{
			Resource:               x.address(Prefix, agent),
			ResourceName:           "Countersign",
			AuthorizationServers:   []string{cfg.OIDC.Issuer},
			ScopesSupported:        cfg.Gateway.OAuth.Scopes,
			BearerMethodsSupported: []string{"header"},
		})
	}
}
